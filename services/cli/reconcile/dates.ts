import { OperatorError } from '../../../packages/base/errors.ts';
import { type Calendar, DAY_MS, midnightOf } from '../../../packages/ledger/reports/calendar.ts';
import type { SheetRow } from './sheet.ts';

export type DateOrder = 'dmy' | 'mdy';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/i;
const TIME = /(?:T|,? +)(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;

/** Spreadsheets count days from here. */
const SERIAL_EPOCH_MS = Date.UTC(1899, 11, 30);

function dateOf(year: string, month: string | number, day: string): string | undefined {
  const date = `${year.length === 2 ? `20${year}` : year}-${String(month).padStart(2, '0')}-${day.padStart(2, '0')}`;
  return midnightOf(date) === undefined ? undefined : date;
}

function monthOf(word: string): number {
  return word.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(word.toLowerCase())) + 1;
}

function plainDate(text: string, order: DateOrder): string | undefined {
  const compact = /^(\d{4})(\d\d)(\d\d)$/.exec(text)?.slice(1);
  const parts =
    compact ??
    text
      .replace(/(?<=\d)(?:st|nd|rd|th)\b/i, '')
      .split(/[\s,./年月日-]+/)
      .filter(Boolean);
  if (parts.length !== 3) return undefined;
  const [first = '', second = '', third = ''] = parts;
  if (/^\d{4}$/.test(first)) return dateOf(first, monthOf(second) || second, third);
  if (monthOf(first)) return dateOf(third, monthOf(first), second);
  if (monthOf(second)) return dateOf(third, monthOf(second), first);
  return order === 'dmy' ? dateOf(third, second, first) : dateOf(third, first, second);
}

/** `YYYY-MM-DD`, or undefined if the text is no date in that order. */
function dayOf(written: string, order: DateOrder, calendar: Calendar): string | undefined {
  const text = written.replace(/^'/, '').replace(/\s/g, ' ').replace(WEEKDAY, '');
  if (/^\d{10}(?:\d{3})?$/.test(text)) return calendar.dayOf(Number(text.padEnd(13, '0')));
  if (/^[4-6]\d{4}(?:[.,]\d+)?$/.test(text)) {
    return new Date(SERIAL_EPOCH_MS + Number.parseInt(text, 10) * DAY_MS).toISOString().slice(0, 10);
  }
  const [suffix = '', time = '', half = '', zone] = TIME.exec(text) ?? [];
  const date = plainDate(text.slice(0, text.length - suffix.length), order);
  // Midnight labels a whole day, in whichever zone. Another time with a zone is an instant.
  if (!date || !zone || /^[0:.]+$/.test(time)) return date;
  const ms = Date.parse(`${date} ${time} ${half} ${zone}`);
  return Number.isNaN(ms) ? undefined : calendar.dayOf(ms);
}

/** Reads a column of dates. One cell such as 13/02/2030 settles the order for all of them. */
export function readDays(rows: SheetRow[], chosen: DateOrder | undefined, calendar: Calendar): string[] {
  const order = chosen ?? orderOf(rows, calendar);
  return rows.map(({ line, date }) => {
    const day = dayOf(date, order, calendar);
    if (day !== undefined) return day;
    const other = dayOf(date, order === 'dmy' ? 'mdy' : 'dmy', calendar);
    const problem = other ? `is not in the order ${order}` : 'cannot be read. Write it like 2030-01-31';
    throw new OperatorError(`line ${line}: the date "${date}" ${problem}`);
  });
}

function orderOf(rows: SheetRow[], calendar: Calendar): DateOrder {
  let doubtful: SheetRow | undefined;
  for (const row of rows) {
    const dayFirst = dayOf(row.date, 'dmy', calendar);
    const monthFirst = dayOf(row.date, 'mdy', calendar);
    if (dayFirst === monthFirst) continue;
    if (dayFirst === undefined || monthFirst === undefined) return dayFirst === undefined ? 'mdy' : 'dmy';
    // Dates with points have the day first wherever they are used.
    if (!/^\d+\. ?\d+\./.test(row.date)) doubtful ??= row;
  }
  if (!doubtful) return 'dmy';
  throw new OperatorError(
    `line ${doubtful.line}: the date "${doubtful.date}" is ambiguous, as the day or the month may come first. ` +
      'Add --date-order dmy or --date-order mdy',
  );
}
