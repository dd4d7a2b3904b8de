import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { OperatorError } from '../../base/errors.ts';
import { LOG_FILE } from '../../log/embedded/log-file.ts';

export const MANIFEST_FILE = 'backup.json';

/** Keys that a gateway generates. With the log, they are all that cannot be rebuilt. */
export const KEY_FILES = ['admin-key', 'first-run-key'] as const;

const checksumSchema = z.string().regex(/^[0-9a-f]{64}$/);

const manifestSchema = z.object({
  format: z.literal(1),
  takenAt: z.iso.datetime(),
  logId: z.string(),
  records: z.int().min(0),
  sha256: z.partialRecord(z.enum([...KEY_FILES, LOG_FILE]), checksumSchema).refine((files) => LOG_FILE in files),
});

export type Manifest = z.infer<typeof manifestSchema>;

export async function readManifest(backup: string): Promise<Manifest> {
  const path = join(backup, MANIFEST_FILE);
  const text = await readFile(path, 'utf8').catch((error) => {
    if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
    throw new OperatorError(`${backup} is not a finished backup: it has no ${MANIFEST_FILE}`);
  });
  try {
    return manifestSchema.parse(JSON.parse(text.trim()));
  } catch {
    throw new OperatorError(`${path} is damaged, or was written by a later version of Tollgate`);
  }
}
