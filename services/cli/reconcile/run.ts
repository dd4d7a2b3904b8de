import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { messageOf, OperatorError } from '../../../packages/base/errors.ts';
import { type TableValue, toCsv, toTable, usdOf } from '../../../packages/base/tables.ts';
import type { Calendar } from '../../../packages/ledger/reports/calendar.ts';
import { readCalendar } from '../../../packages/ledger/reports/query.ts';
import type { SpendReport } from '../../../packages/ledger/reports/spend.ts';
import { AdminClient, type AdminOptions, warnOfLag } from '../admin-client.ts';
import { asOperator, pairsOf } from '../spend-options.ts';
import { type Comparison, compare } from './compare.ts';
import { readStatement, type StatementLine, type StatementOptions } from './statement.ts';

const MAX_FILE_BYTES = 64 * 1024 * 1024;

export interface ReconcileOptions extends AdminOptions, StatementOptions {
  provider?: string[];
  map?: string[];
  tz: string;
  tolerance: string;
  format: 'table' | 'json' | 'csv';
  failOnGaps?: boolean;
}

/** `lastDay` is included. */
type Result = Comparison & { firstDay: string; lastDay: string; completeThrough: string };

export async function reconcile(file: string, options: ReconcileOptions): Promise<void> {
  if (!/^\d*\.?\d+$/.test(options.tolerance)) throw new OperatorError('--tolerance must be dollars, such as 0.01');
  const calendar = asOperator(() => readCalendar(options.tz));
  const statement = await load(file, options, calendar);
  const days = [...new Set(statement.map((line) => line.day))].sort();
  const firstDay = days[0] ?? '';
  const lastDay = days.at(-1) ?? '';
  const client = await AdminClient.connect(options);
  const to = new Date(calendar.spanOf(lastDay).end).toISOString();
  const response = await client.open('/admin/spend', {
    query: { by: 'day,provider,providerModel', from: firstDay, to, tz: options.tz, provider: options.provider },
  });
  warnOfLag(response);
  const { data, completeThrough } = await client.jsonOf<SpendReport>(response);
  const comparison = compare(statement, data, {
    toleranceMicros: Math.round(Number(options.tolerance) * 1_000_000),
    names: pairsOf('--map', options.map),
    providersChosen: options.provider !== undefined,
  });
  process.stdout.write(print({ firstDay, lastDay, ...comparison, completeThrough }, options));
  if (options.failOnGaps && comparison.gaps.length > 0) process.exitCode = 2;
}

async function load(file: string, options: ReconcileOptions, calendar: Calendar): Promise<StatementLine[]> {
  const bytes = await buffer(createReadStream(file, { end: MAX_FILE_BYTES })).catch((error) => {
    throw new OperatorError(`Cannot read ${file}: ${messageOf(error)}`);
  });
  if (bytes.length > MAX_FILE_BYTES)
    throw new OperatorError(`${file} is over ${MAX_FILE_BYTES} bytes: split it by date`);
  try {
    return readStatement(bytes, options, calendar);
  } catch (error) {
    throw error instanceof OperatorError ? new OperatorError(`${file}: ${error.message}`) : error;
  }
}

function print(result: Result, { format, tolerance }: ReconcileOptions): string {
  if (format === 'json') return `${JSON.stringify(result)}\n`;
  const rows: TableValue[][] = result.gaps.map((gap) => [
    gap.day,
    gap.model || null,
    ...[gap.vendorMicros, gap.ledgerMicros, gap.gapMicros, gap.estimatedMicros].map(usdOf),
  ]);
  if (format === 'csv') return toCsv([['day', 'model', 'vendorUsd', 'ledgerUsd', 'gapUsd', 'estimatedUsd'], ...rows]);
  const table = toTable([['day', 'model', 'vendor USD', 'ledger USD', 'gap USD', 'estimated USD'], ...rows]);
  const [vendor, ledger] = [result.vendorMicros, result.ledgerMicros].map((micros) => usdOf(micros).figure);
  return (
    `${rows.length > 0 ? `${table}\n` : ''}` +
    `${result.firstDay} to ${result.lastDay}, providers: ${result.providers.join(', ') || 'none'}.\n` +
    `The vendor charges ${vendor} USD, and the ledger holds ${ledger} USD.\n` +
    `Gaps over ${tolerance} USD: ${rows.length} of ${result.compared} pairs of a day and a model.\n`
  );
}
