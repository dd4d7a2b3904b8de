import type { ContestantName } from './contestants.ts';
import type { Figures } from './round.ts';
import { type Spread, spreadOf } from './statistics.ts';

export interface Outcome {
  workload: string;
  contestant: ContestantName;
  round: number;
  figures?: Figures;
  voidBecause?: string;
}

export interface Summary {
  workload: string;
  contestant: ContestantName;
  /** These cover the rounds that count. Ratios, such as `ofProxy`, compare two contestants within a round. */
  figures: Record<string, Spread>;
  voidRounds: string[];
}

const COLUMNS = {
  callsPerSecond: 'Calls/s',
  kilobytesPerStream: 'KB a stream',
  ofProxy: '× proxy',
  ofPortkey: '× Portkey',
  ofRelease: '× release',
  medianMs: 'Median ms',
  p99Ms: 'p99 ms',
  catchUpMs: 'Catch-up ms',
  cpuMicroseconds: 'CPU µs a call',
  cpuOfRelease: 'CPU × release',
  megabytes: 'Memory MB',
};
const SHOWN_WITH_SPREAD = ['callsPerSecond', 'ofProxy', 'ofPortkey', 'ofRelease', 'cpuOfRelease', 'medianMs', 'p99Ms'];

function withRatios(own: Outcome, outcomes: Outcome[], mainFigure: string): Figures {
  const { workload, round, contestant, figures = {} } = own;
  const comparisons = [
    ['ofProxy', 'proxy', mainFigure],
    ['ofPortkey', 'portkey', mainFigure],
    ['ofRelease', `${contestant}@release`, mainFigure],
    ['cpuOfRelease', `${contestant}@release`, 'cpuMicroseconds'],
  ];
  const ratios = comparisons.flatMap(([name, peer, figure]) => {
    const theirs = outcomes.find(
      (other) => other.workload === workload && other.round === round && other.contestant === peer,
    );
    return theirs?.figures && figures[figure] !== undefined ? [[name, figures[figure] / theirs.figures[figure]]] : [];
  });
  return { ...figures, ...Object.fromEntries(ratios) };
}

export function summarise(
  outcomes: Outcome[],
  workload: string,
  contestant: ContestantName,
  mainFigure: string,
): Summary {
  const own = outcomes.filter((outcome) => outcome.workload === workload && outcome.contestant === contestant);
  const rounds = own.map((outcome) => withRatios(outcome, outcomes, mainFigure));
  const names = [...new Set(rounds.flatMap(Object.keys))];
  const figures = Object.fromEntries(
    names.map((name) => [name, spreadOf(rounds.flatMap((round) => round[name] ?? []))]),
  );
  return { workload, contestant, figures, voidRounds: own.flatMap((outcome) => outcome.voidBecause ?? []) };
}

function formatNumber(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: value >= 100 ? 0 : value >= 10 ? 1 : 2 });
}

function cell({ figures }: Summary, name: string): string {
  if (figures[name] === undefined) return '';
  const { median, min, max } = figures[name];
  const parts = Object.keys(figures).filter((part) => part.startsWith(`${name}.`));
  const byRole = parts.map((part) => `${part.slice(name.length + 1)} ${formatNumber(figures[part].median)}`);
  if (parts.length > 1) return `${formatNumber(median)} (${byRole.join(', ')})`;
  if (min === max || !SHOWN_WITH_SPREAD.includes(name)) return formatNumber(median);
  return `${formatNumber(median)} (${formatNumber(min)}–${formatNumber(max)})`;
}

/** One workload's medians, with the least and the most in brackets, as a Markdown table. */
export function tableOf(title: string, summaries: Summary[]): string {
  const columns = Object.entries(COLUMNS).filter(([name]) => summaries.some(({ figures }) => name in figures));
  const head = ['', ...columns.map(([, heading]) => heading)];
  const rows = summaries.map((summary) => [summary.contestant, ...columns.map(([name]) => cell(summary, name))]);
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column].length)));
  const lines = [head, widths.map((width) => '-'.repeat(width)), ...rows].map(
    (row) => `| ${row.map((text, column) => text.padEnd(widths[column])).join(' | ')} |`,
  );
  const notes = summaries
    .filter(({ voidRounds }) => voidRounds.length > 0)
    .map(({ contestant, voidRounds }) => `\n${contestant}: ${voidRounds.length} void (${voidRounds[0]})`);
  return [`\n${title}\n`, ...lines, ...notes].join('\n');
}
