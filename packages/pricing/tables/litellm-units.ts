/** Reads what LiteLLM says of the models that make pictures, speak, transcribe and rank. */
import type { Task } from '../../profiles/fields/tasks.ts';
import type { UnitPrices } from '../quantities.ts';
import { exactRate } from '../tariff.ts';

const TASKS_OF_MODES = new Map<unknown, Task>([
  [undefined, 'chat'],
  ['chat', 'chat'],
  ['responses', 'chat'],
  ['completion', 'completions'],
  ['embedding', 'embeddings'],
  ['image_generation', 'images'],
  ['image_edit', 'images'],
  ['audio_speech', 'speech'],
  ['audio_transcription', 'transcription'],
  ['moderation', 'moderation'],
  ['rerank', 'rerank'],
  ['realtime', 'realtime'],
]);

/** The fields that hold the cost of one unit, in order of precedence, and how many units a written price is for. */
type UnitCost = [name: keyof UnitPrices, fields: string[], units: number];

const UNIT_COSTS: Partial<Record<Task, UnitCost[]>> = {
  // LiteLLM's older entries call a generated picture input.
  images: [['perImage', ['output_cost_per_image', 'input_cost_per_image'], 1]],
  speech: [
    ['perMillionCharacters', ['input_cost_per_character'], 1_000_000],
    ['perMinute', ['output_cost_per_second'], 60],
  ],
  // Some entries give the one cost twice.
  transcription: [['perMinute', ['input_cost_per_second', 'output_cost_per_second'], 60]],
  rerank: [['perSearch', ['input_cost_per_query'], 1]],
};

/** Undefined for a mode that the gateway has no route for. */
export function taskOfMode(mode: unknown): Task | undefined {
  return TASKS_OF_MODES.get(mode);
}

/** The task's prices by the unit. LiteLLM writes 0 for a cost that does not apply. */
export function unitCostsOf(task: Task, costAt: (field: string) => number | undefined): UnitPrices {
  const prices: UnitPrices = {};
  for (const [name, fields, units] of UNIT_COSTS[task] ?? []) {
    const cost = fields.map(costAt).find(Boolean);
    if (cost !== undefined) prices[name] = exactRate(cost * units);
  }
  return prices;
}
