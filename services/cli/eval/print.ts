import { type TableValue, toTable, usdOf } from '../../../packages/base/tables.ts';
import { percent } from '../models/tables.ts';
import type { CascadeScore, Score } from './scores.ts';
import type { Estimate } from './statistics.ts';

const MAX_FAILURES_SHOWN = 10;

export interface Report {
  model: string;
  cases: number;
  targets: Score[];
  cascade?: CascadeScore;
  /** Why the exit status is not 0. */
  failedGates: string[];
}

export function points(share: number): string {
  return `${share < 0 ? '' : '+'}${(100 * share).toFixed(1)}`;
}

function dollars(micros: number): string {
  return Number.isFinite(micros) ? usdOf(Math.round(micros)).figure : '?';
}

function withInterval({ value, low, high }: Estimate, write: (figure: number) => string): string {
  return `${write(value)} (${write(low)} to ${write(high)})`;
}

function table(scores: Score[]): string {
  const hasBaseline = scores.some(({ overBaseline }) => overBaseline);
  const rows = scores.map((score): TableValue[] => [
    score.target,
    score.passed,
    withInterval(score.passRate, percent),
    withInterval(score.costPerCaseMicros, dollars),
    usdOf(score.costMicros),
    score.overBaseline ? withInterval(score.overBaseline, points) : null,
  ]);
  const header = ['target', 'passed', 'pass rate', 'USD a case', 'USD', 'points over the baseline'];
  return toTable([header, ...rows].map((row) => (hasBaseline ? row : row.slice(0, -1))));
}

function failures({ target, failedCases, errors }: Score): string[] {
  if (failedCases.length === 0) return [];
  const more = failedCases.length - MAX_FAILURES_SHOWN;
  const shown = failedCases.slice(0, MAX_FAILURES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
  const unanswered = Object.entries(errors).map(([error, count]) => `${target} answered ${count} with ${error}`);
  return [`${target} failed: ${shown}`, ...unanswered];
}

function verdicts(cascade: CascadeScore): string[] {
  const { escalationRate, breakEvenRate, randomBaseline, overRandom, beatsRandom, cheapTarget, strongTarget } = cascade;
  const rate = escalationRate ?? 0;
  const saving = breakEvenRate !== null && rate < breakEvenRate ? 'costs less than' : 'saves nothing over';
  return [
    `Escalation rate: ${percent(rate)}, from ${cheapTarget} to ${strongTarget}.`,
    breakEvenRate === null
      ? 'Break-even rate: unknown, since a target gave no answer or the strong one is free.'
      : `Break-even rate: ${percent(breakEvenRate)}, so the cascade ${saving} ${strongTarget} alone.`,
    `Random-escalation baseline: ${percent(randomBaseline)} would pass. The cascade is at ${withInterval(overRandom, points)} points.`,
    beatsRandom ? 'The signal beats random escalation.' : 'The signal does not beat random escalation on this suite.',
  ];
}

export function printed({ model, cases, targets, cascade, failedGates }: Report): string {
  const scores = [...targets, ...(cascade ? [cascade] : [])];
  const sections = [
    [`${model}: ${cases} case${cases === 1 ? '' : 's'}, with 95% intervals`, table(scores).trimEnd()],
    scores.flatMap(failures),
    cascade ? verdicts(cascade) : [],
    failedGates.map((gate) => `Gate failed: ${gate}.`),
  ];
  return sections.flatMap((lines) => (lines.length === 0 ? [] : `${lines.join('\n')}\n`)).join('\n');
}
