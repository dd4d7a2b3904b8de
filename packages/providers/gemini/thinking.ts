import { fitBudget, fitEffort, nearestEffort } from '../../dialects/neutral/reasoning.ts';
import type { NeutralRequest, Reasoning } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import type { ModelProfile } from '../../profiles/schema.ts';

/** Every model that takes a budget accepts this range. */
const COMMON_BUDGETS = { minTokens: 512, maxTokens: 24_576 };

/** A model that cannot stop thinking is asked for its least. */
function leastThinking(profile: ModelProfile, adjust: Adjust): object {
  if (profile.canStopThinking) return { thinkingBudget: 0 };
  adjust('thinking');
  if (profile.thinking === 'budget') return { thinkingBudget: (profile.thinkingBudget ?? COMMON_BUDGETS).minTokens };
  return { thinkingLevel: nearestEffort('minimal', profile.efforts).toUpperCase() };
}

/** Undefined if the output limit has no room for the smallest budget. */
function amountOf(
  reasoning: Reasoning,
  profile: ModelProfile,
  outputLimit: number,
  adjust: Adjust,
): object | undefined {
  const takesGivenBudget = reasoning.budgetTokens !== undefined && profile.thinkingBudget !== undefined;
  if (profile.thinking !== 'budget' && !takesGivenBudget) {
    return { thinkingLevel: fitEffort(reasoning, profile.efforts, adjust)?.toUpperCase() };
  }
  const thinkingBudget = fitBudget(reasoning, profile.thinkingBudget ?? COMMON_BUDGETS, outputLimit, adjust);
  return thinkingBudget === undefined ? undefined : { thinkingBudget };
}

export function thinkingConfig(
  { reasoning, showsReasoning }: Pick<NeutralRequest, 'reasoning' | 'showsReasoning'>,
  profile: ModelProfile,
  outputLimit: number,
  adjust: Adjust,
): object | undefined {
  if (profile.thinking === 'none') {
    if (reasoning?.enabled) adjust('thinking');
    return undefined;
  }
  if (reasoning === undefined) return showsReasoning && profile.thinksByDefault ? { includeThoughts: true } : undefined;
  if (!reasoning.enabled) return leastThinking(profile, adjust);
  const amount = amountOf(reasoning, profile, outputLimit, adjust);
  if (amount) return { includeThoughts: showsReasoning ?? true, ...amount };
  adjust('thinking');
  return leastThinking(profile, adjust);
}
