import { embed, unlessEmpty } from '../../base/json/write.ts';
import { mapKey } from '../../base/map-key.ts';
import { citablesOf } from '../../dialects/neutral/citable.ts';
import { refuses } from '../../dialects/neutral/fit-request.ts';
import type { CacheMarker, NeutralRequest, OutputFormat, Tool, ToolChoice } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { UnsupportedError, type WireTarget } from '../../dialects/wire.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { fitClaudeRequest } from '../anthropic/claude.ts';
import type { WrittenRequest } from '../written-request.ts';
import { familyOf, issuerOf } from './families.ts';
import { type MessageOptions, MessageWriter, textBlocks } from './write-messages.ts';
import { writeSettings } from './write-settings.ts';

type CachePoint = MessageOptions['cachePoint'];

/** A model that cannot cache refuses a cache point, and not every other keeps one for an hour. */
function cachePoints(profile: ModelProfile, adjust: Adjust): CachePoint {
  const lifetimes: CacheMarker[] = profile.cacheLifetimes ?? (familyOf(profile) === 'claude' ? ['5m', '1h'] : []);
  return (marker, followsText) => {
    if (marker === undefined) return [];
    const isTaken = lifetimes.length > 0 && (followsText || profile.cachesBeyondText !== false);
    const isKept = isTaken && lifetimes.includes(marker);
    if (!isKept) adjust('cache_control');
    return isTaken ? [{ cachePoint: { type: 'default', ttl: isKept && marker === '1h' ? marker : undefined } }] : [];
  };
}

/** Converse refuses a history with tool calls unless some tools are declared. */
function toolsOfHistory({ messages }: NeutralRequest): Tool[] {
  const names = messages.flatMap(({ parts }) => parts.flatMap((part) => (part.type === 'toolCall' ? part.name : [])));
  const distinct = new Map(names.map((name) => [mapKey(name), name]));
  return Array.from(distinct.values(), (name) => ({ name, parameters: '{"type":"object","properties":{}}' }));
}

function writeChoice(choice: ToolChoice | undefined): object | undefined {
  if (typeof choice === 'object') return { tool: { name: choice.name } };
  return choice === 'required' ? { any: {} } : undefined;
}

function toolConfig(request: NeutralRequest, cachePoint: CachePoint, adjust: Adjust): object | undefined {
  const tools = unlessEmpty(request.tools) ?? toolsOfHistory(request);
  if (request.toolChoice === 'none' || tools.length === 0) return undefined;
  if (request.tools.length === 0) adjust('tools');
  if (request.parallelToolCalls === false) adjust('parallel_tool_calls');
  return {
    tools: tools.flatMap(({ name, description, parameters, strict, cache }) => [
      {
        toolSpec: {
          name,
          description: description || undefined,
          inputSchema: { json: embed(parameters) },
          strict,
        },
      },
      ...cachePoint(cache, false),
    ]),
    toolChoice: writeChoice(request.toolChoice),
  };
}

function writeSystem({ system }: NeutralRequest, cachePoint: CachePoint): object[] {
  return system.flatMap(({ text, cache }) => textBlocks(text).flatMap((block) => [block, ...cachePoint(cache, true)]));
}

/**
 * Only Claude cites, and not beside an output schema. A citation names its document by position, so leaving out one that
 * is in chunks would misplace the others.
 */
export function citesDocuments(request: NeutralRequest, profile: ModelProfile): boolean {
  return familyOf(profile) === 'claude' && !request.format && !citablesOf(request).some(({ isChunk }) => isChunk);
}

function writePrompt(request: NeutralRequest, profile: ModelProfile, cites: boolean, adjust: Adjust): object {
  const cachePoint = cachePoints(profile, adjust);
  const writer = new MessageWriter({
    issuer: issuerOf(familyOf(profile)),
    cachePoint,
    toolsAsText: request.toolChoice === 'none',
    cites,
  });
  return {
    system: unlessEmpty(writeSystem(request, cachePoint)),
    messages: writer.write(request.messages),
    toolConfig: toolConfig(request, cachePoint, adjust),
  };
}

/** The schema goes as a string. */
function outputConfig(format: OutputFormat | undefined): object | undefined {
  if (format?.type !== 'schema') return undefined;
  const jsonSchema = { schema: format.schema, name: format.name ?? 'response', description: format.description };
  return { textFormat: { type: 'json_schema', structure: { jsonSchema } } };
}

function checkSettings(request: NeutralRequest, profile: ModelProfile): void {
  if (request.frequencyPenalty || request.presencePenalty) {
    throw new UnsupportedError('Bedrock has no `frequency_penalty` or `presence_penalty`');
  }
  if (request.stop.length > 0 && refuses(profile, 'stop'))
    throw new UnsupportedError('this model takes no stop sequences');
}

export function writeConverseRequest(asked: NeutralRequest, target: WireTarget, adjust: Adjust): WrittenRequest {
  checkSettings(asked, target.profile);
  // Bedrock holds all its models to Claude's rules for schemas.
  const request = fitClaudeRequest(asked, target.profile, adjust);
  return {
    prompt: writePrompt(request, target.profile, citesDocuments(asked, target.profile), adjust),
    settings: (outputLimit) => ({
      ...writeSettings(request, target, outputLimit, adjust),
      outputConfig: outputConfig(request.format),
    }),
  };
}
