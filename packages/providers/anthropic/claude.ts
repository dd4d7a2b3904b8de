import { ANTHROPIC, MIN_THINKING_TOKENS } from '../../dialects/messages/thinking.ts';
import { reasoningEffort, thinkingBudget } from '../../dialects/neutral/reasoning.ts';
import type { NeutralRequest, TextPart } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';

/* What Claude accepts, wherever it runs. */

type Sampling = Partial<Record<'temperature' | 'top_p' | 'top_k', number>>;

/** These think adaptively, and refuse budgets and sampling settings. */
const ADAPTIVE_MODEL = /claude-(?:opus-4-[7-9]|[a-z]+-[5-9])(?!\d)/;
const MODEL_WITHOUT_THINKING = /claude-3-(?!7)/;
const JSON_INSTRUCTION: TextPart = { type: 'text', text: 'Answer with one JSON object and nothing else.' };

/** With thinking on, Anthropic refuses a prefill, a forced tool, and a tool loop that lost its signed thinking. */
function allowsThinking({ messages, toolChoice }: NeutralRequest): boolean {
  if (toolChoice === 'required' || typeof toolChoice === 'object' || messages.at(-1)?.role === 'assistant')
    return false;
  const question = messages.findLastIndex(({ role, parts }) => role === 'user' && parts[0]?.type !== 'toolResult');
  const opening = messages[question + 1]?.parts[0];
  return opening === undefined || (opening.type === 'reasoning' && opening.signature?.issuer === ANTHROPIC);
}

/** The `thinking` field. */
export function claudeThinking(
  request: NeutralRequest,
  model: string,
  outputLimit: number,
  adjust: Adjust,
): object | undefined {
  const { reasoning } = request;
  if (!reasoning?.enabled) return undefined;
  if (allowsThinking(request) && !MODEL_WITHOUT_THINKING.test(model)) {
    if (ADAPTIVE_MODEL.test(model)) return { type: 'adaptive' };
    const budget = thinkingBudget(reasoning, outputLimit, MIN_THINKING_TOKENS);
    if (budget !== undefined) return { type: 'enabled', budget_tokens: budget };
  }
  adjust('thinking');
  return undefined;
}

/** The sampling settings that the model takes. */
export function claudeSampling(
  { temperature, topP, topK }: NeutralRequest,
  model: string,
  thinks: boolean,
  adjust: Adjust,
): Sampling {
  const fixed = thinks || ADAPTIVE_MODEL.test(model);
  const asked = { temperature, top_p: topP, top_k: topK };
  // Claude takes a temperature up to 1, or `top_p`, but not both.
  const sent: Sampling = fixed
    ? {}
    : {
        temperature: temperature && Math.min(temperature, 1),
        top_p: temperature === undefined ? topP : undefined,
        top_k: topK,
      };
  for (const name of ['temperature', 'top_p', 'top_k'] as const) if (asked[name] !== sent[name]) adjust(name);
  return sent;
}

/** The value of `output_config.effort`. */
export function claudeEffort({ reasoning }: NeutralRequest, model: string): string | undefined {
  return reasoning?.enabled && ADAPTIVE_MODEL.test(model) ? reasoningEffort(reasoning) : undefined;
}

/** Claude has no JSON mode without a schema, so it is asked in words. */
export function claudeSystem({ system, format }: NeutralRequest, adjust: Adjust): TextPart[] {
  if (format?.type !== 'json') return system;
  adjust('response_format');
  return [...system, JSON_INSTRUCTION];
}
