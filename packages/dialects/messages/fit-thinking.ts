/** Fits the `thinking` and the effort of a request that passes through. It changes only what the model would refuse. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { fitBudget, fitEffort, nearestEffort, thinkingBudget } from '../neutral/reasoning.ts';
import type { Adjust } from '../provider.ts';
import { MIN_THINKING_TOKENS, offSwitch, stopsForForcedTool, THINKING_OFF } from './thinking.ts';

/** A request that passes through, and the model that it is being fitted to. */
export interface FitContext {
  fields: JsonNode;
  splice: Splice;
  /** Empty for a model that is not Claude. */
  profile: ModelProfile;
  outputLimit: number;
  adjust: Adjust;
  /** Whether another provider began the tool loop under way, so that Claude has no thinking to continue from. */
  inForeignTurn(): boolean;
}

export function forcesTool(fields: JsonNode): boolean {
  return ['any', 'tool'].includes(fields.get('tool_choice').get('type').asString() ?? '');
}

/** The models that think by default stop only at `high` or below. */
function effortWithoutThinking({ thinksByDefault }: ModelProfile, effort: string | undefined): string | undefined {
  return thinksByDefault && (effort === 'xhigh' || effort === 'max') ? 'high' : effort;
}

/** Takes one of the edits of `context_management`. */
export function clearsThinking(edit: JsonNode): boolean {
  return edit.get('type').asString()?.startsWith('clear_thinking') === true;
}

function turnOff({ fields, splice, adjust }: FitContext): void {
  adjust('thinking');
  splice.set(fields, 'thinking', '{"type":"disabled"}');
  // This edit is refused unless thinking is on.
  splice.removeItems(fields.get('context_management').get('edits'), clearsThinking);
}

/** Only a budget that the gateway's own lower limit has squeezed is changed. */
function keepBudget(context: FitContext, budgetTokens: number): void {
  const { fields, splice, outputLimit, adjust } = context;
  const squeezed = outputLimit !== fields.get('max_tokens').value && budgetTokens >= outputLimit;
  const fitted = squeezed
    ? thinkingBudget({ enabled: true, budgetTokens }, outputLimit, MIN_THINKING_TOKENS)
    : budgetTokens;
  if (context.inForeignTurn() || fitted === undefined) turnOff(context);
  else if (squeezed) {
    adjust('thinking.budget_tokens');
    splice.replace(fields.get('thinking').get('budget_tokens'), String(fitted));
  }
}

/** Claude refuses a budget beside a forced tool or a prefill. */
function adaptiveToBudget(context: FitContext, effort: string | undefined): void {
  const { fields, splice, profile, outputLimit, adjust } = context;
  const isPrefilled = fields.get('messages').asArray().at(-1)?.get('role').value === 'assistant';
  const range = forcesTool(fields) || isPrefilled || context.inForeignTurn() ? undefined : profile.thinkingBudget;
  const budget = range && fitBudget({ enabled: true, effort }, range, outputLimit, adjust);
  if (budget === undefined) turnOff(context);
  else {
    adjust('thinking');
    splice.replace(fields.get('thinking').get('type'), '"enabled"');
    splice.set(fields.get('thinking'), 'budget_tokens', String(budget));
  }
}

/** Gives the effort that goes with the switch. */
function fitSwitch({ fields, splice, profile, adjust }: FitContext, effort: string | undefined): string | undefined {
  const off = offSwitch(profile);
  if (off?.type !== fields.get('thinking').get('type').value) {
    adjust('thinking');
    splice.replace(fields.get('thinking'), JSON.stringify(off ?? { type: 'adaptive' }));
  }
  return off ? effortWithoutThinking(profile, effort) : nearestEffort('minimal', profile.efforts);
}

/** Gives the effort that goes with the `thinking` that is sent. */
function fitMode(context: FitContext, effort: string | undefined): string | undefined {
  const { fields, splice, profile, adjust } = context;
  const thinking = fields.get('thinking');
  const type = thinking.get('type').asString() ?? '';
  const budgetTokens = thinking.get('budget_tokens').asNumber();
  if (profile.thinking !== undefined && THINKING_OFF.includes(type)) return fitSwitch(context, effort);
  const thinks = type !== '' || profile.thinksByDefault;
  if (thinks && (profile.thinking === 'none' || (forcesTool(fields) && stopsForForcedTool(profile)))) {
    turnOff(context);
    return effortWithoutThinking(profile, effort);
  }
  if (profile.thinking === 'budget' && type === 'adaptive') adaptiveToBudget(context, effort);
  else if (budgetTokens !== undefined && type !== '' && profile.thinking === 'effort' && !profile.thinkingBudget) {
    adjust('thinking.budget_tokens');
    splice.replace(thinking.get('type'), '"adaptive"');
    splice.removeMembers(thinking, (name) => name === 'budget_tokens');
    return effort ?? fitEffort({ enabled: true, budgetTokens }, profile.efforts, adjust);
  } else if (budgetTokens !== undefined) keepBudget(context, budgetTokens);
  return effort;
}

/** Gives the value for `output_config.effort`. */
export function fitThinking(context: FitContext): string | undefined {
  const { fields, profile, adjust } = context;
  const asked = fields.get('output_config').get('effort').asString();
  const effort = fitMode(context, asked);
  if (profile.thinking === undefined) return effort;
  // An effort that the gateway does not know is the vendor's to judge.
  const fitted = profile.efforts && (fitEffort({ enabled: true, effort }, profile.efforts, () => {}) ?? effort);
  if (asked !== undefined && fitted !== asked) adjust('output_config.effort');
  return fitted;
}
