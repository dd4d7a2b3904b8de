import type { Queryable } from './sql.ts';

export interface Connection extends Queryable {
  begin(): Promise<void>;
  /** Runs several statements, which take no values. */
  script(text: string): Promise<void>;
  release(): void;
}

/** One opening of a database. After `check` rejects, it is closed and a new one is made. */
export interface Driver {
  open(): Promise<void>;
  connect(): Promise<Connection>;
  check(): Promise<void>;
  /** Closing rejects the work in progress. */
  close(): Promise<void>;
}

/** The built-in types that both drivers read as numbers: `bigint` and `numeric`. */
export const NUMBER_TYPES = [20, 1700];

/** The longest that one statement may take, a migration's included. */
export const STATEMENT_TIMEOUT_MS = 300_000;

/** The longest wait for a free connection. */
export const CONNECTION_WAIT_MS = 10_000;

/** A thread's room for a whole batch of rows, which would otherwise be copied at each collection while it is built. */
export const BATCH_YOUNG_GENERATION_MB = 96;

export function sqlStateOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === 'string' && /^[0-9A-DF-Z][0-9A-Z]{4}$/.test(code) ? code : undefined;
}

/** Whether the database failed, as opposed to the statement. */
export function isOutage(error: unknown): boolean {
  const state = sqlStateOf(error);
  return state === undefined || /^(?:08|25P03|25006|28|3D|53|57|58|XX)/.test(state);
}

export async function inTransaction<Result>(connection: Connection, work: () => Promise<Result>): Promise<Result> {
  try {
    await connection.begin();
    const result = await work();
    await connection.script('COMMIT');
    return result;
  } catch (error) {
    // If this fails too, the connection is lost and the server rolls back; the first error says why.
    await connection.script('ROLLBACK').catch(() => {});
    throw error;
  }
}
