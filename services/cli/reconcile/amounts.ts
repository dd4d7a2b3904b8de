import { OperatorError } from '../../../packages/base/errors.ts';
import type { SheetRow } from './sheet.ts';

export type DecimalMark = 'point' | 'comma';

/** Digits in groups of three (or two, as in India), then decimals, then an exponent. */
const NUMBER: Record<DecimalMark, RegExp> = {
  point: /^(?=.?\d)(\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d*))?(?:e([+-]?\d{1,2}))?$/i,
  comma: /^(?=.?\d)(\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d*))?(?:e([+-]?\d{1,2}))?$/i,
};

/** A leading or trailing minus, or an accountant's brackets. */
const NEGATIVE = /^-(.+)$|^(.+)-$|^\((.+)\)$/;

/** Micro-dollars, perhaps with a fraction, or undefined if the text is no number with that mark. */
function microsOf(written: string, mark: DecimalMark): number | undefined {
  const text = written
    .normalize('NFKC')
    .replace(/US\$|USD|[$\s'’]|^\+/gi, '')
    .replace(/[−–]/g, '-');
  // The accounting format writes zero as a dash.
  if (text === '-') return 0;
  const negated = NEGATIVE.exec(text)?.slice(1).find(Boolean);
  const match = NUMBER[mark].exec(negated ?? text);
  if (!match) return undefined;
  const [, whole = '', decimals = '', exponent = 0] = match;
  const micros = Number(`0${whole.replace(/\D/g, '')}.${decimals}0e${Number(exponent) + 6}`);
  if (micros > Number.MAX_SAFE_INTEGER) return undefined;
  return negated ? -micros : micros;
}

/** Reads a column of costs. One cell such as 0,5 settles the decimal mark for all of them. */
export function readAmounts(rows: SheetRow[], delimiter: string, chosen: DecimalMark | undefined): number[] {
  const mark = chosen ?? markOf(rows, delimiter);
  return rows.map(({ line, cost, currency }) => {
    if (!/^(?:usd|\$|)$/i.test(currency)) throw new OperatorError(`line ${line} is in "${currency}", not US dollars`);
    const micros = microsOf(cost, mark);
    if (micros !== undefined) return micros;
    throw new OperatorError(`line ${line}: the cost "${cost}" is not an amount of US dollars with a decimal ${mark}`);
  });
}

function markOf(rows: SheetRow[], delimiter: string): DecimalMark {
  let doubtful: SheetRow | undefined;
  for (const row of rows) {
    const point = microsOf(row.cost, 'point');
    const comma = microsOf(row.cost, 'comma');
    if (point === comma) continue;
    if (point === undefined || comma === undefined) return point === undefined ? 'comma' : 'point';
    // Where commas separate cells, a point is a decimal point.
    if (delimiter !== ',' || row.cost.includes(',')) doubtful ??= row;
  }
  if (!doubtful) return 'point';
  throw new OperatorError(
    `line ${doubtful.line}: the cost "${doubtful.cost}" is ambiguous, as its mark may separate decimals or ` +
      'thousands. Add --decimal point or --decimal comma',
  );
}
