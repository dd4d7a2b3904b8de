import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheFolder, run } from '../../infra/local/host.ts';

const REQUIREMENTS = fileURLToPath(new URL('../python/requirements.txt', import.meta.url));
const PROBE = 'import ensurepip, sys, venv; assert sys.version_info >= (3, 10); print(sys.version, sys.executable)';

/** The version and path of a suitable Python, if there is one. */
function findPython(): string | undefined {
  const probe = spawnSync('python3', ['-c', PROBE], { encoding: 'utf8' });
  return probe.status === 0 ? probe.stdout : undefined;
}

export function hasPython(): boolean {
  return findPython() !== undefined;
}

/** Built aside and then renamed, so that parallel or interrupted runs never see half of one. */
async function buildEnvironment(folder: string): Promise<void> {
  const draft = mkdtempSync(`${folder}-`);
  try {
    await run('python3', ['-m', 'venv', draft]);
    // The tests import few of the SDKs' thousands of files.
    const install = ['-m', 'pip', 'install', '--quiet', '--no-compile', '--requirement', REQUIREMENTS];
    await run(join(draft, 'bin', 'python'), install);
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** The interpreter of a virtual environment with the pinned packages, kept in the user's cache folder. */
export async function interpreter(): Promise<string> {
  const python = findPython();
  if (python === undefined) throw new Error('python3 (3.10 or later, with venv) was not found');
  const cache = cacheFolder();
  const digest = createHash('sha256').update(python).update(readFileSync(REQUIREMENTS)).digest('hex');
  const folder = join(cache, `python-${digest.slice(0, 16)}`);
  mkdirSync(cache, { recursive: true });
  if (!existsSync(folder)) await buildEnvironment(folder);
  return join(folder, 'bin', 'python');
}
