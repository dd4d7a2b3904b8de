import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { EmbeddedDriver } from '../../packages/database/embedded.ts';

const DIST = fileURLToPath(new URL('../../dist', import.meta.url));
const PREPARED = join(DIST, 'empty-ledger');

function ignore(): void {}

/** Gives a data folder an empty embedded ledger, with no tables and no log id, which saves PGlite's first start. */
export async function copyPreparedLedger(dataDir: string): Promise<void> {
  await prepareLedger();
  await mkdir(dataDir, { recursive: true });
  // Node's own `cp` takes 0.5 s of CPU for these thousand files, and the system's 0.06 s.
  await promisify(execFile)('cp', ['-R', `${PREPARED}/.`, join(dataDir, 'ledger')]);
}

export async function prepareLedger(): Promise<void> {
  if (existsSync(PREPARED)) return;
  const folder = await mkdtemp(`${PREPARED}-`);
  const driver = new EmbeddedDriver(folder, { debug: ignore, info: ignore, warn: ignore, error: ignore });
  await driver.open().finally(() => driver.close());
  // Another process may have prepared one meanwhile.
  await rename(join(folder, 'ledger'), PREPARED).catch(() => stat(PREPARED));
  await rm(folder, { recursive: true });
}
