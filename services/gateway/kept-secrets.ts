import { randomBytes } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** The secret in a file of the data folder, made at its first use. */
export async function keptSecret(dataDir: string, fileName: string, prefix: string): Promise<string> {
  const path = join(dataDir, fileName);
  const kept = await readFile(path, 'utf8').catch((error) => (error.code === 'ENOENT' ? '' : Promise.reject(error)));
  if (kept.trim() !== '') return kept.trim();
  const secret = prefix + randomBytes(24).toString('base64url');
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await writeFile(`${path}.new`, `${secret}\n`, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
  return secret;
}
