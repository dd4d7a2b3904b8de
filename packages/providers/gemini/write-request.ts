import { embed, type RawJson, unlessEmpty } from '../../base/json/write.ts';
import type { NeutralRequest, Tool, ToolChoice } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { UnsupportedError, type WireTarget } from '../../dialects/wire.ts';
import type { WrittenRequest } from '../written-request.ts';
import { needsSignatures, thinkingConfig } from './thinking.ts';
import { contentParts, writeContents } from './write-contents.ts';

const MAX_STOP_SEQUENCES = 5;
const MODES = { auto: 'AUTO', none: 'NONE', required: 'ANY' };

/** `parameters` takes only a subset of JSON Schema, so the schema goes whole in the field that takes it all. */
function declaration({ name, description, parameters }: Tool): object {
  return { name, description, parametersJsonSchema: embed(parameters) };
}

function callingConfig(choice: ToolChoice): object {
  return typeof choice === 'string' ? { mode: MODES[choice] } : { mode: 'ANY', allowedFunctionNames: [choice.name] };
}

function toolFields({ tools, toolChoice, parallelToolCalls }: NeutralRequest, adjust: Adjust): object {
  if (tools.length === 0) return {};
  if (parallelToolCalls === false) adjust('parallel_tool_calls');
  if (tools.some((tool) => tool.strict)) adjust('strict');
  return {
    tools: [{ functionDeclarations: tools.map(declaration) }],
    toolConfig: toolChoice && { functionCallingConfig: callingConfig(toolChoice) },
  };
}

function hasCacheMarker({ system, tools, messages }: NeutralRequest): boolean {
  const lists: object[][] = [system, tools, ...messages.map(({ parts }) => parts)];
  return lists.some((list) => list.some((item) => 'cache' in item && item.cache));
}

/** What the model reads, which is also what `countTokens` takes. */
export function writePrompt(request: NeutralRequest, model: string, adjust: Adjust): object {
  if (request.stop.length > MAX_STOP_SEQUENCES) {
    throw new UnsupportedError(`Gemini takes at most ${MAX_STOP_SEQUENCES} stop sequences`);
  }
  // Gemini caches repeated prefixes by itself.
  if (hasCacheMarker(request)) adjust('cache_control');
  const system = unlessEmpty(contentParts(request.system));
  return {
    systemInstruction: system && { parts: system },
    contents: writeContents(request.messages, needsSignatures(model)),
    ...toolFields(request, adjust),
  };
}

function seedOf(seed: RawJson | undefined, adjust: Adjust): number | undefined {
  if (seed === undefined) return undefined;
  const value = Number(seed);
  const fitsInt32 = (value | 0) === value;
  if (!fitsInt32) adjust('seed');
  return fitsInt32 ? value : undefined;
}

export function generationConfig(request: NeutralRequest, model: string, outputLimit: number, adjust: Adjust): object {
  const { format, reasoning } = request;
  return {
    maxOutputTokens: outputLimit,
    temperature: request.temperature,
    topP: request.topP,
    topK: request.topK,
    presencePenalty: request.presencePenalty,
    frequencyPenalty: request.frequencyPenalty,
    seed: seedOf(request.seed, adjust),
    stopSequences: unlessEmpty(request.stop),
    responseMimeType: format && 'application/json',
    responseJsonSchema: format?.type === 'schema' ? embed(format.schema) : undefined,
    thinkingConfig: reasoning && thinkingConfig(reasoning, model, outputLimit, adjust),
  };
}

export function writeGeminiRequest(request: NeutralRequest, { target }: WireTarget, adjust: Adjust): WrittenRequest {
  const model = target.model.replace(/^.*\//, '');
  return {
    prompt: writePrompt(request, model, adjust),
    settings: (outputLimit) => ({ generationConfig: generationConfig(request, model, outputLimit, adjust) }),
  };
}
