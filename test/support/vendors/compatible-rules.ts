/** How the servers that speak Chat Completions differ. One mock plays them all, and a model's name says which. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Json } from '../json.ts';
import { demand, type Reply } from './vendor.ts';

export const COMPATIBLE_FIELDS = {
  thinking: z.strictObject({ type: z.enum(['enabled', 'disabled']) }).optional(),
  enable_thinking: z.boolean().optional(),
  chat_template_kwargs: z.record(z.string(), z.any()).optional(),
  reasoning: z.strictObject({ effort: z.string().optional(), enabled: z.boolean().optional() }).optional(),
  top_k: z.number().optional(),
  random_seed: z.int().optional(),
};

const MAX_MARKERS = 4;
/** A model that thinks writes nothing else within this limit. */
const THINKING_TOKENS = 64;

export const isOpenRouter = ({ model }: Json) => /^(?:anthropic|google)\//.test(model);
export const isLlamaCpp = ({ model }: Json) => /\.gguf$/.test(model);
export const isGemini = ({ model }: Json) => /^gemini-/.test(model);
const isDeepSeek = ({ model }: Json) => /^deepseek-(?:v4|flash)/.test(model);

const deepSeekThinks = (body: Json) => isDeepSeek(body) && body.thinking?.type !== 'disabled';
const answersOf = ({ messages }: Json): Json[] => messages.filter(({ role }) => role === 'assistant');
const isForced = ({ tool_choice }: Json) => tool_choice === 'required' || typeof tool_choice === 'object';

/** What must come back with each call that the mock has made, by the call's id. */
const owed = new Map<string, unknown>();

export function remember(calls: { id: string }[], state: unknown) {
  for (const { id } of calls) owed.set(id, state);
}

function checkDeepSeek(body: Json) {
  demand(body.reasoning_effort !== 'none', 'Failed to deserialize the JSON body: unknown variant `none`');
  if (!deepSeekThinks(body)) return;
  demand(!isForced(body), 'Thinking mode does not support this tool_choice');
  const isWhole =
    !body.tools || answersOf(body).every(({ reasoning_content }) => typeof reasoning_content === 'string');
  demand(isWhole, 'The `reasoning_content` in the thinking mode must be passed back to the API.');
}

function checkOpenRouter(body: Json) {
  const markers = JSON.stringify(body).split('"cache_control":').length - 1;
  demand(markers <= MAX_MARKERS, `A maximum of ${MAX_MARKERS} blocks with cache_control may be provided.`);
  for (const { tool_calls, reasoning_details } of answersOf(body)) {
    const given = owed.get(tool_calls?.[0].id);
    // Only Gemini is known to insist on them. opencode never sends them.
    if (reasoning_details === undefined && !body.model.startsWith('google/')) continue;
    demand(!given || isDeepStrictEqual(given, reasoning_details), 'The reasoning details were not preserved.');
  }
}

function checkGemini(body: Json) {
  for (const call of answersOf(body).flatMap(({ tool_calls }) => tool_calls?.[0] ?? [])) {
    const signature = call.extra_content?.google.thought_signature;
    demand(signature, 'Function call is missing a thought_signature in functionCall parts.');
    demand([owed.get(call.id), 'skip_thought_signature_validator'].includes(signature), 'Corrupted thought signature.');
  }
}

function checkMistral(body: Json) {
  const extra = answersOf(body).some((answer) => 'reasoning_content' in answer || 'annotations' in answer);
  demand(!extra && !('seed' in body || 'top_k' in body), 'Extra inputs are not permitted', 422);
  for (const { id } of answersOf(body).flatMap(({ tool_calls }) => tool_calls ?? [])) {
    demand(/^[a-zA-Z0-9]{9}$/.test(id), `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`);
  }
  const last = body.messages.at(-1);
  demand(last.role !== 'assistant' || last.prefix, 'Expected last role User or Tool (or Assistant with prefix True)');
}

function checkKimi(body: Json) {
  demand(body.reasoning_effort !== 'none', 'invalid reasoning_effort');
  demand((body.temperature ?? 1) === 1, 'invalid temperature: only 1 is allowed for this model');
  const alwaysThinks = !/^kimi-k2\.[56]/.test(body.model);
  demand(!alwaysThinks || body.thinking?.type !== 'disabled', 'invalid thinking: only type=enabled is allowed');
}

export function checkCompatible(body: Json) {
  const parts: Json[] = body.messages.flatMap(({ content }) => content);
  demand(!parts.some((part) => part?.image_url?.detail === 'original'), "`detail` must be 'auto', 'low' or 'high'");
  if (isDeepSeek(body)) checkDeepSeek(body);
  if (isOpenRouter(body)) checkOpenRouter(body);
  if (isGemini(body)) checkGemini(body);
  if (/^mistral-/.test(body.model)) checkMistral(body);
  if (/^kimi-k/.test(body.model)) checkKimi(body);
  if (/^grok-4\.[3-9]/.test(body.model)) demand(!body.stop, 'Argument not supported on this model: stop');
  if (/^qwen3\.\d/.test(body.model)) {
    demand(
      body.messages.slice(1).every(({ role }) => role !== 'system'),
      'System message must be at the beginning.',
    );
  }
}

/** DeepSeek thinks unless it is told not to. */
export function afterThinking(reply: Reply, body: Json): Reply {
  if (!deepSeekThinks(body) || reply.reasoning) return reply;
  const reasoning = [{ text: 'Let me think.', signature: '' }];
  return body.max_tokens <= THINKING_TOKENS ? { reasoning, truncated: true } : { ...reply, reasoning };
}

export function reasoningDetailsOf({ reasoning = [] }: Reply) {
  return reasoning.map((each, index) => ({
    ...('text' in each ? { type: 'reasoning.text', ...each } : { type: 'reasoning.encrypted', data: each.redacted }),
    format: 'anthropic-claude-v1',
    index,
  }));
}
