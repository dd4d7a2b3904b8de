import { lstat, mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { uptime } from 'node:os';
import { join } from 'node:path';

const CLOSED = 'closed';

/** The boot time is worked out from two clocks, which drift. */
const BOOT_TOLERANCE_MS = 30_000;

function bootedAt(): number {
  return Math.round(Date.now() - uptime() * 1000);
}

/**
 * The embedded ledger's files. PGlite never syncs them: its journal survives a killed process, but not a power cut
 * or a copy made while it runs. So a `state` file says who left them open.
 */
export class EmbeddedFolder {
  readonly path: string;
  readonly databasePath: string;
  readonly asidePath: string;
  readonly #statePath: string;

  constructor(dataDir: string) {
    this.path = join(dataDir, 'ledger');
    this.databasePath = join(this.path, 'pgdata');
    this.asidePath = `${this.path}.damaged`;
    this.#statePath = join(this.path, 'state');
  }

  /** `absent` includes a first start that was cut short. */
  async condition(): Promise<'absent' | 'sound' | 'doubtful'> {
    const state = await readFile(this.#statePath, 'utf8').catch(() => undefined);
    if (state === undefined) return 'absent';
    if (state.startsWith(CLOSED)) return state === (await this.#closedState()) ? 'sound' : 'doubtful';
    const [inode, boot] = state.split(' ');
    const sameBoot = Math.abs(Number(boot) - bootedAt()) < BOOT_TOLERANCE_MS;
    return sameBoot && inode === (await this.#inode()) ? 'sound' : 'doubtful';
  }

  async makeEmpty(): Promise<void> {
    await rm(this.path, { recursive: true, force: true });
    await mkdir(this.databasePath, { recursive: true, mode: 0o700 });
  }

  /** Keeps only the latest damaged ledger. */
  async setAside(): Promise<void> {
    await rm(this.asidePath, { recursive: true, force: true });
    await rename(this.path, this.asidePath).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
  }

  async markOpen(): Promise<void> {
    await this.#mark(`${await this.#inode()} ${bootedAt()}`);
  }

  async markClosed(): Promise<void> {
    await this.#mark(await this.#closedState());
  }

  async #mark(state: string): Promise<void> {
    await writeFile(`${this.#statePath}.new`, state, { flush: true });
    await rename(`${this.#statePath}.new`, this.#statePath);
  }

  /** Holds the files' total size, since PostgreSQL does not notice a table that was cut short. */
  async #closedState(): Promise<string> {
    const names = await readdir(this.databasePath, { recursive: true }).catch(() => []);
    const files = await Promise.all(names.map((name) => lstat(join(this.databasePath, name))));
    return `${CLOSED} ${files.reduce((bytes, file) => bytes + (file.isFile() ? file.size : 0), 0)}`;
  }

  async #inode(): Promise<string> {
    return String((await stat(this.path, { bigint: true })).ino);
  }
}
