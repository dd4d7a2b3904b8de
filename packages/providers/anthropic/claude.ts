/** What Claude accepts, wherever it runs. */
import { unlessEmpty } from '../../base/json/write.ts';
import { SchemaFitter, withObjectRoot } from '../../dialects/messages/schema.ts';
import {
  ANTHROPIC,
  MIN_THINKING_TOKENS,
  offSwitch,
  stopsForForcedTool,
  type Thinking,
} from '../../dialects/messages/thinking.ts';
import {
  fitForcedTool,
  fitOutputSchema,
  fitPrefill,
  fitSampling,
  forcesTool,
  hasPrefill,
  refuses,
  type Sampling,
} from '../../dialects/neutral/fit-request.ts';
import { fitBudget, fitEffort, nearestEffort } from '../../dialects/neutral/reasoning.ts';
import type { NeutralRequest, Reasoning, Tool } from '../../dialects/neutral/request.ts';
import { withCallsLast } from '../../dialects/neutral/tool-turns.ts';
import type { Adjust } from '../../dialects/provider.ts';
import type { Effort } from '../../profiles/fields/generation.ts';
import type { ModelProfile } from '../../profiles/schema.ts';

export interface ClaudeReasoning {
  /** The value of `output_config.effort`. */
  effort?: Effort;
  /** The `thinking` field. */
  thinking(outputLimit: number): Thinking | undefined;
}

function fitTool(tool: Tool, fitter: SchemaFitter, adjust: Adjust): Tool {
  const rooted = withObjectRoot(tool.parameters);
  const enforced = tool.strict ? fitter.fit(rooted, 'tool') : undefined;
  if (tool.strict && enforced === undefined) adjust('strict');
  const parameters = enforced ?? rooted;
  if (parameters !== tool.parameters) adjust('tools.schema');
  return { ...tool, parameters, strict: enforced !== undefined || undefined };
}

/** Claude refuses a prefill that ends in white space. */
function trimPrefill(request: NeutralRequest, adjust: Adjust): NeutralRequest {
  const last = request.messages.at(-1);
  const part = last?.parts.at(-1);
  if (last?.role !== 'assistant' || part?.type !== 'text') return request;
  const text = part.text.trimEnd();
  if (text === part.text || text === '') return request;
  adjust('prefill');
  return {
    ...request,
    messages: request.messages.with(-1, { ...last, parts: last.parts.with(-1, { ...part, text }) }),
  };
}

/** Rewrites the schemas, the turns, the forced tool and the prefill that the model would refuse. */
export function fitClaudeRequest(asked: NeutralRequest, profile: ModelProfile, adjust: Adjust): NeutralRequest {
  const fitter = new SchemaFitter(profile);
  const formatted = fitOutputSchema(asked, fitter, adjust);
  const tools = asked.tools.map((tool) => fitTool(tool, fitter, adjust));
  // Claude takes calls that are followed by text for unanswered.
  const messages = asked.messages.map(withCallsLast);
  const request = fitForcedTool({ ...formatted, tools, messages }, profile, adjust);
  // No model takes a prefill together with an output schema.
  return trimPrefill(fitPrefill(request, refuses(profile, 'prefill') || request.format !== undefined, adjust), adjust);
}

/** With a budget, Claude refuses a prefill, a forced tool, and a tool loop that lost its signed thinking. */
function allowsBudget(request: NeutralRequest): boolean {
  if (forcesTool(request) || hasPrefill(request)) return false;
  const { messages } = request;
  const question = messages.findLastIndex(({ role, parts }) => role === 'user' && parts[0]?.type !== 'toolResult');
  const opening = messages[question + 1]?.parts[0];
  return opening === undefined || (opening.type === 'reasoning' && opening.signature?.issuer === ANTHROPIC);
}

function withoutThinking(profile: ModelProfile, adjust: Adjust): ClaudeReasoning {
  if (profile.thinksByDefault === false) return { thinking: () => undefined };
  const off = offSwitch(profile);
  if (off) return { thinking: () => off };
  adjust('thinking');
  return { effort: nearestEffort('minimal', profile.efforts), thinking: () => undefined };
}

function displayOf({ showsReasoning }: NeutralRequest): Thinking['display'] {
  if (showsReasoning === undefined) return undefined;
  return showsReasoning ? 'summarized' : 'omitted';
}

function byBudget(
  request: NeutralRequest,
  reasoning: Reasoning,
  profile: ModelProfile,
  adjust: Adjust,
): ClaudeReasoning {
  const range = profile.thinkingBudget ?? { minTokens: MIN_THINKING_TOKENS };
  const isAllowed = profile.thinking !== 'none' && allowsBudget(request);
  return {
    thinking(outputLimit) {
      const budget = isAllowed ? fitBudget(reasoning, range, outputLimit, adjust) : undefined;
      if (budget !== undefined) return { type: 'enabled', budget_tokens: budget, display: displayOf(request) };
      adjust('thinking');
      return undefined;
    },
  };
}

export function claudeReasoning(request: NeutralRequest, profile: ModelProfile, adjust: Adjust): ClaudeReasoning {
  const { reasoning } = request;
  if (reasoning?.enabled === false) return withoutThinking(profile, adjust);
  if (reasoning === undefined && !profile.thinksByDefault) return { thinking: () => undefined };
  const takesGivenBudget = reasoning?.budgetTokens !== undefined && profile.thinkingBudget !== undefined;
  if (reasoning && (profile.thinking !== 'effort' || takesGivenBudget))
    return byBudget(request, reasoning, profile, adjust);
  if (forcesTool(request) && stopsForForcedTool(profile)) {
    adjust('thinking');
    return withoutThinking(profile, adjust);
  }
  const display = displayOf(request);
  return {
    effort: reasoning && fitEffort(reasoning, profile.efforts, adjust),
    thinking: () => (reasoning || display ? { type: 'adaptive', display } : undefined),
  };
}

/** Claude takes a temperature up to 1, or `top_p`, but not both, and none while it thinks. */
export function claudeSampling(
  request: NeutralRequest,
  profile: ModelProfile,
  thinking: Thinking | undefined,
  adjust: Adjust,
): Sampling {
  return fitSampling(request, profile, adjust, ({ temperature, top_p, top_k }) => {
    if (thinking !== undefined && thinking.type !== 'disabled') return {};
    return {
      temperature: temperature && Math.min(temperature, 1),
      top_p: temperature === undefined ? top_p : undefined,
      top_k,
    };
  });
}

/** Anthropic and Bedrock refuse a stop sequence that is only white space. */
export function stopSequences({ stop }: NeutralRequest, adjust: Adjust): string[] | undefined {
  const filled = stop.filter((sequence) => sequence.trim() !== '');
  if (filled.length < stop.length) adjust('stop');
  return unlessEmpty(filled);
}
