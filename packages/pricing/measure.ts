/** Decides whether a target charges for a task by its tokens, by a unit, or not at all for want of a rate. */
import type { Task } from '../profiles/fields/tasks.ts';
import { UNIT_KEYS, UNITS, type Unit } from './quantities.ts';
import type { Tariff } from './tariff.ts';

/** The tokens that make up most of a task's bill. */
export interface MainTokens {
  side: 'input' | 'output';
  kind?: 'imageOutput' | 'audioOutput' | 'audioInput';
}

interface TaskBilling {
  /** The first of these that has a rate is charged. */
  units: Unit[];
  main: MainTokens;
  hasOutput: boolean;
}

const TEXT: TaskBilling = { units: [], main: { side: 'output' }, hasOutput: true };
const READING: TaskBilling = { units: [], main: { side: 'input' }, hasOutput: false };

export const TASK_BILLING: Record<Task, TaskBilling> = {
  chat: TEXT,
  completions: TEXT,
  realtime: TEXT,
  embeddings: READING,
  moderation: READING,
  rerank: { ...READING, units: ['searches'] },
  images: { units: ['images'], main: { side: 'output', kind: 'imageOutput' }, hasOutput: true },
  speech: { units: ['characters', 'seconds'], main: { side: 'output', kind: 'audioOutput' }, hasOutput: true },
  transcription: { units: ['seconds'], main: { side: 'input', kind: 'audioInput' }, hasOutput: true },
};

/** How one target charges for one task. With both, the unit prices an answer that reports no tokens. */
export interface Measure {
  byTokens: boolean;
  unit: { name: Unit; rate: number } | undefined;
}

function unitOf({ unitRates }: Tariff, task: Task): Measure['unit'] {
  const rated = TASK_BILLING[task].units.flatMap((name) => {
    const rate = unitRates[name];
    return rate === undefined ? [] : { name, rate };
  });
  return rated.find(({ rate }) => rate > 0) ?? rated[0];
}

/** The token rates that the task needs and the price leaves out. */
function missingRates({ statedRates, standard: { rates } }: Tariff, task: Task): string[] {
  const { main, hasOutput } = TASK_BILLING[task];
  const hasKindRate = main.side === 'output' && main.kind !== undefined && rates[main.kind] !== undefined;
  return [statedRates.input ? [] : 'input', !hasOutput || statedRates.output || hasKindRate ? [] : 'output'].flat();
}

/** Undefined where the price would leave the task free without saying that it is. */
export function measureOf(tariff: Tariff, task: Task): Measure | undefined {
  const { rates } = tariff.standard;
  const { main, units } = TASK_BILLING[task];
  const unit = unitOf(tariff, task);
  const mainRate = (main.kind && rates[main.kind]) ?? rates[main.side];
  const hasRates = missingRates(tariff, task).length === 0;
  if (unit !== undefined) return { byTokens: hasRates && mainRate > 0, unit };
  // Zeros beside the rate of another route's unit only fill the keys in.
  const isMisplaced =
    units.length > 0 && mainRate + rates.input + rates.output === 0 && UNITS.some((name) => tariff.unitRates[name]);
  return hasRates && !isMisplaced ? { byTokens: true, unit } : undefined;
}

/** Names what a written price must add to have a measure for the task. */
export function keysToAdd(tariff: Tariff, task: Task): string {
  const tokenKeys = missingRates(tariff, task).map((name) => `price.${name}`);
  const unitKeys = TASK_BILLING[task].units.map((unit) => `price.${UNIT_KEYS[unit]}`);
  return [...unitKeys, tokenKeys.join(' and ')].filter(Boolean).join(', or ');
}
