/** Keeps the planned lines of batches. No statement moves more than a few megabytes, or one line. */
import type { Digests } from '../../cell-client/digests.ts';
import type { Sql } from '../../database/sql.ts';
import { Seal } from '../seal.ts';
import type { PlannedLine } from './batch.ts';

/** A page ends at this many lines, or with the line that takes it past this many bytes. */
export const PAGE_LINES = 1_000;
export const PAGE_BYTES = 2 * 1024 * 1024;

/** A line's body may be large, and the embedded database has one connection. */
const LINES_CHANGED_AT_ONCE = 1_000;

interface Row {
  line: number;
  custom_id: string;
  hold: number;
  index_in_hold: number;
  user_label: string | null;
  input_tokens: number;
  output_limit: number;
  is_limit_chosen: boolean;
  output_tokens: number;
  fee_micros: number | null;
  swapped: string | null;
  /** Of its sealed body. */
  size: number;
}

/** The lines' rows as JSON, and their bodies end to end. Both are null if there are no lines. */
interface Page {
  facts: string | null;
  bodies: Uint8Array | null;
}

const FACTS = `line, custom_id, hold, index_in_hold, user_label, input_tokens, output_limit, is_limit_chosen,
  output_tokens, fee_micros, swapped`;

/** Lines as `$2` and `$3` bring them: their facts as JSON, and their bodies end to end. */
const GIVEN = `json_to_recordset($2::text::json) AS given (line int, custom_id text, hold int, index_in_hold int,
  user_label text, input_tokens int, output_limit int, is_limit_chosen boolean, output_tokens int, fee_micros bigint,
  swapped text, start int, size int)`;
const GIVEN_BODY = 'substring($3::bytea FROM start FOR size)';

const NO_BYTES = Buffer.alloc(0);

function lineOf(row: Row, body: Uint8Array, seal: Seal): PlannedLine {
  return {
    index: row.line,
    customId: row.custom_id,
    hold: row.hold,
    indexInHold: row.index_in_hold,
    user: row.user_label ?? undefined,
    body: body.length === 0 ? NO_BYTES : seal.open(body),
    inputTokens: row.input_tokens,
    outputLimit: row.output_limit,
    isLimitChosen: row.is_limit_chosen,
    held: { inputTokens: row.input_tokens, outputTokens: row.output_tokens, feeMicros: row.fee_micros ?? undefined },
    swapped: row.swapped === null ? undefined : seal.open(Buffer.from(row.swapped, 'base64')).toString(),
  };
}

function linesOf({ facts, bodies }: Page, seal: Seal): PlannedLine[] {
  if (facts === null || bodies === null) return [];
  let end = 0;
  return (JSON.parse(facts) as Row[]).map((row) => {
    end += row.size;
    return lineOf(row, bodies.subarray(end - row.size, end), seal);
  });
}

function valuesOf(lines: PlannedLine[], seal: Seal): [facts: string, bodies: Buffer] {
  const bodies = lines.map(({ body }) => (body.length === 0 ? body : seal.close(body)));
  let end = 1;
  const facts = lines.map((line, place) => {
    const size = bodies[place]?.length ?? 0;
    end += size;
    return {
      line: line.index,
      custom_id: line.customId,
      hold: line.hold,
      index_in_hold: line.indexInHold,
      user_label: line.user,
      input_tokens: line.held.inputTokens,
      output_limit: line.outputLimit,
      is_limit_chosen: line.isLimitChosen,
      output_tokens: line.held.outputTokens,
      fee_micros: line.held.feeMicros,
      swapped: line.swapped && seal.close(Buffer.from(line.swapped)).toString('base64'),
      start: end - size,
      size,
    };
  });
  return [JSON.stringify(facts), Buffer.concat(bodies)];
}

/**
 * SQL for the first of the selected lines, up to the one that passes `PAGE_BYTES`. It gives one `Page`, since the
 * embedded database's driver takes about three times as long over a row for each line.
 */
function pageOf(selection: string): string {
  return `SELECT json_agg(facts ORDER BY sized.line)::text AS facts, string_agg(body, '' ORDER BY sized.line) AS bodies FROM (
      SELECT *, sum(octet_length(body)) OVER (ORDER BY line) - octet_length(body) AS bytes_before FROM (${selection}) chosen
    ) sized, LATERAL (SELECT ${FACTS}, octet_length(body) AS size) facts WHERE bytes_before < ${PAGE_BYTES}`;
}

/** The database can hold neither a NUL nor half of a surrogate pair, so no stored id has one. */
export function isStorable(text: string): boolean {
  return !/[\0\p{Surrogate}]/u.test(text);
}

/** A batch's id is unique among all tenants. */
export function sealOf(digests: Digests, batchId: string): Seal {
  return new Seal(digests, '', batchId);
}

export class LineStore {
  readonly #sql: Sql;
  readonly #digests: Digests;

  constructor(sql: Sql, digests: Digests) {
    this.#sql = sql;
    this.#digests = digests;
  }

