import { subscribe } from 'node:diagnostics_channel';
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { pino } from 'pino';
import { succeedsWithin } from '../../packages/base/waiting.ts';
import { LOG_FILE } from '../../packages/log/embedded/log-file.ts';
import type { Gateway as Created } from '../../services/gateway/index.ts';
import { copyPreparedLedger } from '../ledger/prepared.ts';
import type { TestClock } from './clock.ts';
import { MAIN, runCommand } from './command.ts';
import { ENGINE_ARGS } from './engine.ts';
import { GatewayClient } from './gateway-client.ts';
import { type Finished, type Running, type RunOptions, startProcess, tempFolder } from './processes.ts';
import { until } from './waiting.ts';

export { MAIN };

export const ADMIN_KEY = 'test-admin-key-0123456789abcdef';
const DATA_FOLDER = '.tollgate';
const MEMORY_FOLDER = '/dev/shm';
/** With the wait for its closing, this is within a hook's time, so that a failed start shows its output. */
const START_TIMEOUT_MS = 110_000;
const CLOSE_TIMEOUT_MS = 5_000;
const STOP_TIMEOUT_MS = 40_000;

/** Gateways that are given the same one share its topics and its ledger. */
export interface Cluster {
  brokers: string;
  topicPrefix: string;
  databaseUrl: string;
}

export interface GatewayOptions {
  /** An object, or the text of the file. Without it there is no file, which only a process can do without. */
  config?: object | string;
  /** Undefined removes a variable, such as TOLLGATE_ADMIN_KEY. */
  env?: RunOptions['env'];
  /** A folder that already holds its `tollgate.yaml`. By default it gets a new one. */
  folder?: string;
  dataDir?: string;
  cluster?: Cluster;
  roles?: string[];
  /** Puts a new embedded log in memory, on Linux. A disk that stalls for 150 ms would end a paced stream near its cap. */
  hasLogInMemory?: boolean;
  /** Only a gateway in this process can be given one. */
  clock?: TestClock;
}

export interface ProcessOptions extends GatewayOptions {
  /** The command's `main.js`, to run another build. */
  main?: string;
  args?: string[];
  nodeArgs?: string[];
}

/** Runs the built command to its end as a process, by default in an empty folder. */
export function tollgate(args: string[], options: RunOptions = {}): Promise<Finished> {
  return startProcess(process.execPath, [...ENGINE_ARGS, MAIN, ...args], {
    ...options,
    cwd: options.cwd ?? tempFolder(),
  }).finished;
}

/** A gateway under test, with a folder of its own. */
export abstract class Gateway extends GatewayClient {
  readonly folder: string;
  readonly configFile: string;
  readonly dataDir: string;
  protected readonly options: ProcessOptions;
  protected readonly env: NodeJS.ProcessEnv;

  constructor(options: ProcessOptions, folder: string) {
    super(options.env?.TOLLGATE_ADMIN_KEY ?? ADMIN_KEY);
    this.options = options;
    this.folder = folder;
    this.configFile = join(folder, 'tollgate.yaml');
    this.dataDir = options.dataDir ?? join(folder, DATA_FOLDER);
    this.env = {
      TOLLGATE_ADMIN_KEY: ADMIN_KEY,
      TOLLGATE_KAFKA_BROKERS: options.cluster?.brokers,
      TOLLGATE_TOPIC_PREFIX: options.cluster?.topicPrefix,
      TOLLGATE_DATABASE_URL: options.cluster?.databaseUrl,
      ...options.env,
    };
    if (options.config !== undefined) this.rewriteConfig(options.config);
  }

  /** All that it has logged or printed, across restarts. */
  abstract get output(): string;

  /** Makes it read its file again. A process only gets the signal, so wait for the effect. */
  abstract reload(): Promise<unknown>;

  /** Lets running calls finish. */
  abstract stop(): Promise<unknown>;

  /** Ends it in the quickest way, when a test is done with it. */
  abstract close(): Promise<unknown>;

  /** Stops it if it is running, and starts it on the same data. Its `url` changes. */
  abstract restart(): Promise<void>;

  protected abstract runCommand(args: string[], options: RunOptions): Promise<Finished>;

  /** Runs another command against this gateway. */
  cli(...args: string[]): Promise<Finished> {
    return this.runCommand(args, { cwd: this.folder, env: { ...this.env, TOLLGATE_URL: this.url } });
  }

  /** Only writes the file: follow it with `reload()` or `restart()`. */
  rewriteConfig(config: object | string): void {
    writeFileSync(this.configFile, typeof config === 'string' ? config : JSON.stringify(config, null, 2));
  }

  async ready(): Promise<void> {
    await this.closeIfFails(until('the gateway to be ready', () => this.isReady(), START_TIMEOUT_MS));
  }

  protected async isReady(): Promise<boolean> {
    return (await this.send('/readyz').catch(() => undefined))?.status === 200;
  }

  protected async closeIfFails(task: Promise<unknown>): Promise<void> {
    try {
      await task;
    } catch (error) {
      await succeedsWithin(this.close(), CLOSE_TIMEOUT_MS);
      throw new Error(`${(error as Error).message}. Its output:\n${this.output.slice(-6_000)}`);
    }
  }
}

