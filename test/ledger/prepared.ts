import { existsSync } from 'node:fs';
import { cp, mkdtemp, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { EmbeddedDriver } from '../../packages/database/embedded.ts';

const DIST = fileURLToPath(new URL('../../dist', import.meta.url));
const PREPARED = join(DIST, 'empty-ledger');

function ignore(): void {}

/** Gives a data folder an empty embedded ledger, with no tables and no log id, which saves PGlite's first start. */
export async function copyPreparedLedger(dataDir: string): Promise<void> {
  await prepareLedger();
  await cp(PREPARED, join(dataDir, 'ledger'), { recursive: true });
}

/** The ledger never uses PostgreSQL's template databases, which are two thirds of the files that each test copies. */
async function dropTemplates(driver: EmbeddedDriver): Promise<void> {
  const connection = await driver.connect();
  for (const name of ['template0', 'template1']) {
    await connection.script(`ALTER DATABASE ${name} IS_TEMPLATE false`);
    await connection.script(`DROP DATABASE ${name}`);
  }
  connection.release();
}

export async function prepareLedger(): Promise<void> {
  if (existsSync(PREPARED)) return;
  const folder = await mkdtemp(`${PREPARED}-`);
  const driver = new EmbeddedDriver(folder, { debug: ignore, info: ignore, warn: ignore, error: ignore });
  await driver
    .open()
    .then(() => dropTemplates(driver))
    .finally(() => driver.close());
  // Another process may have prepared one meanwhile.
  await rename(join(folder, 'ledger'), PREPARED).catch(() => stat(PREPARED));
  await rm(folder, { recursive: true });
}
