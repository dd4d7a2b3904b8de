import { chmod, copyFile, mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { OperatorError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { copyEmbeddedLog } from '../../log/embedded/copy.ts';
import { openEmbeddedLog } from '../../log/embedded/index.ts';
import { LOG_FILE, requireLogFile } from '../../log/embedded/log-file.ts';
import { RETIREMENT_FILE, refuseIfRetired } from '../../log/embedded/retirement.ts';
import { countRecords, verifyChains } from '../chains.ts';
import { namesIn, PARTIAL_SUFFIX, renameDurably, sha256Of, syncPath, writeDurably } from './files.ts';
import { KEY_FILES, MANIFEST_FILE, type Manifest } from './manifest.ts';

const NOTICE = 'This folder is a backup. Make a data folder from it with `tollgate restore`.\n';

/** Opens the copy as a gateway would, and leaves nothing beside it. */
async function verifyCopy(folder: string, logger: Logger): Promise<Pick<Manifest, 'logId' | 'records'>> {
  const log = await openEmbeddedLog({ dataDir: folder, logger });
  const ends = await verifyChains(log).finally(() => log.close());
  for (const name of await readdir(folder)) if (name !== LOG_FILE) await rm(join(folder, name));
  return { logId: log.installation.logId, records: countRecords(ends) };
}

async function writeBackup(folder: string, dataDir: string, logger: Logger): Promise<Manifest> {
  const takenAt = new Date(Date.now()).toISOString();
  await copyEmbeddedLog(dataDir, folder);
  const manifest: Manifest = { format: 1, takenAt, ...(await verifyCopy(folder, logger)), sha256: {} };
  const present = await readdir(dataDir);
  for (const name of [...KEY_FILES.filter((key) => present.includes(key)), LOG_FILE] as const) {
    const path = join(folder, name);
    if (name !== LOG_FILE) await copyFile(join(dataDir, name), path);
    await chmod(path, 0o600);
    await syncPath(path);
    manifest.sha256[name] = await sha256Of(path);
  }
  await writeDurably(join(folder, RETIREMENT_FILE), NOTICE);
  await writeDurably(join(folder, MANIFEST_FILE), `${JSON.stringify(manifest, null, 2)}\n`);
  return manifest;
}

/** Makes the folder `backup`, which appears only once it is whole and verified. */
export async function takeBackup(dataDir: string, backup: string, logger: Logger): Promise<Manifest> {
  requireLogFile(dataDir);
  refuseIfRetired(dataDir);
  if ((await namesIn(backup)).length > 0) throw new OperatorError(`${backup} is not empty. Name a new folder`);
  await mkdir(dirname(backup), { recursive: true });
  const staging = await mkdtemp(`${backup}${PARTIAL_SUFFIX}-`);
  try {
    const manifest = await writeBackup(staging, dataDir, logger);
    await renameDurably(staging, backup);
    return manifest;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
