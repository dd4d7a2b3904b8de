import { embed, type RawJson, unlessEmpty } from '../../base/json/write.ts';
import { hasCacheMarker } from '../../dialects/neutral/cache-markers.ts';
import {
  fitForcedTool,
  fitPrefill,
  fitSampling,
  refuses,
  withFormatInWords,
} from '../../dialects/neutral/fit-request.ts';
import type { NeutralRequest, Tool, ToolChoice } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { UnsupportedError, type WireTarget } from '../../dialects/wire.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import type { WrittenRequest } from '../written-request.ts';
import { thinkingConfig } from './thinking.ts';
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

function writePrompt(request: NeutralRequest, target: WireTarget, adjust: Adjust): object {
  if (request.stop.length > MAX_STOP_SEQUENCES) {
    throw new UnsupportedError(`Gemini takes at most ${MAX_STOP_SEQUENCES} stop sequences`);
  }
  // Gemini caches repeated prefixes by itself.
  if (hasCacheMarker(request)) adjust('cache_control');
  const system = unlessEmpty(contentParts(request.system, target));
  return {
    systemInstruction: system && { parts: system },
    contents: writeContents(request.messages, target),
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

function penalties(
  { presencePenalty, frequencyPenalty }: NeutralRequest,
  profile: ModelProfile,
  adjust: Adjust,
): object {
  if (!refuses(profile, 'penalties')) return { presencePenalty, frequencyPenalty };
  if (presencePenalty) adjust('presence_penalty');
  if (frequencyPenalty) adjust('frequency_penalty');
  return {};
}

function generationConfig(request: NeutralRequest, profile: ModelProfile, outputLimit: number, adjust: Adjust): object {
  const { format } = request;
  const { temperature, top_p, top_k } = fitSampling(request, profile, adjust);
  return {
    maxOutputTokens: outputLimit,
    temperature,
    topP: top_p,
    topK: top_k,
    ...penalties(request, profile, adjust),
    seed: seedOf(request.seed, adjust),
    stopSequences: unlessEmpty(request.stop),
    responseMimeType: format && 'application/json',
    responseJsonSchema: format?.type === 'schema' ? embed(format.schema) : undefined,
    thinkingConfig: thinkingConfig(request, profile, outputLimit, adjust),
  };
}

export function writeGeminiRequest(asked: NeutralRequest, target: WireTarget, adjust: Adjust): WrittenRequest {
  const { profile } = target;
  const takesFormat =
    profile.enforcesSchemas !== false && !(asked.tools.length > 0 && refuses(profile, 'schemaWithTools'));
  const formatted = takesFormat ? asked : withFormatInWords(asked, adjust);
  const request = fitPrefill(fitForcedTool(formatted, profile, adjust), refuses(profile, 'prefill'), adjust);
  return {
    prompt: writePrompt(request, target, adjust),
    settings: (outputLimit) => ({ generationConfig: generationConfig(request, profile, outputLimit, adjust) }),
  };
}
