/** Sorts a batch's lines into holds, and adds up what each hold needs. */
import type { Demand } from '../../../contracts/commands.ts';
import { type LineDemand, MAX_JOB_HOLDS } from '../../../contracts/jobs.ts';
import type { Limit } from '../../../contracts/limits.ts';
import { MAX_TOKENS } from '../../../contracts/usage.ts';
import type { JobHoldRequest } from '../../../pipeline/jobs/job.ts';
import type { Target } from '../../../pipeline/resolve/routes.ts';
import { tokenCostMicros } from '../../../pricing/cost.ts';
import type { BatchHold, PlannedLine, Runner } from '../batch.ts';
import type { SizedLine } from './sizing.ts';
import { invalid } from './source.ts';

type Rates = Pick<Demand, 'inputRate' | 'outputRate'>;
type LineSize = Pick<PlannedLine, 'held' | 'outputLimit' | 'isLimitChosen'>;

/** A line's output for all its choices together, if none may have more than `limit`. */
export function outputUnder({ held, outputLimit }: LineSize, limit: number): number {
  return limit >= outputLimit ? held.outputTokens : Math.ceil((held.outputTokens * limit) / outputLimit);
}

/** The sum of some lines that have the same rates. */
export class Sum {
  lines = 0;
  inputTokens = 0;
  outputTokens = 0;
  feeMicros = 0;
  /** Of the lines whose output limit the gateway chose. */
  readonly chosen = { outputTokens: 0, choices: 0, highestLimit: 0 };
  /** The most of each kind that any line has. For a chosen limit, only the number of choices is kept. */
  readonly largest = { inputTokens: 0, outputTokens: 0, feeMicros: 0, chosenChoices: 0 };
  readonly inputRate: number;
  readonly outputRate: number;

  constructor({ inputRate, outputRate }: Rates) {
    this.inputRate = inputRate;
    this.outputRate = outputRate;
  }

  /** What its hold will be. A cell adds room for each line's charge to be rounded up. */
  get micros(): number {
    return this.microsOf(this) + (this.inputRate + this.outputRate > 0 ? this.lines - 1 : 0);
  }

  microsOf({ inputTokens, outputTokens, feeMicros = 0 }: LineDemand): number {
    return tokenCostMicros(inputTokens, this.inputRate, outputTokens, this.outputRate) + feeMicros;
  }

  add({ held, outputLimit, isLimitChosen }: LineSize): void {
    const { largest, chosen } = this;
    this.lines += 1;
    this.inputTokens += held.inputTokens;
    this.outputTokens += held.outputTokens;
    this.feeMicros += held.feeMicros ?? 0;
    largest.inputTokens = Math.max(largest.inputTokens, held.inputTokens);
    largest.feeMicros = Math.max(largest.feeMicros, held.feeMicros ?? 0);
    if (!isLimitChosen) {
      largest.outputTokens = Math.max(largest.outputTokens, held.outputTokens);
      return;
    }
    const choices = Math.ceil(held.outputTokens / outputLimit);
    chosen.outputTokens += held.outputTokens;
    chosen.choices += choices;
    chosen.highestLimit = Math.max(chosen.highestLimit, outputLimit);
    largest.chosenChoices = Math.max(largest.chosenChoices, choices);
  }

  /** Its largest line, if no chosen limit is above `limit`. */
  largestLine(limit = Infinity): LineDemand {
    const { inputTokens, outputTokens, feeMicros, chosenChoices } = this.largest;
    const chosenTokens = Math.min(chosenChoices * Math.min(limit, this.chosen.highestLimit), MAX_TOKENS);
    return { inputTokens, outputTokens: Math.max(outputTokens, chosenTokens), feeMicros };
  }
}

export interface HoldGroup {
  labels: BatchHold['labels'];
  target: Target;
  sum: Sum;
}

/** The demand of some lines together. No cell may lower it. */
export function demandOf(need: LineDemand, calls: number, { inputRate, outputRate }: Rates): Demand {
  const outputTokens = Math.min(need.outputTokens, MAX_TOKENS);
  return {
    inputTokens: Math.min(need.inputTokens, MAX_TOKENS),
    outputTokens,
    minOutputTokens: outputTokens,
    choices: 1,
    calls,
    callerSetOutput: true,
    canRecount: false,
    inputRate,
    outputRate,
    feeMicros: Math.min(need.feeMicros ?? 0, Number.MAX_SAFE_INTEGER) || undefined,
  };
}

export function holdRequestOf({ labels, sum }: HoldGroup, runner: Runner): JobHoldRequest {
  const demand: Demand = { ...demandOf(sum, sum.lines, sum), processing: runner === 'vendor' ? 'batch' : undefined };
  return { labels, demand, calls: sum.lines, largestLine: sum.largestLine() };
}

export function batchHoldOf({ labels, target, sum }: HoldGroup): BatchHold {
  return { labels, provider: target.providerName, targetId: target.id, target: target.target, lineCount: sum.lines };
}

export class Tally {
  /** By the number that the job will give each hold. */
  readonly groups: HoldGroup[] = [];
  /** The number of the hold that still takes lines, for each kind of line. */
  readonly #open = new Map<string, number>();
  readonly #limitsEveryUser: boolean;
  readonly #limitedUsers: Set<string | undefined>;

  /** `limits` are all that may apply to the caller. */
  constructor(limits: Limit[]) {
    this.#limitedUsers = new Set(limits.filter(({ scope }) => scope === 'user').map(({ subject }) => subject));
    this.#limitsEveryUser = this.#limitedUsers.has(undefined);
  }

  /** Throws `CallError` if the line would need one hold too many. */
  add(line: SizedLine, size: LineSize): Pick<PlannedLine, 'hold' | 'indexInHold'> {
    const { labels, target, demand } = line;
    const user = this.#limitsEveryUser || this.#limitedUsers.has(labels.user) ? labels.user : undefined;
    const kind = JSON.stringify([labels.model, target.id, user, demand.inputRate, demand.outputRate]);
    let hold = this.#open.get(kind) ?? -1;
    if (!this.#hasRoom(this.groups[hold], size.held)) {
      hold = this.#addGroup(line);
      this.#open.set(kind, hold);
    }
    const group = this.groups[hold] as HoldGroup;
    if (group.labels.user !== labels.user) group.labels.user = user;
    group.sum.add(size);
    return { hold, indexInHold: group.sum.lines - 1 };
  }

  #hasRoom(group: HoldGroup | undefined, { inputTokens, outputTokens }: LineDemand): boolean {
    if (group === undefined) return false;
    return group.sum.inputTokens + inputTokens <= MAX_TOKENS && group.sum.outputTokens + outputTokens <= MAX_TOKENS;
  }

  #addGroup({ labels, target, demand }: SizedLine): number {
    if (this.groups.length === MAX_JOB_HOLDS) {
      const cause = 'Each alias needs one, for each user that a limit applies to';
      throw invalid(`The batch needs more than ${MAX_JOB_HOLDS} holds. ${cause}. Split the batch.`);
    }
    return this.groups.push({ labels: { ...labels, serviceTierAsked: undefined }, target, sum: new Sum(demand) }) - 1;
  }
}
