/** Keeps the planned lines of batches. No statement moves more than a few megabytes, or one line. */
import type { Sql } from '../../database/sql.ts';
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
  swapped: string | null;
  body: string;
}

const FACTS = 'line, custom_id, hold, index_in_hold, user_label, input_tokens, output_limit, swapped';

/** Both drivers read `bytea` as hexadecimal text, at twice the size. */
const BODY = `convert_from(body, 'UTF8') AS body`;

function lineOf(row: Row): PlannedLine {
  return {
    index: row.line,
    customId: row.custom_id,
    hold: row.hold,
    indexInHold: row.index_in_hold,
    user: row.user_label ?? undefined,
    body: Buffer.from(row.body),
    inputTokens: row.input_tokens,
    outputLimit: row.output_limit,
    swapped: row.swapped ?? undefined,
  };
}

/** SQL for the first of the selected lines, up to the one that passes `PAGE_BYTES`. */
function pageOf(selection: string): string {
  return `SELECT ${FACTS}, ${BODY} FROM (
      SELECT *, sum(octet_length(body)) OVER (ORDER BY line) - octet_length(body) AS bytes_before FROM (${selection}) chosen
    ) sized WHERE bytes_before < ${PAGE_BYTES} ORDER BY line`;
}

/** The database can hold neither a NUL nor half of a surrogate pair, so no stored id has one. */
export function isStorable(text: string): boolean {
  return !/[\0\p{Surrogate}]/u.test(text);
}

export class LineStore {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Stores a page of lines, and gives the first whose custom_id an earlier line has. */
  async add(batchId: string, lines: PlannedLine[]): Promise<PlannedLine | undefined> {
    let end = 1;
    const facts = lines.map(({ body, ...line }) => {
      end += body.length;
      return { ...line, start: end - body.length, size: body.length };
    });
    const [row] = await this.#sql.query<{ added: string | null }>(
      `WITH added AS (
         INSERT INTO batch_lines
         SELECT $1, index, "customId", hold, "indexInHold", "user", "inputTokens", "outputLimit", swapped,
           substring($3::bytea FROM start FOR size)
         FROM json_to_recordset($2::text::json) AS given (index int, "customId" text, hold int, "indexInHold" int,
           "user" text, "inputTokens" int, "outputLimit" int, swapped text, start int, size int)
         ON CONFLICT DO NOTHING RETURNING line
       ) SELECT json_agg(line)::text AS added FROM added`,
      [batchId, JSON.stringify(facts), Buffer.concat(lines.map(({ body }) => body))],
    );
    const added = new Set<number>(JSON.parse(row?.added ?? '[]'));
    return lines.find(({ index }) => !added.has(index));
  }

  /** The lines from `fromIndex` on. It is empty only after the last. */
  async page(batchId: string, fromIndex: number, maxLines = PAGE_LINES): Promise<PlannedLine[]> {
    const selection = 'SELECT * FROM batch_lines WHERE batch_id = $1 AND line >= $2 AND line < $3';
    return (await this.#sql.query<Row>(pageOf(selection), [batchId, fromIndex, fromIndex + maxLines])).map(lineOf);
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
      const lines = (await this.#sql.query<Row>(pageOf(selection), [batchId, JSON.stringify([...left])])).map(lineOf);
      if (lines.length === 0) return;
      yield lines;
      for (const { customId } of lines) left.delete(customId);
    }
  }

  /** Drops the requests. What restores an answer stays. */
  dropBodies(batchId: string): Promise<void> {
    return this.#inRanges(batchId, `UPDATE batch_lines SET body = '' WHERE body <> '' AND`);
  }

  remove(batchId: string): Promise<void> {
    return this.#inRanges(batchId, 'DELETE FROM batch_lines WHERE');
  }

  /** Keeps the label, which a line that is still to be charged needs. */
  async eraseUser(tenant: string, labels: string[]): Promise<number> {
    const [row] = await this.#sql.query<{ count: number }>(
      `WITH erased AS (
         UPDATE batch_lines SET body = '', swapped = NULL
         WHERE batch_id IN (SELECT id FROM batches WHERE tenant = $1) AND user_label = ANY ($2)
           AND (body <> '' OR swapped IS NOT NULL) RETURNING 1
       ) SELECT count(*) FROM erased`,
      [tenant, labels],
    );
    return row?.count ?? 0;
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
