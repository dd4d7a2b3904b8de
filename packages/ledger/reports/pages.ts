import type { Parameters, Queryable } from '../../database/sql.ts';
import { invalidParameter, type QueryReader } from './query.ts';

const DEFAULT_PAGE_ROWS = 100;
const MAX_PAGE_ROWS = 1_000;

/** A row's time, partition, record and place in the record. */
const CURSOR = /^(\d{1,15})-(\d{1,9})-(\d{1,15})-(\d{1,4})$/;

export const PAGE_OPTIONS = ['limit', 'after', 'order'];

export interface Paging {
  limit: number;
  after: number[] | undefined;
  newestFirst: boolean;
}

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

export function readPaging(reader: QueryReader): Paging {
  const limit = reader.text('limit') ?? String(DEFAULT_PAGE_ROWS);
  if (!/^[1-9]\d*$/.test(limit) || Number(limit) > MAX_PAGE_ROWS) {
    throw invalidParameter('limit', `must be a whole number from 1 to ${MAX_PAGE_ROWS}`);
  }
  const cursor = reader.text('after');
  const after = cursor === undefined ? undefined : CURSOR.exec(cursor)?.slice(1).map(Number);
  if (cursor !== undefined && !after) throw invalidParameter('after', 'must be the "next" of an earlier page');
  return { limit: Number(limit), after, newestFirst: reader.choice('order', ['asc', 'desc']) === 'desc' };
}

/** A page in the order of the table's key. The columns include `at`. */
export async function queryPage<Row extends { at: string }>(
  sql: Queryable,
  { columns, table, conditions, parameters }: PageSource,
  { limit, after, newestFirst }: Paging,
): Promise<Page<Row>> {
  const key = ['at', 'partition', 'seq', 'ordinal'];
  const place = after?.map((part, index) => (index === 0 ? parameters.time(part) : parameters.add(part)));
  const where = place ? [...conditions, `(${key}) ${newestFirst ? '<' : '>'} (${place})`] : conditions;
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