  /** Stores a page of lines, and gives the first whose custom_id an earlier line has. */
  async add(batchId: string, lines: PlannedLine[]): Promise<PlannedLine | undefined> {
    const [row] = await this.#sql.query<{ added: string | null }>(
      `WITH added AS (
         INSERT INTO batch_lines (batch_id, ${FACTS}, body) SELECT $1, ${FACTS}, ${GIVEN_BODY} FROM ${GIVEN}
         ON CONFLICT DO NOTHING RETURNING line
       ) SELECT json_agg(line)::text AS added FROM added`,
      [batchId, ...valuesOf(lines, sealOf(this.#digests, batchId))],
    );
    const added = new Set<number>(JSON.parse(row?.added ?? '[]'));
    return lines.find(({ index }) => !added.has(index));
  }

  /** Stores new sizes for a page of lines. One with an empty body keeps the body that it has. */
  async resize(batchId: string, lines: PlannedLine[]): Promise<void> {
    // An insert finds each row by its index, whatever the planner believes of a table that has just been filled.
    await this.#sql.query(
      `INSERT INTO batch_lines AS kept (batch_id, ${FACTS}, body) SELECT $1, ${FACTS}, ${GIVEN_BODY} FROM ${GIVEN}
       ON CONFLICT (batch_id, line) DO UPDATE SET input_tokens = excluded.input_tokens,
         output_limit = excluded.output_limit, output_tokens = excluded.output_tokens,
         body = CASE WHEN excluded.body = '' OR kept.body = '' THEN kept.body ELSE excluded.body END`,
      [batchId, ...valuesOf(lines, sealOf(this.#digests, batchId))],
    );
  }

  /** The lines from `fromIndex` on. It is empty only after the last. */
  async page(batchId: string, fromIndex: number, maxLines = PAGE_LINES): Promise<PlannedLine[]> {
    const selection = 'SELECT * FROM batch_lines WHERE batch_id = $1 AND line >= $2 AND line < $3';
    return this.#read(batchId, selection, [fromIndex, fromIndex + maxLines]);
  }

  /** All the lines, in order. */
  async *pages(batchId: string): AsyncIterable<PlannedLine[]> {
    for (let next = 0; ; ) {
      const lines = await this.page(batchId, next);
      if (lines.length === 0) return;
      yield lines;
      next += lines.length;
    }
  }

  /** The lines that have these ids, of which there may be `PAGE_LINES`. An unknown id gives none. */
  async *withCustomIds(batchId: string, customIds: string[]): AsyncIterable<PlannedLine[]> {
    const left = new Set(customIds.filter(isStorable));
    // A lateral join uses the index for each id, whatever the planner believes of a table that has just been filled.
    const selection = `SELECT found.* FROM json_array_elements_text($2::text::json) wanted,
      LATERAL (SELECT * FROM batch_lines WHERE batch_id = $1 AND custom_id = wanted LIMIT 1) found`;
    while (left.size > 0) {
      const lines = await this.#read(batchId, selection, [JSON.stringify([...left])]);
      if (lines.length === 0) return;
      yield lines;
      for (const { customId } of lines) left.delete(customId);
    }
  }

  /** Drops the requests. What restores an answer stays. */
  dropBodies(batchId: string): Promise<void> {
    return this.#inRanges(batchId, `UPDATE batch_lines SET body = '' WHERE body <> '' AND`);
  }

  dropContent(batchId: string): Promise<void> {
    return this.#inRanges(
      batchId,
      `UPDATE batch_lines SET body = '', swapped = NULL WHERE (body <> '' OR swapped <> '') AND`,
    );
  }

  remove(batchId: string): Promise<void> {
    return this.#inRanges(batchId, 'DELETE FROM batch_lines WHERE');
  }

  /** Keeps the label, which a line that is still to be charged needs. Gives the number of lines in each batch. */
  eraseUser(tenant: string, labels: string[]): Promise<{ batchId: string; count: number }[]> {
    return this.#sql.query(
      `WITH erased AS (
         UPDATE batch_lines SET body = '', swapped = NULL
         WHERE batch_id IN (SELECT id FROM batches WHERE tenant = $1) AND (body <> '' OR swapped IS NOT NULL)
           AND user_label IN (SELECT json_array_elements_text($2::text::json)) RETURNING batch_id
       ) SELECT batch_id AS "batchId", count(*) FROM erased GROUP BY batch_id`,
      [tenant, JSON.stringify(labels)],
    );
  }

  async #read(batchId: string, selection: string, values: unknown[]): Promise<PlannedLine[]> {
    const pages = await this.#sql.query<Page>(pageOf(selection), [batchId, ...values]);
    return pages.flatMap((page) => linesOf(page, sealOf(this.#digests, batchId)));
  }

  async #inRanges(batchId: string, statement: string): Promise<void> {
    const [range] = await this.#sql.query<{ last: number | null }>(
      'SELECT max(line) AS last FROM batch_lines WHERE batch_id = $1',
      [batchId],
    );
    for (let from = 0; from <= (range?.last ?? -1); from += LINES_CHANGED_AT_ONCE) {
      const values = [batchId, from, from + LINES_CHANGED_AT_ONCE];
      await this.#sql.query(`${statement} batch_id = $1 AND line >= $2 AND line < $3`, values);
    }
  }
}
