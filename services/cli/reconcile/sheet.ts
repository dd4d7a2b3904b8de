import { parse } from 'csv-parse/sync';
import { decodeSpreadsheet } from '../../../packages/base/encoding.ts';
import { messageOf, OperatorError } from '../../../packages/base/errors.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_TITLE_LINES = 50;
const NOT_TEXT = 'this is not a text file. If it is a workbook, save it as CSV';

/** Headings that vendors and FOCUS use, as `plain` writes them. An earlier group beats a later one. */
const HEADINGS = {
  date: [
    'date day usagedate usagedateutc dateutc usageday datum',
    'starttimeiso chargeperiodstart usagestartdate usagestarttime startdate startingat',
    'starttime timestamp time',
  ],
  model: ['providermodel', 'model modelid modelname modelversion modell', 'lineitem', 'servicename sku'],
  cost: [
    'costusd amountusd usd totalcostusd costinusd spendusd',
    'cost costs amount amountvalue billedcost totalcost spend kosten betrag',
    'total',
  ],
};
const CURRENCY_HEADINGS = ['currency', 'amountcurrency', 'billingcurrency', 'currencycode'];

type Role = keyof typeof HEADINGS;
const ROLES = Object.keys(HEADINGS) as Role[];

export type ColumnChoices = Partial<Record<`${Role}Column`, string>>;

/** The cells of one row that matter, as they are written. */
export type SheetRow = Record<Role, string> & { line: number; currency: string };

export interface Sheet {
  delimiter: string;
  rows: SheetRow[];
}

function plain(heading: string): string {
  return heading.toLowerCase().replace(/[^\p{L}\p{N}€£¥]/gu, '');
}

/** Finds the header below any title, and the separator that it uses. */
export function readSheet(bytes: Buffer, choices: ColumnChoices): Sheet {
  if (bytes.length === 0) throw new OperatorError('the file is empty');
  const text = decodeSpreadsheet(bytes);
  if (text === undefined) throw new OperatorError(NOT_TEXT);
  const lines = text.split(/\r\n|\r|\n/);
  let closest: { cells: string[]; missing: Role[] } = { cells: [], missing: ROLES };
  for (const [index, line] of lines.slice(0, MAX_TITLE_LINES).entries()) {
    for (const delimiter of DELIMITERS) {
      const cells = headingsOf(line, delimiter);
      const missing = ROLES.filter((role) => candidates(cells, role, choices).length === 0);
      if (missing.length === 0) return { delimiter, rows: rowsOf(lines, index + 1, delimiter, cells, choices) };
      if (missing.length < closest.missing.length) closest = { cells, missing };
    }
  }
  // A binary file can start as UTF-16 does.
  if (text.includes('\0')) throw new OperatorError(NOT_TEXT);
  const among = closest.cells.length > 0 ? ` among ${JSON.stringify(closest.cells)}` : '';
  const options = closest.missing.map((role) => `--${role}-column`).join(', ');
  throw new OperatorError(
    `no heading for the ${closest.missing.join(', ')} was found${among}. Name it with ${options}`,
  );
}

function headingsOf(line: string, delimiter: string): string[] {
  try {
    return parse(line, { delimiter, trim: true, relax_quotes: true })[0] ?? [];
  } catch {
    return [];
  }
}

/** The best-fitting columns for a role. */
function candidates(headings: string[], role: Role, choices: ColumnChoices): number[] {
  const chosen = choices[`${role}Column`];
  const groups = chosen === undefined ? HEADINGS[role].map((group) => group.split(' ')) : [[plain(chosen)]];
  const found = groups.map((names) =>
    headings.flatMap((heading, index) => (names.includes(plain(heading)) ? index : [])),
  );
  return found.find((indexes) => indexes.length > 0) ?? [];
}

function columnOf(headings: string[], role: Role, choices: ColumnChoices): number {
  const [first = 0, second] = candidates(headings, role, choices);
  if (second === undefined) return first;
  const both = `"${headings[first]}" and "${headings[second]}"`;
  throw new OperatorError(`both ${both} could be the ${role}. Choose one with --${role}-column`);
}

function rowsOf(
  lines: string[],
  headerLine: number,
  delimiter: string,
  headings: string[],
  choices: ColumnChoices,
): SheetRow[] {
  const [date = 0, model = 0, cost = 0] = ROLES.map((role) => columnOf(headings, role, choices));
  const inDollars = plain(headings[cost] ?? '').includes('usd');
  const currency = inDollars ? -1 : headings.findIndex((heading) => CURRENCY_HEADINGS.includes(plain(heading)));
  const rows: SheetRow[] = [];
  const onRecord = (cells: string[], { lines: line }: { lines: number }): undefined => {
    if (cells.slice(headings.length).some(Boolean)) {
      throw new OperatorError(`line ${line} has more cells than the header. Is a "${delimiter}" in a cell not quoted?`);
    }
    const cell = (index: number): string => cells[index]?.trim() ?? '';
    if (cell(date) === headings[date] && cell(cost) === headings[cost]) return;
    rows.push({ line, date: cell(date), model: cell(model), cost: cell(cost), currency: cell(currency) });
  };
  // The lines above are blanked rather than cut, so that line numbers hold.
  const text = '\n'.repeat(headerLine) + lines.slice(headerLine).join('\n');
  try {
    parse(text, { delimiter, trim: true, relax_quotes: true, relax_column_count: true, on_record: onRecord });
  } catch (error) {
    throw new OperatorError(messageOf(error));
  }
  return rows;
}
