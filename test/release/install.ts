/** Installs released builds from git history, so that tests and benchmarks can run them beside this one. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheFolder, run } from '../../infra/local/host.ts';

export interface Release {
  version: string;
  commit: string;
  /** The built module that exports `loadConfig`. */
  configLoader: string;
}

/** Oldest first. The suites of this folder run once for each. */
export const RELEASES: Release[] = [
  {
    version: '0.1.0',
    commit: '3eccd563a69e17a844b03c857797d0146b0d0def',
    configLoader: 'dist/services/cli/config/load.js',
  },
];

export const LATEST_RELEASE = RELEASES.at(-1) as Release;
export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));
export const INSTALL_LIMIT_MS = 600_000;

/** Says what to do if the release's commit is absent, as it is in a shallow clone or a tarball. */
export function missingHistory({ commit }: Release): string | undefined {
  if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: REPOSITORY }).status === 0) return undefined;
  return `commit ${commit.slice(0, 7)} is not in this copy's git history: use a full clone, or git fetch --unshallow`;
}

/** Gives the folder that holds the release's source, its own node_modules and its dist. Only the first call builds. */
export async function installRelease(release: Release = LATEST_RELEASE): Promise<string> {
  const missing = missingHistory(release);
  if (missing !== undefined) throw new Error(`Release ${release.version} cannot be installed, since ${missing}`);
  const folder = join(cacheFolder(), `release-${release.commit}`);
  if (!existsSync(folder)) await buildInto(folder, release);
  return folder;
}

async function buildInto(folder: string, { commit }: Release): Promise<void> {
  await mkdir(cacheFolder(), { recursive: true });
  const work = await mkdtemp(`${folder}-`);
  const archive = join(work, 'source.tar');
  try {
    await run('git', ['archive', '--prefix=tollgate/', '--output', archive, commit], { cwd: REPOSITORY });
    await run('tar', ['-xf', archive], { cwd: work });
    // The package's `prepare` script builds it.
    const options = { cwd: join(work, 'tollgate'), timeout: INSTALL_LIMIT_MS };
    await run('npm', ['ci', '--include=dev', '--ignore-scripts=false', '--no-audit', '--no-fund'], options);
    // The folder appears whole or not at all, and another process may have made it meanwhile.
    await rename(options.cwd, folder).catch((error) => {
      if (!existsSync(folder)) throw error;
    });
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