/** The open connections of every server in this process. */
const accepted = new Set<Socket>();
subscribe('net.server.socket', (message) => {
  const { socket } = message as { socket: Socket };
  accepted.add(socket.once('close', () => accepted.delete(socket)));
});

/** The built `createGateway` on a loopback port, in the test's own process. */
class InProcessGateway extends Gateway {
  protected readonly runCommand = runCommand;
  #created: Created | undefined;
  #output = '';

  get output(): string {
    return this.#output;
  }

  async reload(): Promise<void> {
    await this.#created?.reload();
  }

  async stop(): Promise<void> {
    await this.#created?.stop();
  }

  /** Hangs up on its callers first, since a drain would wait for them, even for one that has sent nothing yet. */
  close(): Promise<void> {
    for (const socket of accepted) if (this.url.endsWith(`:${socket.localPort}`)) socket.destroy();
    return this.stop();
  }

  async restart(): Promise<void> {
    await this.stop();
    // Node loads the build several times faster than vitest transforms the source.
    const { createGateway } = await import('#dist/services/gateway/index.js');
    const write = (line: string): void => {
      this.#output += line;
    };
    const level = this.env.TOLLGATE_LOG_LEVEL ?? 'info';
    const created = await createGateway({
      config: this.configFile,
      env: { PATH: process.env.PATH, ...this.env },
      logger: pino({ level, base: undefined, formatters: { level: (label) => ({ level: label }) } }, { write }),
      dataDir: this.dataDir,
      host: '127.0.0.1',
      port: 0,
      roles: this.options.roles?.join(','),
      clock: this.options.clock?.now,
    });
    this.#created = created;
    this.url = created.url;
    await Promise.all([this.closeIfFails(created.configured), this.ready()]);
  }
}

/** `tollgate serve` as a process, which ends with the test's process at the latest. */
export class GatewayProcess extends Gateway {
  protected readonly runCommand = tollgate;
  #running: Running;
  #earlierOutput = '';

  constructor(options: ProcessOptions, folder = tempFolder()) {
    super(options, folder);
    this.#running = this.#spawn();
  }

  get pid(): number {
    return this.#running.child.pid as number;
  }

  /** Standard output of the current process. */
  get stdout(): string {
    return this.#running.stdout();
  }

  get output(): string {
    return this.#earlierOutput + this.#running.stdout() + this.#running.stderr();
  }

  signal(name: NodeJS.Signals): void {
    this.#running.child.kill(name);
  }

  async reload(): Promise<void> {
    this.signal('SIGHUP');
  }

  kill(): Promise<Finished> {
    this.signal('SIGKILL');
    return this.#running.finished;
  }

  close(): Promise<Finished> {
    return this.kill();
  }

  /** Sends SIGTERM, and fails if the gateway does not then end. */
  async stop(): Promise<Finished> {
    this.signal('SIGTERM');
    await this.closeIfFails(until('the gateway to stop', () => !this.#running.alive(), STOP_TIMEOUT_MS));
    return this.#running.finished;
  }

  async restart(): Promise<void> {
    await this.stop();
    this.#earlierOutput = this.output;
    this.#running = this.#spawn();
    await this.ready();
  }

  protected override async isReady(): Promise<boolean> {
    if (!this.#running.alive()) throw new Error(`The gateway ended with code ${(await this.#running.finished).code}`);
    this.url = /listening on (http:\S+)\s/.exec(this.stdout)?.[1] ?? '';
    return this.url !== '' && super.isReady();
  }

  #spawn(): Running {
    const { main = MAIN, args = [], nodeArgs = [], roles } = this.options;
    const serve = ['serve', '--port', '0', '--data-dir', this.dataDir, ...(roles ? ['--roles', roles.join(',')] : [])];
    const command = [...ENGINE_ARGS, ...nodeArgs, main, ...serve, ...args];
    return startProcess(process.execPath, command, { cwd: this.folder, env: this.env });
  }
}

async function prepareFolder(options: GatewayOptions): Promise<string> {
  const folder = options.folder ?? tempFolder();
  const hasOwnLedger = options.dataDir ?? options.cluster ?? options.env?.TOLLGATE_DATABASE_URL;
  if ((options.config ?? options.folder) === undefined || hasOwnLedger) return folder;
  await copyPreparedLedger(join(folder, DATA_FOLDER));
  if (options.hasLogInMemory && existsSync(MEMORY_FOLDER))
    symlinkSync(join(tempFolder(MEMORY_FOLDER), LOG_FILE), join(folder, DATA_FOLDER, LOG_FILE));
  return folder;
}

/** Starts a gateway in this process, and waits until it is ready. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  if ('nodeArgs' in options || 'args' in options) throw new Error('Only a process takes arguments: use spawnGateway');
  const gateway = new InProcessGateway(options, await prepareFolder(options));
  await gateway.restart();
  return gateway;
}

/**
 * Starts `tollgate serve`, and waits until it is ready. This is for tests where the process itself matters.
 * With neither `config` nor `dataDir`, it is a true first run.
 */
export async function spawnGateway(options: ProcessOptions = {}): Promise<GatewayProcess> {
  if (options.clock) throw new Error('A process keeps the real time: use startGateway');
  const gateway = new GatewayProcess(options, await prepareFolder(options));
  await gateway.ready();
  return gateway;
}
