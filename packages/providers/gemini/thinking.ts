import { reasoningEffort, thinkingBudget } from '../../dialects/neutral/reasoning.ts';
import type { Reasoning } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';

const NEVER_THINKS = /^(?:gemini-(?:1|2\.0)|gemma)/;
const BUDGET_ONLY = /^gemini-2/;
/** The range that every thinking model accepts. */
const MIN_BUDGET_TOKENS = 512;
const MAX_BUDGET_TOKENS = 24_576;
const MIN_PRO_BUDGET_TOKENS = 128;

/** Gemini 3 and later refuse a tool call that comes back without its signature. */
export function needsSignatures(model: string): boolean {
  return !NEVER_THINKS.test(model) && !BUDGET_ONLY.test(model);
}

/** Only 2.5 Flash can stop thinking. The others think as little as they can. */
function leastThinking(model: string, adjust: Adjust): object {
  const isFlash = model.includes('flash');
  if (isFlash && BUDGET_ONLY.test(model)) return { thinkingBudget: 0 };
  adjust('thinking');
  return BUDGET_ONLY.test(model)
    ? { thinkingBudget: MIN_PRO_BUDGET_TOKENS }
    : { thinkingLevel: isFlash ? 'MINIMAL' : 'LOW' };
}

function thinkingLevel(reasoning: Reasoning, model: string): string {
  if (reasoning.effort === 'minimal' && model.includes('flash')) return 'MINIMAL';
  const effort = reasoningEffort(reasoning);
  return effort === 'medium' && model.startsWith('gemini-3-pro') ? 'HIGH' : effort.toUpperCase();
}

export function thinkingConfig(
  reasoning: Reasoning,
  model: string,
  outputLimit: number,
  adjust: Adjust,
): object | undefined {
  if (NEVER_THINKS.test(model)) {
    if (reasoning.enabled) adjust('thinking');
    return undefined;
  }
  if (!reasoning.enabled) return leastThinking(model, adjust);
  if (reasoning.budgetTokens === undefined && !BUDGET_ONLY.test(model)) {
    return { includeThoughts: true, thinkingLevel: thinkingLevel(reasoning, model) };
  }
  const budget = thinkingBudget(reasoning, outputLimit, MIN_BUDGET_TOKENS);
  if (budget !== undefined) return { includeThoughts: true, thinkingBudget: Math.min(budget, MAX_BUDGET_TOKENS) };
  adjust('thinking');
  return leastThinking(model, adjust);
}
