import { type TableValue, toCsv, toTable, usdOf } from '../../base/tables.ts';
import { SPEND_FIELDS, type SpendQuery, type SpendReport, type SpendRow } from '../reports/spend.ts';
import { toFocus } from './focus.ts';

const TABLE_HEADER = ['calls', 'input', 'output', 'cache read', 'cache write', 'cost USD', 'estimated USD'];

/** The report in the query's format. */
export function formatSpend(report: SpendReport, query: SpendQuery): string {
  if (query.format === 'json') return `${JSON.stringify(report)}\n`;
  if (query.format === 'focus') return toFocus(report.data, query);
  const fields = [...query.by, ...SPEND_FIELDS];
  const rows = report.data.map((row) => [...fields.map((name) => row[name] ?? null), usdOf(row.costMicros)]);
  return toCsv([[...fields, 'costUsd'], ...rows]);
}

/** The report for a terminal, with its total, its savings and how far it is complete. */
export function spendTable({ data, savings, completeThrough }: SpendReport, { by }: SpendQuery): string {
  const rows = data.map((row) => [...by.map((name) => row[name] ?? null), ...figuresOf([row])]);
  if (data.length > 1) rows.push([...by.map((_, index) => (index === 0 ? 'Total' : '')), ...figuresOf(data)]);
  const table = data.length === 0 ? 'No spend.\n' : toTable([[...by, ...TABLE_HEADER], ...rows]);
  const saved = `Caches saved ${usdOf(savings.savedMicros).figure} USD in ${savings.cacheHits} calls.\n`;
  return `${table}\n${savings.cacheHits > 0 ? saved : ''}Complete through ${completeThrough}.\n`;
}

function figuresOf(rows: SpendRow[]): TableValue[] {
  return SPEND_FIELDS.map((name) => {
    const total = rows.reduce((sum, row) => sum + row[name], 0);
    return name.endsWith('Micros') ? usdOf(total) : total;
  });
}
