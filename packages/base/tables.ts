// Writes rows of values as CSV, or as aligned columns for a terminal.

/** A number that is already written out, such as dollars. Unlike text, it may start with a minus. */
export interface Figure {
  figure: string;
}

/** Null is an empty field in CSV, and a dash in a terminal. */
export type TableValue = string | number | Figure | null;

/** Writes micro-dollars as dollars, exactly, with six decimals. */
export function usdOf(micros: number): Figure {
  const digits = BigInt(Math.abs(micros)).toString().padStart(7, '0');
  return { figure: `${micros < 0 ? '-' : ''}${digits.slice(0, -6)}.${digits.slice(-6)}` };
}

/** What a spreadsheet would run as a formula, in ASCII and full width. */
const FORMULA = /^\s*[=+\-@＝＋－＠]/;

/** Semicolons and tabs separate fields in some locales. */
const NEEDS_QUOTES = /[",;\t\r\n]/;

function csvText(value: TableValue): string {
  if (value === null) return '';
  if (typeof value !== 'string') return typeof value === 'number' ? String(value) : value.figure;
  const text = FORMULA.test(value) ? `'${value}` : value;
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** CSV in which no text can run as a formula. */
export function toCsv(rows: TableValue[][]): string {
  return rows.map((row) => `${row.map(csvText).join(',')}\n`).join('');
}

function terminalText(value: TableValue): string {
  if (value === null) return '-';
  // Control and direction characters could redraw the terminal.
  if (typeof value === 'string') return value.replace(/[\p{Cc}\p{Bidi_Control}]/gu, '\ufffd');
  return typeof value === 'number' ? value.toLocaleString('en-US') : value.figure;
}

/** Aligned columns for a terminal, with numbers to the right. The first row is the header. */
export function toTable(rows: TableValue[][]): string {
  const texts = rows.map((row) => row.map(terminalText));
  const columns = (rows[0] ?? []).map((_, index) => ({
    width: texts.reduce((widest, row) => Math.max(widest, row[index]?.length ?? 0), 0),
    numeric: rows.some((row) => row[index] !== null && typeof row[index] !== 'string'),
  }));
  const lines = texts.map((row) =>
    columns.map(({ width, numeric }, index) => row[index]?.[numeric ? 'padStart' : 'padEnd'](width)).join('  '),
  );
  return lines.map((line) => `${line.trimEnd()}\n`).join('');
}
