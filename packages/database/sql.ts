/** Runs SQL on either database. `bigint` and `numeric` arrive as numbers, `timestamptz` as dates, JSON parsed. */
export interface Queryable {
  /** Runs one statement. Pass a JSON value as its text. */
  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
}

/** While the database is away, both methods reject with `ledger_unavailable`. */
export interface Sql extends Queryable {
  /** Commits if `work` resolves. The embedded ledger has one connection, so use only `transaction` inside it. */
  transaction<Result>(work: (transaction: Queryable) => Promise<Result>): Promise<Result>;
}

/** A change to the schema, applied once. Its name is never reused, and its SQL never edited. */
export interface Migration {
  name: string;
  /** This may hold any number of statements. */
  sql: string;
}

/** Collects a statement's values, so that users' text never becomes SQL. */
export class Parameters {
  readonly values: unknown[] = [];

  add(value: unknown): string {
    return `$${this.values.push(value)}`;
  }

  time(ms: number): string {
    return timeOf(this.add(ms));
  }
}

/** SQL for the `timestamptz` of an expression in milliseconds. */
export function timeOf(ms: string): string {
  return `to_timestamp(${ms}::float8 / 1000)`;
}

export function columnOf(field: string): string {
  return `"${field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}"`;
}
