/** Runs a chosen build, released or current, as its users do: through the command that its package.json names. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { ENGINE_ARGS } from '../support/engine.ts';
import { type Cluster, GatewayProcess } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { type Finished, type RunOptions, startProcess, tempFolder } from '../support/processes.ts';
import { describeSlow, type Need } from '../support/tiers.ts';
import { INSTALL_LIMIT_MS, installRelease, RELEASES, REPOSITORY } from './install.ts';
import { gitHistoryOf } from './needs.ts';

/** For a test or a hook that starts several gateways, on a machine that may be busy. */
export const LONG_TEST_MS = 280_000;
/** Fewer than the default start sooner, and three processes still get one each. */
export const PARTITIONS = 3;

const servers = new Set<Server>();

export class Build {
  /** A release's is known once the suite's first hook has run. */
  folder: string;
  readonly configLoader: string;

  constructor(folder: string, configLoader: string) {
    this.folder = folder;
    this.configLoader = configLoader;
  }

  get manifest(): Json {
    return JSON.parse(this.read('package.json'));
  }

  get main(): string {
    return join(this.folder, this.manifest.bin.tollgate);
  }

  read(path: string): string {
    return readFileSync(join(this.folder, path), 'utf8');
  }

  /** Runs the command to its end, by default in an empty folder. */
  run(args: string[], options: RunOptions = {}): Promise<Finished> {
    return runNode([this.main, ...args], options);
  }

  /** Starts `tollgate serve`, and waits until it is ready. */
  async serve(installation: Installation): Promise<Server> {
    const server = new Server(this, installation);
    await server.ready();
    return server;
  }
}

export const CURRENT = new Build(REPOSITORY, 'dist/services/gateway/load-config.js');

export function runNode(args: string[], options: RunOptions = {}): Promise<Finished> {
  return startProcess(process.execPath, [...ENGINE_ARGS, ...args], { ...options, cwd: options.cwd ?? tempFolder() })
    .finished;
}

/** The standard output of a command that must succeed. */
export async function outputOf(running: Promise<Finished>): Promise<string> {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new Error(`The command ended with code ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** What several processes share, at once or in turn: a folder with the configuration and the data folder. */
export interface Installation {
  folder: string;
  cluster?: Cluster;
}

export function newInstallation(config: object, cluster?: Cluster): Installation {
  const folder = tempFolder();
  writeFileSync(join(folder, 'tollgate.yaml'), JSON.stringify(config, null, 2));
  return { folder, cluster };
}

/** `tollgate serve` of a chosen build. It is killed at the end of the suite. */
export class Server extends GatewayProcess {
  readonly build: Build;

  constructor(build: Build, { folder, cluster }: Installation) {
    super({ main: build.main, cluster, env: cluster && { TOLLGATE_KAFKA_PARTITIONS: String(PARTITIONS) } }, folder);
    this.build = build;
    servers.add(this);
  }

  /** Runs another command of the same build against this gateway. */
  run(args: string[], variables: RunOptions['env'] = {}): Promise<Finished> {
    return this.build.run(args, { cwd: this.folder, env: { ...this.env, TOLLGATE_URL: this.url, ...variables } });
  }
}

/** Defines a suite of the slow tier once for each release, and installs the release before its tests. */
export function describeReleases(title: string, needs: Need[], define: (release: Build) => void): void {
  for (const release of RELEASES) {
    describeSlow(gitHistoryOf(release), ...needs)(`${title} (release ${release.version})`, () => {
      const build = new Build('', release.configLoader);
      beforeAll(async () => {
        build.folder = await installRelease(release);
      }, INSTALL_LIMIT_MS);
      afterAll(async () => {
        await Promise.all([...servers].map((server) => server.kill()));
        servers.clear();
      });
      define(build);
    });
  }
}
