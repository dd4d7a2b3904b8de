import { FIRST_RULES, rulesOf } from '../contracts/rules.ts';
import { findInexactHolds } from './invariants.ts';
import { type Cell, emptyCell, type PartitionState } from './state.ts';

const TABLES = [
  'keys',
  'counters',
  'pastCounters',
  'holds',
  'expired',
  'jobs',
  'jobHolds',
  'objects',
  'finished',
  'declined',
] as const;
type Table = (typeof TABLES)[number];

/** No one string has to hold a whole table. */
const ROWS_PER_LINE = 2_000;

type Rows = [table: Table, keys: string[], values: unknown[]];
type Line = ['partition', Omit<PartitionState, 'cells'>] | ['cell', Omit<Cell, Table>] | ['rows', ...Rows];

function encode(line: Line): string {
  return JSON.stringify(line);
}

function copyOfTable(cell: Cell, table: Table): Rows {
  const values: unknown[] = [...cell[table].values()];
  // The rows of the other tables are replaced, and never edited.
  const isEdited = table === 'holds';
  return [table, [...cell[table].keys()], isEdited ? values.map((value) => ({ ...(value as object) })) : values];
}

function* linesOf(first: string, cells: [fields: string, tables: Rows[]][]): Generator<string> {
  yield first;
  for (const [fields, tables] of cells) {
    yield fields;
    for (const [table, keys, values] of tables) {
      for (let start = 0, end = ROWS_PER_LINE; start < keys.length; start = end, end += ROWS_PER_LINE) {
        yield encode(['rows', table, keys.slice(start, end), values.slice(start, end)]);
      }
    }
  }
}

/** The state as it is now, as lines of JSON. Only a copy is made at once, so a reader can pause between lines. */
export function encodeState({ cells, ...partition }: PartitionState): Iterable<string> {
  const copies = Array.from(cells.values(), (cell): [string, Rows[]] => {
    const { keys, counters, pastCounters, holds, expired, jobs, jobHolds, objects, finished, declined, ...fields } =
      cell;
    return [encode(['cell', fields]), TABLES.map((table) => copyOfTable(cell, table))];
  });
  return linesOf(encode(['partition', partition]), copies);
}

/** Throws `UnknownVersionError` for a state whose rules this build does not know. */
export function decodeState(lines: Iterable<string>): PartitionState {
  const cells = new Map<string, Cell>();
  let state: PartitionState | undefined;
  let cell: Cell | undefined;
  for (const text of lines) {
    const line: Line = JSON.parse(text);
    if (line[0] === 'partition') {
      state = { ...line[1], rules: rulesOf(line[1].rules).version, cells };
    } else if (line[0] === 'cell') {
      cell = { ...emptyCell(line[1].id), ...line[1] };
      cells.set(cell.id, cell);
    } else {
      const table: Map<string, unknown> | undefined = cell?.[line[1]];
      for (const [index, key] of line[2].entries()) table?.set(key, line[3][index]);
    }
  }
  if (state === undefined) throw new Error('the snapshot is empty');
  if (state.rules === FIRST_RULES.version) findInexactHolds(state);
  return state;
}

/** How many entries a snapshot would hold. */
export function stateSize(state: PartitionState): number {
  let size = 0;
  for (const cell of state.cells.values()) size += TABLES.reduce((sum, table) => sum + cell[table].size, 1);
  return size;
}
