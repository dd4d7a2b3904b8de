/** Installs the pinned coding agents into the cache folder. Copies that the machine already has are never used. */
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheFolder, run } from '../../infra/local/host.ts';

export const VERSIONS = { 'claude-code': '2.1.358', codex: '0.177.3', opencode: '1.19.5' };
export type ClientName = keyof typeof VERSIONS;

export const INSTALL_LIMIT_MS = 600_000;

const PACKAGES = [
  `@anthropic-ai/claude-code@${VERSIONS['claude-code']}`,
  `@openai/codex@${VERSIONS.codex}`,
  `opencode-ai@${VERSIONS.opencode}`,
];

const FOLDER = join(cacheFolder(), `clients-${Object.values(VERSIONS).join('-')}`);
const MODULES = join(FOLDER, 'node_modules');

/** Each client's program and first arguments. Only Codex starts through Node. */
export function commandOf(client: ClientName): string[] {
  return {
    'claude-code': [join(MODULES, `@anthropic-ai/claude-code-linux-${process.arch}/claude`)],
    codex: [process.env.TOLLGATE_TEST_LTS_NODE as string, join(MODULES, '@openai/codex/bin/codex.js')],
    opencode: [join(MODULES, `opencode-linux-${process.arch}/bin/opencode`)],
  }[client];
}

/** Only the first call downloads. Install scripts are off, so that no client's code runs where it has a network. */
export async function installClients(): Promise<void> {
  if (existsSync(FOLDER)) return;
  await mkdir(cacheFolder(), { recursive: true });
  const draft = await mkdtemp(`${FOLDER}-`);
  try {
    const options = ['--prefix', draft, '--ignore-scripts', '--no-audit', '--no-fund'];
    await run('npm', ['install', ...options, ...PACKAGES], { cwd: draft, timeout: INSTALL_LIMIT_MS });
    // The folder appears whole or not at all, and another process may have made it meanwhile.
    await rename(draft, FOLDER).catch((error) => {
      if (!existsSync(FOLDER)) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
