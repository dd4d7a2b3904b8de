// Runs the built command inside the test's process, where its modules are already loaded, which saves a second of CPU.
import { Console } from 'node:console';
import { EventEmitter } from 'node:events';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { type Finished, type RunOptions, tempFolder } from './processes.ts';

export const MAIN = fileURLToPath(new URL('../../dist/services/cli/main.js', import.meta.url));

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Thrown in place of ending the process. */
class Exit extends Error {}

/** Stands in for standard output or standard error. */
class Capture extends EventEmitter {
  readonly #chunks: Buffer[] = [];
  #isClosed = false;

  write(chunk: string | Uint8Array, written?: () => void): boolean {
    if (this.#isClosed) return true;
    this.#chunks.push(Buffer.from(chunk));
    written?.();
    return true;
  }

  /** Drops whatever is written from now on, and gives what was written before. */
  close(): string {
    this.#isClosed = true;
    return Buffer.concat(this.#chunks).toString();
  }
}

/** Sets properties, and gives a function that puts the old ones back. */
function replace(target: object, values: Record<string, unknown>): () => void {
  const originals = Object.keys(values).map((name) => [name, Object.getOwnPropertyDescriptor(target, name)] as const);
  for (const [name, value] of Object.entries(values))
    Object.defineProperty(target, name, { value, configurable: true });
  return () => {
    for (const [name, original] of originals) Object.defineProperty(target, name, original as PropertyDescriptor);
  };
}

let runs = 0;
let latest: Promise<unknown> = Promise.resolve();

async function run(args: string[], { cwd = tempFolder(), env, input = '' }: RunOptions): Promise<Finished> {
  const stdout = new Capture();
  const stderr = new Capture();
  let exited: Finished | undefined;
  const finish = (code = process.exitCode): Finished => {
    exited ??= { code: Number(code ?? 0), stdout: stdout.close(), stderr: stderr.close() };
    return exited;
  };
  const variables = Object.entries({ PATH: process.env.PATH, ...env }).filter(([, value]) => value !== undefined);
  const listeners = new Set(SIGNALS.flatMap((signal) => process.listeners(signal)));
  const folder = process.cwd();
  process.chdir(cwd);
  const restoreConsole = replace(globalThis, {
    console: new Console({ stdout, stderr, ignoreErrors: false } as never),
  });
  const restoreProcess = replace(process, {
    argv: [process.execPath, MAIN, ...args],
    env: Object.fromEntries(variables),
    stdin: Readable.from([Buffer.from(input)]),
    stdout,
    stderr,
    exit(code?: number): never {
      finish(code);
      throw new Exit();
    },
  });
  try {
    // A new query makes Node evaluate this one module again.
    await import(`${MAIN}?run=${runs++}`);
    return finish();
  } catch (error) {
    if (error instanceof Exit) return finish();
    throw error;
  } finally {
    restoreProcess();
    restoreConsole();
    process.chdir(folder);
    process.exitCode = undefined;
    for (const signal of SIGNALS) {
      for (const listener of process.listeners(signal)) if (!listeners.has(listener)) process.off(signal, listener);
    }
  }
}

/**
 * Runs `tollgate ARGS` to its end, by default in an empty folder. Commands run one at a time, because each borrows
 * the process's arguments, variables, folder and streams. Use `tollgate()` for one that must be a process.
 */
export function runCommand(args: string[], options: RunOptions = {}): Promise<Finished> {
  const finished = latest.then(() => run(args, options));
  latest = finished.catch(() => {});
  return finished;
}
