import { callsPage } from './calls/page.ts';
import { box, type Child, fill, h, icon, restoreFocus } from './dom.ts';
import { capitalised, moment, plural } from './format.ts';
import { keysPage } from './keys/page.ts';
import { budgetsPage } from './pages/budgets.ts';
import { changesPage } from './pages/changes.ts';
import { providersPage } from './pages/providers.ts';
import { currentPlace, linkTo, type Place } from './place.ts';
import { brand } from './sign-in.ts';
import { spendPage } from './spend/page.ts';
import { type Admin, type Freshness, freshness, store } from './store.ts';
import { heading, notice, twoLines } from './ui/controls.ts';

const PAGES = new Map<string, (place: Place, admin: Admin) => Child>([
  ['overview', spendPage],
  ['budgets', budgetsPage],
  ['providers', providersPage],
  ['calls', callsPage],
  ['changes', changesPage],
  ['keys', keysPage],
]);

function missingPage(): Child {
  return heading('No such page', 'Choose one from the menu.');
}

function lagNotice({ lag, completeThrough }: Freshness): Child {
  if (lag === '0') return null;
  const cause =
    lag === 'unknown'
      ? 'The log did not answer, so the ledger may be behind.'
      : `The ledger is ${plural(Number(lag), 'record')} behind the log.`;
  const extent = Date.parse(completeThrough) > 0 ? `complete only through ${moment(completeThrough)}` : 'incomplete';
  return notice('warn', h('b', {}, cause), ` These figures are ${extent}.`);
}

function themeButton(): HTMLElement {
  const onclick = (): void =>
    store.trigger.themeToggled({ system: matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light' });
  const label = 'Switch between light and dark';
  return h('button', { class: 'quiet', 'aria-label': label, title: label, onclick }, icon('theme'));
}

function account({ name, role }: Admin): HTMLElement {
  const leave = h(
    'button',
    { class: 'quiet', 'aria-label': 'Sign out', title: 'Sign out', onclick: () => store.trigger.signedOut() },
    icon('out'),
  );
  return box('account', twoLines(h('b', {}, name), capitalised(role)), themeButton(), leave);
}

/** Draws the frame of a signed-in session, with the address's page in it, until the returned function is called. */
export function openShell(admin: Admin): () => void {
  const lag = box('problem');
  const content = box('page');
  const links = [...PAGES.keys()].map((page) =>
    h('a', { href: linkTo(page), 'data-page': page }, icon(page), capitalised(page)),
  );
  const focusTitle = (): void => content.querySelector('h1')?.focus({ preventScroll: true });
  const skip = h('button', { class: 'skip', onclick: focusTitle }, 'Skip to the content');
  const menu = h('nav', { 'aria-label': 'Main' }, links);
  fill(document.body, skip, h('aside', {}, brand(), menu, account(admin)), h('main', {}, lag, content));
  const subscription = freshness.subscribe((latest) => fill(lag, latest && lagNotice(latest)));

  let shown: string | undefined;
  function drawPage(): void {
    const place = currentPlace();
    const page = place.page || 'overview';
    const focusedId = document.activeElement?.id ?? '';
    for (const dialog of document.querySelectorAll('dialog')) dialog.close();
    for (const link of links) link.ariaCurrent = link.dataset.page === page ? 'page' : null;
    document.title = `${PAGES.has(page) ? capitalised(page) : 'No such page'} · Tollgate`;
    store.trigger.pageOpened();
    fill(content, (PAGES.get(page) ?? missingPage)(place, admin));
    if (page !== shown) scrollTo(0, 0);
    focusTitle();
    if (page === shown) restoreFocus(focusedId);
    shown = page;
  }
  drawPage();
  addEventListener('hashchange', drawPage);
  return () => {
    subscription.unsubscribe();
    removeEventListener('hashchange', drawPage);
  };
}
