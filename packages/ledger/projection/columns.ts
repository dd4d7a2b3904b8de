import { timeOf } from '../../database/sql.ts';

type ColumnType = 'text' | 'bigint' | 'boolean' | 'jsonb' | 'time';

export type Columns<Row> = Record<string, [type: ColumnType, read: (row: Row) => unknown]>;

/** An escaped backslash, which stays, or the escape of a character that `jsonb` refuses. */
const UNSTORABLE_ESCAPE = /\\\\|\\u(?:0000|d[89a-f][0-9a-f]{2})/g;

/** JSON that PostgreSQL accepts, whatever the value holds. */
export function storableJson(value: object | undefined): string | undefined {
  return JSON.stringify(value)?.replace(UNSTORABLE_ESCAPE, (found) => (found === '\\\\' ? found : '\ufffd'));
}

/**
 * One array literal for each column, which PostgreSQL reads much faster than JSON. Apart from its brackets, the JSON
 * of a list of labels is such a literal.
 */
export function encodeColumns<Row>(columns: Columns<Row>, rows: Row[]): string[] {
  return Object.values(columns).map(([, read]) => {
    const values = rows.map(read);
    // unnest pads short arrays with nulls.
    while (values.length > 0 && values.at(-1) === undefined) values.pop();
    return `{${JSON.stringify(values).slice(1, -1)}}`;
  });
}

/** Inserts the rows that `encodeColumns` gives as the statement's values, leaving out repeats. */
export function insertStatement<Row>(table: string, columns: Columns<Row>): string {
  const types = Object.values(columns).map(([type]) => type);
  const names = Object.keys(columns).map((name) => `"${name}"`);
  const arrays = types.map(
    (type, index) => `unnest($${index + 1}::${type === 'time' ? 'bigint' : type}[]) AS ${names[index]}`,
  );
  const values = names.map((name, index) => (types[index] === 'time' ? timeOf(name) : name));
  return `INSERT INTO ${table} (${names}) SELECT ${values} FROM (SELECT ${arrays}) AS batch ON CONFLICT DO NOTHING`;
}
