import { z } from 'zod';
import type { Parameters, Queryable } from '../../database/sql.ts';
import { choice, single } from './query.ts';

const DEFAULT_PAGE_ROWS = 100;
const MAX_PAGE_ROWS = 1_000;

/** A row's time, partition, record and place in the record. */
const CURSOR = /^\d{1,15}-\d{1,9}-\d{1,15}-\d{1,4}$/;

const NOT_A_PAGE_SIZE = `must be a whole number from 1 to ${MAX_PAGE_ROWS}`;

const pageSizeSchema = z.preprocess(
  (text: string) => (/^[1-9]\d*$/.test(text) ? Number(text) : text),
  z.int(NOT_A_PAGE_SIZE).min(1).max(MAX_PAGE_ROWS, NOT_A_PAGE_SIZE),
);

const cursorSchema = z
  .string()
  .regex(CURSOR, 'must be the "next" of an earlier page')
  .transform((cursor) => cursor.split('-').map(Number));

/** The parameters of a report that comes in pages. */
export const PAGE_OPTIONS = {
  limit: single(pageSizeSchema.default(DEFAULT_PAGE_ROWS)).describe(`${DEFAULT_PAGE_ROWS} by default`),
  after: single(cursorSchema.optional()).describe('The `next` of the page before'),
  order: choice(['asc', 'desc']),
};

export type Paging = z.output<z.ZodObject<typeof PAGE_OPTIONS>>;

export interface Page<Row> {
  data: Row[];
  /** The `after` of the next page, or null on the last. */
  next: string | null;
}

export interface PageSource {
  columns: string;
  table: string;
  conditions: string[];
  parameters: Parameters;
}

/** Reads a page in the order of the table's key. The columns must include `at`. */
export async function queryPage<Row extends { at: string }>(
  sql: Queryable,
  { columns, table, conditions, parameters }: PageSource,
  { limit, after, order }: Paging,
): Promise<Page<Row>> {
  const newestFirst = order === 'desc';
  const key = ['at', 'partition', 'seq', 'ordinal'];
  const cursor = after?.map((part, index) => (index === 0 ? parameters.time(part) : parameters.add(part)));
  const where = cursor ? [...conditions, `(${key}) ${newestFirst ? '<' : '>'} (${cursor})`] : conditions;
  const rows = await sql.query<{ at: Date; place: string }>(
    `SELECT ${columns}, concat_ws('-', partition, seq, ordinal) AS place FROM ${table} WHERE ${where.join(' AND ')}
    ORDER BY ${key.map((column) => (newestFirst ? `${column} DESC` : column))} LIMIT ${limit + 1}`,
    parameters.values,
  );
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    data: rows.slice(0, limit).map(({ place: _, ...row }) => ({ ...row, at: row.at.toISOString() }) as Row),
    next: last ? `${last.at.getTime()}-${last.place}` : null,
  };
}
