import { gatewayError } from '../../../base/errors.ts';
import type { RawJson } from '../../../base/json/write.ts';
import { within } from '../../../base/waiting.ts';
import { type Sql, timeOf } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import { Backlog } from '../retention/backlog.ts';
import { isErased } from '../retention/tables.ts';

export const MAX_CHAIN_LENGTH = 1_000;
/** This is about a million tokens, which is the most that models read. */
export const MAX_HISTORY_BYTES = 4 * 1024 * 1024;

/** An answer waits this long for its copy to be written, and then goes out all the same. */
const WRITE_WAIT_MS = 2_000;
const READ_WAIT_MS = 10_000;
const STORABLE_ID = /^[\x21-\x7e]{1,200}$/;

/** One response, with the input that its request added to the conversation. Both are JSON lists of items. */
export interface StoredResponse {
  response_id: string;
  previous_id: string | null;
  /** Null if it was too long to store. */
  input: RawJson | null;
  output: RawJson;
  /** Some of its text was masked, or its media left out. */
  is_masked: boolean;
}

export interface Row extends StoredResponse {
  tenant: string;
  item_ids: string[];
  user_digest: string | undefined;
  started_at: Date;
  expires_at: Date;
}

export type StoredOutput = Pick<StoredResponse, 'output' | 'is_masked'>;

/** Whose responses may be read, and from how long ago. A shortened `ttl` applies at once. */
export interface Reader {
  tenant: string;
  ttlMs: number;
}

interface Write {
  row: Row;
  onEnd(): void;
}

/** The first three parameters of every query are the tenant, the time, and the start of the oldest call that counts. */
const IS_READABLE = `kept.tenant = $1 AND kept.expires_at > ${timeOf('$2')} AND kept.started_at > ${timeOf('$3')}
  AND NOT ${isErased('kept')}`;
const ROW_BYTES = 'coalesce(octet_length(kept.input), 0) + octet_length(kept.output)';

/** Each query stops at the first row that passes a bound, so its caller can tell that there was too much. */
const CHAIN = `WITH RECURSIVE chain AS (
    SELECT kept.*, 1 AS depth, ${ROW_BYTES} AS bytes FROM policy_responses kept
    WHERE kept.response_id = $4 AND ${IS_READABLE}
    UNION ALL
    SELECT kept.*, depth + 1, bytes + ${ROW_BYTES} FROM chain JOIN policy_responses kept
    ON kept.response_id = chain.previous_id
    WHERE ${IS_READABLE} AND depth <= ${MAX_CHAIN_LENGTH} AND bytes <= ${MAX_HISTORY_BYTES}
  ) SELECT response_id, previous_id, input, output, is_masked FROM chain ORDER BY depth DESC`;
const OUTPUTS = `SELECT output, is_masked FROM (
    SELECT output, is_masked,
      sum(octet_length(output)) OVER (ORDER BY response_id) - octet_length(output) AS bytes_before
    FROM policy_responses kept
    WHERE item_ids && ARRAY(SELECT json_array_elements_text($4::text::json)) AND ${IS_READABLE}
  ) found WHERE bytes_before <= ${MAX_HISTORY_BYTES}`;

export function isStorableId(id: string | undefined): id is string {
  return id !== undefined && STORABLE_ID.test(id);
}

/** The responses that the gateway keeps. They are in the ledger's database, so every replica reads the same. */
export class ResponseStore {
  readonly #services: Services;
  readonly #sql: Sql;
  readonly #backlog: Backlog<Write>;

  constructor(services: Services, sql: Sql) {
    this.#services = services;
    this.#sql = sql;
    this.#backlog = new Backlog('a response', services.logger, (writes) => this.#write(writes));
  }

  /** Never rejects: a response that cannot be written is dropped with a warning. */
  async add(row: Row): Promise<void> {
    const bytes = (row.input?.length ?? 0) + row.output.length;
    const ended = new Promise<void>((onEnd) => {
      if (!this.#backlog.add({ row, onEnd }, bytes)) onEnd();
    });
    if (this.#services.ledger.ready) await within(ended, WRITE_WAIT_MS);
  }

  /** Says whether there was a copy. A conversation that has the response in its chain ends with it. */
  async remove(tenant: string, responseId: string): Promise<boolean> {
    if (!isStorableId(responseId)) return false;
    const statement = 'DELETE FROM policy_responses WHERE tenant = $1 AND response_id = $2 RETURNING 1';
    return (await this.#sql.query(statement, [tenant, responseId])).length > 0;
  }

  noteDropped(cause: string): void {
    this.#backlog.noteDropped(1, cause);
  }

  written(): Promise<void> {
    return this.#backlog.written();
  }

  /** The response and as many of those before it as can be read, oldest first. */
  async chainTo(reader: Reader, responseId: string): Promise<StoredResponse[]> {
    return isStorableId(responseId) ? this.#read(reader, CHAIN, responseId) : [];
  }

  /** The outputs that hold any of these items. */
  outputsWith(reader: Reader, itemIds: string[]): Promise<StoredOutput[]> {
    return this.#read(reader, OUTPUTS, JSON.stringify(itemIds.filter(isStorableId)));
  }

  async #read<Found>({ tenant, ttlMs }: Reader, query: string, wanted: string): Promise<Found[]> {
    const now = this.#services.clock();
    const rows = await within(this.#sql.query<Found>(query, [tenant, now, now - ttlMs, wanted]), READ_WAIT_MS);
    if (rows !== undefined) return rows;
    throw gatewayError('ledger_unavailable', 'The stored conversation could not be read in time.', {
      retryAfterSeconds: 1,
    });
  }

  /** A cached answer comes again under the same id. */
  async #write(writes: Write[]): Promise<void> {
    try {
      await this.#sql.query(
        `INSERT INTO policy_responses SELECT * FROM json_populate_recordset(NULL::policy_responses, $1::text::json) fresh
         WHERE NOT ${isErased('fresh')} ON CONFLICT DO NOTHING`,
        [JSON.stringify(writes.map(({ row }) => row))],
      );
    } finally {
      for (const { onEnd } of writes) onEnd();
    }
  }
}
