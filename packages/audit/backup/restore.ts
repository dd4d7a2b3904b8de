import { chmod, copyFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { OperatorError } from '../../base/errors.ts';
import { LOG_FILE } from '../../log/embedded/log-file.ts';
import { namesIn, PARTIAL_SUFFIX, renameDurably, sha256Of } from './files.ts';
import { type Manifest, readManifest } from './manifest.ts';

async function requireUnused(dataDir: string): Promise<void> {
  // A new volume has `lost+found`, and an interrupted restore leaves partial files.
  const names = (await namesIn(dataDir)).filter((name) => name !== 'lost+found' && !name.endsWith(PARTIAL_SUFFIX));
  if (names.length === 0) return;
  throw new OperatorError(
    `${dataDir} is not empty, and a restore overwrites nothing. Move it aside, or name another folder with --data-dir`,
  );
}

/** Fills an empty data folder from a backup. The gateway rebuilds the ledger when it starts. */
export async function restoreBackup(backup: string, dataDir: string): Promise<Manifest> {
  const manifest = await readManifest(backup);
  await requireUnused(dataDir);
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  // The log comes first, so that no crash leaves a folder with keys that would start with empty budgets.
  const files = Object.entries({ [LOG_FILE]: undefined, ...manifest.sha256 });
  const staged = (name: string): string => join(dataDir, name + PARTIAL_SUFFIX);
  try {
    for (const [name, sha256] of files) {
      await copyFile(join(backup, name), staged(name));
      await chmod(staged(name), 0o600);
      if ((await sha256Of(staged(name))) !== sha256) {
        throw new OperatorError(`${join(backup, name)} has changed since the backup was taken. Use another backup`);
      }
    }
    for (const [name] of files) await renameDurably(staged(name), join(dataDir, name));
  } finally {
    for (const [name] of files) await rm(staged(name), { force: true });
  }
  return manifest;
}
