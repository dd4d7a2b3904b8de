/** Fits a caller's wish for reasoning to what a model takes, and names every change. */
import { EFFORTS, type Effort } from '../../profiles/fields/generation.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import type { Adjust } from '../provider.ts';
import type { Reasoning } from './request.ts';

/** What to ask of a model that takes efforts. Whatever is absent is not sent. */
export interface FittedReasoning {
  /** False asks for the vendor's own switch, such as the effort `none`. */
  thinks?: boolean;
  effort?: Effort;
}

const EFFORT_BUDGETS: Record<Effort, number> = {
  minimal: 1_024,
  low: 2_048,
  medium: 8_192,
  high: 16_384,
  xhigh: 32_768,
  max: 65_536,
};
/** Every provider with efforts knows these. */
const COMMON_EFFORTS: Effort[] = ['low', 'medium', 'high'];
const MAX_LOW_BUDGET_TOKENS = 4_096;
/** The share of the output limit that a lowered budget takes, leaving the rest for the answer. */
const THINKING_SHARE = 0.8;

function knownEffort({ effort }: Reasoning): Effort | undefined {
  return EFFORTS.find((known) => known === effort);
}

function effortOfBudget(budgetTokens: number | undefined): Effort | undefined {
  if (budgetTokens === undefined) return undefined;
  if (budgetTokens <= MAX_LOW_BUDGET_TOKENS) return 'low';
  return budgetTokens < EFFORT_BUDGETS.high ? 'medium' : 'high';
}

/** Of two that are equally near, it gives the higher. */
export function nearestEffort(wanted: Effort, efforts: readonly Effort[] = COMMON_EFFORTS): Effort {
  const distance = (effort: Effort): number => Math.abs(EFFORTS.indexOf(effort) - EFFORTS.indexOf(wanted));
  return EFFORTS.filter((effort) => efforts.includes(effort)).reduce((nearest, effort) =>
    distance(effort) <= distance(nearest) ? effort : nearest,
  );
}

/** The nearest of a model's efforts to the caller's effort or budget. Undefined if the caller gave neither. */
export function fitEffort(reasoning: Reasoning, efforts: Effort[] | undefined, adjust: Adjust): Effort | undefined {
  const wanted = knownEffort(reasoning) ?? effortOfBudget(reasoning.budgetTokens);
  const effort = wanted && nearestEffort(wanted, efforts);
  if (reasoning.budgetTokens !== undefined) adjust('thinking.budget_tokens');
  if (reasoning.effort !== undefined && reasoning.effort !== effort) adjust('reasoning_effort');
  return effort;
}

/** A model that cannot stop thinking is asked for its least. */
export function fitReasoning(reasoning: Reasoning | undefined, profile: ModelProfile, adjust: Adjust): FittedReasoning {
  if (reasoning === undefined) return {};
  if (profile.thinking === 'none') {
    if (reasoning.enabled) adjust('thinking');
    return {};
  }
  if (!reasoning.enabled) {
    if (profile.canStopThinking !== false) return { thinks: false };
    adjust('thinking');
    return { thinks: true, effort: nearestEffort('minimal', profile.efforts) };
  }
  const effort = fitEffort(reasoning, profile.efforts, adjust);
  // For most models that do not think by default, an effort is the switch.
  return {
    thinks: true,
    effort: profile.thinksByDefault ? effort : (effort ?? nearestEffort('medium', profile.efforts)),
  };
}

function wantedBudget(reasoning: Reasoning): number {
  return reasoning.budgetTokens ?? EFFORT_BUDGETS[knownEffort(reasoning) ?? 'medium'];
}

/** A thinking budget below the output limit, or undefined if not even the provider's minimum fits. */
export function thinkingBudget(reasoning: Reasoning, outputLimit: number, minimumTokens: number): number | undefined {
  if (outputLimit <= minimumTokens) return undefined;
  const { budgetTokens } = reasoning;
  if (budgetTokens !== undefined && budgetTokens < outputLimit) return Math.max(budgetTokens, minimumTokens);
  return Math.max(minimumTokens, Math.min(wantedBudget(reasoning), Math.floor(outputLimit * THINKING_SHARE)));
}

/** The same within a model's range. An effort stands for a budget, and is named if it does not get it. */
export function fitBudget(
  reasoning: Reasoning,
  { minTokens, maxTokens = Infinity }: NonNullable<ModelProfile['thinkingBudget']>,
  outputLimit: number,
  adjust: Adjust,
): number | undefined {
  const fitting = thinkingBudget(reasoning, outputLimit, minTokens);
  if (fitting === undefined) return undefined;
  const budget = Math.min(fitting, maxTokens);
  const { budgetTokens, effort } = reasoning;
  if (budgetTokens !== undefined && budget !== budgetTokens) adjust('thinking.budget_tokens');
  const isEffortMet = budgetTokens === undefined && knownEffort(reasoning) && budget === wantedBudget(reasoning);
  if (effort !== undefined && !isEffortMet) adjust('reasoning_effort');
  return budget;
}
