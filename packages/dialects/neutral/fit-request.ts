/** Rewrites what a model refuses in a neutral request, in ways that any wire format can carry. */

import type { ModelProfile } from '../../profiles/schema.ts';
import type { SchemaFitter } from '../messages/schema.ts';
import type { Adjust } from '../provider.ts';
import type { AssistantPart, NeutralRequest, TextPart, UserPart } from './request.ts';

export const SAMPLING_SETTINGS = ['temperature', 'top_p', 'top_k'] as const;
export type Sampling = Partial<Record<(typeof SAMPLING_SETTINGS)[number], number>>;

export const CONTINUE_INSTRUCTION = 'Continue your last message from exactly where it ends, and repeat none of it.';

export function refuses(profile: ModelProfile, setting: NonNullable<ModelProfile['refuses']>[number]): boolean {
  return profile.refuses?.includes(setting) === true;
}

export function formatInstruction(schema: string | undefined): string {
  if (schema === undefined) return 'Answer with one JSON object and nothing else.';
  return `Answer with JSON and nothing else. It must match this JSON Schema:\n${schema}`;
}

export function toolInstruction(name: string | undefined): string {
  return `You must answer by calling ${name === undefined ? 'one of the tools' : `the tool ${name}`}.`;
}

/** The tags tell the model that the words are not the user's own. */
export function asReminder(instruction: string): string {
  return `<system-reminder>\n${instruction}\n</system-reminder>`;
}

/** The part as it is written where an instruction has no role of its own. */
export function inUserTurn<Part extends UserPart | AssistantPart>(part: Part): Part {
  return part.type === 'text' && part.isInstruction && /\S/.test(part.text)
    ? { ...part, text: asReminder(part.text) }
    : part;
}

/** It goes last, so the tools and the caller's own system text are still read from a cache. */
function withInstruction(request: NeutralRequest, text: string): NeutralRequest {
  return { ...request, system: [...request.system, { type: 'text', text }] };
}

export function withFormatInWords(request: NeutralRequest, adjust: Adjust): NeutralRequest {
  const { format } = request;
  if (format === undefined) return request;
  adjust('response_format');
  const instruction = formatInstruction(format.type === 'schema' ? format.schema : undefined);
  return withInstruction({ ...request, format: undefined }, instruction);
}

/** Claude has no JSON mode without a schema, so that is asked for in words, as is a schema that cannot be enforced. */
export function fitOutputSchema(request: NeutralRequest, fitter: SchemaFitter, adjust: Adjust): NeutralRequest {
  const { format } = request;
  const schema = format?.type === 'schema' ? fitter.fit(format.schema, 'format') : undefined;
  if (format?.type !== 'schema' || schema === undefined) return withFormatInWords(request, adjust);
  if (schema !== format.schema) adjust('response_format.schema');
  return { ...request, format: { ...format, schema } };
}

export function forcesTool({ tools, toolChoice }: NeutralRequest): boolean {
  return tools.length > 0 && (toolChoice === 'required' || typeof toolChoice === 'object');
}

export function fitForcedTool(request: NeutralRequest, profile: ModelProfile, adjust: Adjust): NeutralRequest {
  if (!forcesTool(request) || !refuses(profile, 'forcedTool')) return request;
  adjust('tool_choice');
  const name = typeof request.toolChoice === 'object' ? request.toolChoice.name : undefined;
  return withInstruction({ ...request, toolChoice: 'auto' }, toolInstruction(name));
}

/** A prefill is a last message of the model's own, which it is to continue. Blank text is never sent. */
export function hasPrefill({ messages }: NeutralRequest): boolean {
  const last = messages.at(-1);
  return last?.role === 'assistant' && last.parts.some((part) => part.type !== 'text' || /\S/.test(part.text));
}

export function fitPrefill(request: NeutralRequest, isRefused: boolean, adjust: Adjust): NeutralRequest {
  if (!isRefused || !hasPrefill(request)) return request;
  adjust('prefill');
  const part: TextPart = { type: 'text', text: CONTINUE_INSTRUCTION };
  return { ...request, messages: [...request.messages, { role: 'user', parts: [part] }] };
}

/** `limit` applies the wire format's own rules to the settings that the model takes. */
export function fitSampling(
  { temperature, topP, topK }: NeutralRequest,
  profile: ModelProfile,
  adjust: Adjust,
  limit = (taken: Sampling): Sampling => taken,
): Sampling {
  const asked: Sampling = { temperature, top_p: topP, top_k: topK };
  const taken = SAMPLING_SETTINGS.filter((name) => !refuses(profile, name));
  const sent = limit(Object.fromEntries(taken.map((name) => [name, asked[name]])));
  for (const name of SAMPLING_SETTINGS) if (asked[name] !== sent[name]) adjust(name);
  return sent;
}
