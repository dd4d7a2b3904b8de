import { OperatorError } from '../../../packages/base/errors.ts';
import type { Calendar } from '../../../packages/ledger/reports/calendar.ts';
import { type DecimalMark, readAmounts } from './amounts.ts';
import { type DateOrder, readDays } from './dates.ts';
import { type ColumnChoices, readSheet, type SheetRow } from './sheet.ts';

const TOTAL = /^(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt)\b/i;

export type StatementOptions = ColumnChoices & { dateOrder?: DateOrder; decimal?: DecimalMark };

/** One charge of a vendor's. `micros` may have a fraction. */
export interface StatementLine {
  day: string;
  model: string;
  micros: number;
}

/** Reads a vendor's cost CSV, as the vendor or a spreadsheet saved it. What is ambiguous is an error. */
export function readStatement(bytes: Buffer, options: StatementOptions, calendar: Calendar): StatementLine[] {
  const sheet = readSheet(bytes, options);
  const rows = sheet.rows.filter(isCharge);
  if (rows.length === 0) throw new OperatorError('there are no rows with a cost below the header');
  const days = readDays(rows, options.dateOrder, calendar);
  const amounts = readAmounts(rows, sheet.delimiter, options.decimal);
  return rows.map((row, index) => ({
    day: days[index] as string,
    // OpenAI's line items are "MODEL, input" and the like.
    model: row.model.replace(/, .*\b(?:input|output|cache|cached)\b.*/is, ''),
    micros: amounts[index] as number,
  }));
}

/** Tells a charge from a blank row, a footnote, a day without usage and a total. */
function isCharge({ date, model, cost }: SheetRow): boolean {
  if (model === '' && (cost === '' || date === '')) return false;
  return !TOTAL.test(date) && !TOTAL.test(model);
}
