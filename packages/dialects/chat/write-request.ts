import { REQUEST_LIMITS } from '../../base/json/limits.ts';
import { isRecord } from '../../base/json/node.ts';
import { embed, type RawJson, unlessEmpty } from '../../base/json/write.ts';
import { SchemaFitter } from '../messages/schema.ts';
import {
  fitForcedTool,
  fitOutputSchema,
  fitPrefill,
  fitSampling,
  refuses,
  withFormatInWords,
} from '../neutral/fit-request.ts';
import type { NeutralRequest, OutputFormat, Tool } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';
import { opaqueUser } from '../shared/users.ts';
import { UnsupportedError, type WireTarget } from '../wire.ts';
import { type Controls, fitControls, onChat, thinkingFields } from './controls.ts';
import { isCompatibleServer, takesCacheKey } from './targets.ts';
import { cacheControl } from './write-content.ts';
import { writeMessages } from './write-messages.ts';

const MAX_OPENAI_STOP_SEQUENCES = 4;

/** A set of many longer texts would be slow. */
function canBeKey(name: unknown): boolean {
  return typeof name === 'string' && name.length <= REQUEST_LIMITS.keyLength;
}

/** OpenAI enforces a schema only if every object is closed and requires all its properties. */
function isClosed(schema: unknown): boolean {
  if (Array.isArray(schema)) return schema.every(isClosed);
  if (!isRecord(schema)) return true;
  if (schema.type === 'object') {
    const required = new Set(Array.isArray(schema.required) ? schema.required.filter(canBeKey) : []);
    const names = isRecord(schema.properties) ? Object.keys(schema.properties) : [];
    if (schema.additionalProperties !== false || !names.every((name) => required.has(name))) return false;
  }
  return Object.values(schema).every(isClosed);
}

function strictness(wanted: boolean | undefined, schema: RawJson, adjust: Adjust): true | undefined {
  if (!wanted) return undefined;
  if (isClosed(JSON.parse(schema))) return true;
  adjust('strict');
  return undefined;
}

export function writeFunction(
  { name, description, parameters, strict }: Tool,
  adjust: Adjust,
): Record<string, unknown> {
  return { name, description, parameters: embed(parameters), strict: strictness(strict, parameters, adjust) };
}

export function offeredTools({ tools }: NeutralRequest, { onlyTools }: Controls): Tool[] {
  if (onlyTools === undefined) return tools;
  const offered = tools.filter(({ name }) => onlyTools.includes(name));
  if (offered.length < onlyTools.length)
    throw new UnsupportedError('`tool_choice` names a tool that is not in `tools`');
  return offered;
}

function writeTools(request: NeutralRequest, controls: Controls, target: WireTarget, adjust: Adjust): object {
  const tools = offeredTools(request, controls);
  if (tools.length === 0) return {};
  const { toolChoice } = controls;
  return {
    tools: tools.map((tool) => ({
      type: 'function',
      function: writeFunction(tool, adjust),
      cache_control: cacheControl(tool.cache, target),
    })),
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
    // True is the default, and the o-series refuses the field.
    parallel_tool_calls: request.parallelToolCalls === false ? false : undefined,
  };
}

/** Chat nests a schema's details, where Responses spreads them. */
export function writeFormat(format: OutputFormat, adjust: Adjust): { type: string; json_schema?: object } {
  if (format.type === 'json') return { type: 'json_object' };
  const { name = 'answer', description, schema } = format;
  const strict = strictness(format.strict, schema, adjust);
  return { type: 'json_schema', json_schema: { name, description, schema: embed(schema), strict } };
}

/** OpenAI has no `top_k`. */
export function writeSampling(request: NeutralRequest, target: WireTarget, adjust: Adjust): object {
  return fitSampling(request, target.profile, adjust, (taken) =>
    isCompatibleServer(target) ? taken : { ...taken, top_k: undefined },
  );
}

export function writePenalties(request: NeutralRequest, areRefused: boolean, adjust: Adjust): object {
  const penalties = { frequency_penalty: request.frequencyPenalty, presence_penalty: request.presencePenalty };
  if (!areRefused) return penalties;
  for (const [name, value] of Object.entries(penalties)) if (value !== undefined) adjust(name);
  return {};
}

/** The key has the same bound as a user's id. */
export function writeCacheKey({ promptCacheKey }: NeutralRequest, target: WireTarget): string | undefined {
  return promptCacheKey && takesCacheKey(target) ? opaqueUser(promptCacheKey) : undefined;
}

export function fitRefusals(request: NeutralRequest, { profile }: WireTarget, adjust: Adjust): NeutralRequest {
  // A router hands an output schema to Claude as it is.
  const hasClaudeSchema = profile.family === 'claude' && request.format?.type === 'schema';
  const formatted = hasClaudeSchema ? fitOutputSchema(request, new SchemaFitter(profile), adjust) : request;
  return fitPrefill(fitForcedTool(formatted, profile, adjust), refuses(profile, 'prefill'), adjust);
}

/** Fields that some compatible servers refuse. */
function writeOpenAiFields({ user, serviceTier, stop }: NeutralRequest): object {
  if (stop.length > MAX_OPENAI_STOP_SEQUENCES) {
    throw new UnsupportedError(`this provider takes at most ${MAX_OPENAI_STOP_SEQUENCES} stop sequences`);
  }
  return { user: user && opaqueUser(user), service_tier: serviceTier };
}

/** A server with only JSON mode is told the schema in words, and does not enforce it. */
function fitFormat(request: NeutralRequest, { profile }: WireTarget, adjust: Adjust): NeutralRequest {
  if (request.format?.type !== 'schema' || profile.enforcesSchemas !== false) return request;
  return { ...withFormatInWords(request, adjust), format: { type: 'json' } };
}

/** Everything but the output limit, for `writeJson`. */
export function writeChatRequest(given: NeutralRequest, target: WireTarget, adjust: Adjust): object {
  const request = fitFormat(fitRefusals(given, target, adjust), target, adjust);
  if (isCompatibleServer(target) && request.serviceTier) adjust('service_tier');
  const profile = onChat(target.profile);
  const controls = fitControls(request, profile, adjust);
  // OpenAI shows reasoning only on Responses.
  if (request.showsReasoning && !isCompatibleServer(target) && profile.family === 'gpt') adjust('thinking.display');
  return {
    model: target.target.model,
    messages: writeMessages(request, target),
    ...writeTools(request, controls, target, adjust),
    ...writeSampling(request, target, adjust),
    ...writePenalties(request, refuses(profile, 'penalties'), adjust),
    [profile.seedField ?? 'seed']: embed(request.seed),
    ...(isCompatibleServer(target) ? {} : writeOpenAiFields(request)),
    response_format: request.format && writeFormat(request.format, adjust),
    ...thinkingFields(controls.reasoning, profile),
    prompt_cache_key: writeCacheKey(request, target),
    stop: unlessEmpty(request.stop),
    ...(request.stream ? { stream: true, stream_options: { include_usage: true } } : {}),
  };
}
