import { embed, unlessEmpty } from '../../base/json/write.ts';
import { mapKey } from '../../base/map-key.ts';
import type { CacheMarker, NeutralRequest, OutputFormat, Tool, ToolChoice } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { UnsupportedError, type WireTarget } from '../../dialects/wire.ts';
import { claudeSystem } from '../anthropic/claude.ts';
import type { WrittenRequest } from '../written-request.ts';
import { type Family, familyOf, issuerOf } from './families.ts';
import { type MessageOptions, MessageWriter, textBlocks } from './write-messages.ts';
import { writeSettings } from './write-settings.ts';

type CachePoint = MessageOptions['cachePoint'];

/** A model that cannot cache refuses a cache point, and only Claude keeps one for an hour. */
function cachePoints(family: Family, adjust: Adjust): CachePoint {
  return (marker: CacheMarker | undefined) => {
    if (marker === undefined) return [];
    if (family === 'claude') return [{ cachePoint: { type: 'default', ttl: marker === '1h' ? marker : undefined } }];
    if (family !== 'nova' || marker === '1h') adjust('cache_control');
    return family === 'nova' ? [{ cachePoint: { type: 'default' } }] : [];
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

function toolConfig(request: NeutralRequest, family: Family, adjust: Adjust): object | undefined {
  const tools = unlessEmpty(request.tools) ?? toolsOfHistory(request);
  if (request.toolChoice === 'none' || tools.length === 0) return undefined;
  if (request.tools.length === 0) adjust('tools');
  if (request.parallelToolCalls === false) adjust('parallel_tool_calls');
  // Nova cannot cache tools, and refuses `strict`.
  const isNova = family === 'nova';
  if (isNova && tools.some(({ strict }) => strict)) adjust('strict');
  const cachePoint = cachePoints(isNova ? 'other' : family, adjust);
  return {
    tools: tools.flatMap(({ name, description, parameters, strict, cache }) => [
      {
        toolSpec: {
          name,
          description: description || undefined,
          inputSchema: { json: embed(parameters) },
          strict: (strict && !isNova) || undefined,
        },
      },
      ...cachePoint(cache),
    ]),
    toolChoice: writeChoice(request.toolChoice),
  };
}

/** No model on Bedrock has a JSON mode without a schema, so all are asked as Claude is. */
function writeSystem(request: NeutralRequest, cachePoint: CachePoint, adjust: Adjust): object[] {
  return claudeSystem(request, adjust).flatMap(({ text, cache }) =>
    textBlocks(text).flatMap((block) => [block, ...cachePoint(cache)]),
  );
}

/** What the model reads, which is also what the count endpoint takes. */
export function writePrompt(request: NeutralRequest, family: Family, adjust: Adjust): object {
  if (request.frequencyPenalty || request.presencePenalty) {
    throw new UnsupportedError('Bedrock has no `frequency_penalty` or `presence_penalty`');
  }
  const cachePoint = cachePoints(family, adjust);
  const writer = new MessageWriter({
    issuer: issuerOf(family),
    cachePoint,
    toolsAsText: request.toolChoice === 'none',
  });
  return {
    system: unlessEmpty(writeSystem(request, cachePoint, adjust)),
    messages: writer.write(request.messages),
    toolConfig: toolConfig(request, family, adjust),
  };
}

/** The schema goes as a string. */
export function outputConfig(format: OutputFormat | undefined): object | undefined {
  if (format?.type !== 'schema') return undefined;
  const jsonSchema = { schema: format.schema, name: format.name ?? 'response', description: format.description };
  return { textFormat: { type: 'json_schema', structure: { jsonSchema } } };
}

export function writeConverseRequest(request: NeutralRequest, { target }: WireTarget, adjust: Adjust): WrittenRequest {
  return {
    prompt: writePrompt(request, familyOf(target.model), adjust),
    settings: (outputLimit) => ({
      ...writeSettings(request, target, outputLimit, adjust),
      outputConfig: outputConfig(request.format),
    }),
  };
}
