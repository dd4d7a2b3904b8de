import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command } from 'commander';
import { messageOf, OperatorError } from '../../packages/base/errors.ts';

export const DEFAULT_URL = 'http://127.0.0.1:4000';
export const DEFAULT_DATA_DIR = '.tollgate';
const ANSWER_WAIT_MS = 300_000;
const MAX_QUOTED_CHARACTERS = 200;

export interface AdminOptions {
  dataDir?: string;
}

export interface AdminRequest {
  /** The default is GET, or POST if there is a body. */
  method?: string;
  query?: Record<string, string | string[] | undefined>;
  /** The body is sent as JSON. */
  body?: unknown;
  /** Replaces the gateway's message for a 404, for a route that older gateways do not have. */
  notFoundMessage?: string;
  /** How long to wait for the answer's headers. */
  waitMs?: number;
}

/** Adds `--data-dir`, and help on the two variables, to a command that talks to a gateway. */
export function withAdminOptions(command: Command): Command {
  return command.option('--data-dir <folder>', 'where to find the generated admin key', DEFAULT_DATA_DIR).addHelpText(
    'after',
    `
Environment:
  TOLLGATE_URL        the gateway (default: ${DEFAULT_URL})
  TOLLGATE_ADMIN_KEY  the admin key (default: the file "admin-key" in the data folder)`,
  );
}

/** Calls a running gateway's `/admin` routes. Every failure is an `OperatorError`. */
export class AdminClient {
  readonly #url: string;
  readonly #key: string;

  private constructor(url: string, key: string) {
    this.#url = url;
    this.#key = key;
  }

  static async connect({ dataDir = DEFAULT_DATA_DIR }: AdminOptions): Promise<AdminClient> {
    return new AdminClient(gatewayUrl(), await adminKey(dataDir));
  }

  /** A successful response, with its body unread. `path` is whole: `/admin/spend`. */
  async open(path: string, request: AdminRequest = {}): Promise<Response> {
    const { method, query = {}, body, notFoundMessage, waitMs = ANSWER_WAIT_MS } = request;
    const url = new URL(this.#url + path);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
    }
    // Only the wait for the headers is bounded, so that a long export can stream.
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(new Error(`no answer in ${waitMs} ms`)), waitMs);
    const response = await fetch(url, {
      method: method ?? (body === undefined ? 'GET' : 'POST'),
      headers: {
        authorization: `Bearer ${this.#key}`,
        ...(body !== undefined && { 'content-type': 'application/json' }),
      },
      body: JSON.stringify(body),
      redirect: 'manual',
      signal: abort.signal,
    })
      .catch((error) => this.#unreachable(error))
      .finally(() => clearTimeout(timer));
    if (response.ok) return response;
    const refusal = refusalOf(response.status, await this.textOf(response));
    throw new OperatorError(response.status === 404 ? (notFoundMessage ?? refusal) : refusal);
  }

  async json<Body>(path: string, request?: AdminRequest): Promise<Body> {
    return this.jsonOf(await this.open(path, request));
  }

  textOf(response: Response): Promise<string> {
    return response.text().catch((error) => this.#unreachable(error));
  }

  /** An empty body is null. */
  async jsonOf<Body>(response: Response): Promise<Body> {
    const text = await this.textOf(response);
    try {
      return JSON.parse(text || 'null');
    } catch {
      throw new OperatorError(`${this.#url} did not answer with JSON. Does TOLLGATE_URL name a Tollgate gateway?`);
    }
  }

  #unreachable(error: Error): never {
    throw new OperatorError(
      `Cannot reach the gateway at ${this.#url}: ${messageOf(error.cause ?? error)}. ` +
        'Start it with "tollgate serve", or set TOLLGATE_URL.',
    );
  }
}

/** Warns on standard error when a report came from a ledger that is behind the log. */
export function warnOfLag({ headers }: Response): void {
  const lag = headers.get('x-tollgate-ledger-lag');
  if (lag === null || lag === '0') return;
  const cause = lag === 'unknown' ? 'the event log did not answer' : `the ledger is ${lag} records behind the log`;
  console.error(`Warning: ${cause}. Calls from ${headers.get('x-tollgate-complete-through')} on may be missing.`);
}

export function gatewayUrl(): string {
  const written = process.env.TOLLGATE_URL || DEFAULT_URL;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new OperatorError(`TOLLGATE_URL must be an http or https URL with no password, such as ${DEFAULT_URL}`);
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

async function adminKey(dataDir: string): Promise<string> {
  const file = join(dataDir, 'admin-key');
  const missing = (error: NodeJS.ErrnoException): never => {
    throw new OperatorError(
      `No admin key: TOLLGATE_ADMIN_KEY is not set, and ${file} cannot be read (${error.code}). ` +
        "Set the variable, or name the gateway's data folder with --data-dir.",
    );
  };
  const key = (process.env.TOLLGATE_ADMIN_KEY || (await readFile(file, 'utf8').catch(missing))).trim();
  if (!/^[\x21-\x7e]+$/.test(key)) throw new OperatorError('The admin key must be printable ASCII without spaces');
  return key;
}

function refusalOf(status: number, text: string): string {
  if (status === 401) return 'The gateway refused the admin key. Check TOLLGATE_ADMIN_KEY, or --data-dir.';
  try {
    const { message, code } = JSON.parse(text).error;
    if (typeof message === 'string') return `${message} (${code ?? status})`;
  } catch {
    // Not the gateway's own error: a proxy's page, perhaps.
  }
  return `The gateway answered ${status}: ${JSON.stringify(text.slice(0, MAX_QUOTED_CHARACTERS))}`;
}
