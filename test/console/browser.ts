import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import type { Need } from '../support/tiers.ts';
import { type Demo, NOW } from './demo.ts';

export const DESKTOP = { viewport: { width: 1360, height: 900 } };
export const PHONE = { viewport: { width: 375, height: 760 }, hasTouch: true };
export const PAGES = ['overview', 'budgets', 'providers', 'calls', 'changes', 'keys'];

const executablePath =
  process.env.TOLLGATE_TEST_CHROMIUM ||
  ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync);

export const CHROMIUM: Need = {
  isMet: () => executablePath !== undefined,
  advice: 'install Chromium, or name it in TOLLGATE_TEST_CHROMIUM',
};

export function launch(): Promise<Browser> {
  if (executablePath === undefined) throw new Error(`No browser was found: ${CHROMIUM.advice}`);
  return chromium.launch({ executablePath });
}

/** A tab with its own storage, whose clock agrees with the gateway's. */
export async function openTab(browser: Browser, options: BrowserContextOptions): Promise<Page> {
  const page = await browser.newPage(options);
  await page.clock.setFixedTime(NOW);
  return page;
}

export async function settled(page: Page): Promise<void> {
  await page.locator('h1').waitFor();
  await page.locator('[aria-busy]').first().waitFor({ state: 'detached' });
}

export async function signIn(page: Page, { gateway }: Demo, key = gateway.adminKey): Promise<void> {
  await page.goto(`${gateway.url}/console`);
  await page.getByLabel('Admin key').fill(key);
  await page.keyboard.press('Enter');
  await page.getByRole('navigation', { name: 'Main' }).waitFor();
}

/** Draws `calls?q=ada` afresh, and waits for its data. */
export async function visit(page: Page, place: string): Promise<void> {
  await page.evaluate((hash) => {
    history.pushState(null, '', hash);
    dispatchEvent(new Event('hashchange'));
  }, `#/${place}`);
  await settled(page);
}
