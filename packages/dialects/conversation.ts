import { gatewayError } from '../base/errors.ts';
import { isRecord, type JsonNode } from '../base/json/node.ts';
import type { Splice } from '../base/json/splice.ts';
import { type RawJson, writeJson } from '../base/json/write.ts';
import { type MapKey, mapKey } from '../base/map-key.ts';
import { contextOf } from './callers.ts';
import type { ToolDefinition, ToolFields, ToolResult, Turn } from './dialect.ts';
import { chatDialect, DIALECTS } from './registry.ts';
import { blamingCaller, readRequest } from './request/read.ts';
import { type CallerRequest, MAX_BODY_BYTES } from './wire.ts';

/* A conversation grows in the caller's own dialect, as the caller's own loop would grow it. */

/** The request, with some of its fields changed and every other byte kept. */
export function edited(request: CallerRequest, edit: (splice: Splice, fields: JsonNode) => void): CallerRequest {
  const splice = request.body.splice();
  blamingCaller(() => edit(splice, request.body.latin1View));
  const bytes = splice.apply();
  if (bytes.length > MAX_BODY_BYTES)
    throw gatewayError('request_too_large', `The conversation has grown past ${MAX_BODY_BYTES} bytes.`);
  return readRequest(request.dialect, bytes, request.headers, { compacting: request.isCompaction });
}

/** Each call adds to a `conversation` or a thread that the provider keeps, so the gateway may make only one. */
export function growsAtProvider({ providerState }: CallerRequest): boolean {
  return providerState !== undefined && providerState !== 'previous_response_id';
}

function itemsOf(list: JsonNode): RawJson[] {
  return list.asArray().map((item) => item.raw());
}

const LISTED_FUNCTIONS: ToolFields = {
  declared: (tools) =>
    tools
      .asArray()
      .map((tool) => tool.get('function').optional() ?? tool)
      .map((tool) => ({
        name: tool.get('name'),
        schema: tool.get('parameters').optional() ?? tool.get('input_schema'),
      })),
  joined: (tools, added) => [...itemsOf(tools), ...added],
  choiceOf: (fields) => fields.get('tool_choice'),
};

function toolFieldsOf({ dialect }: CallerRequest): ToolFields {
  return DIALECTS[dialect].chat?.toolFields ?? LISTED_FUNCTIONS;
}

/** The schema of each function in the request, by the `mapKey` of its name. */
export function declaredTools(request: CallerRequest): Map<MapKey, JsonNode> {
  const tools = blamingCaller(() => toolFieldsOf(request).declared(request.body.decoded.get('tools')));
  return new Map(tools.map(({ name, schema }) => [mapKey(name.asString() ?? ''), schema]));
}

/** A history may be one text, or one entry without a list around it. */
function entriesOf(history: JsonNode): RawJson[] {
  if (history.asString() !== undefined) return [`{"role":"user","content":${history.raw()}}`];
  return isRecord(history.value) ? [history.raw()] : itemsOf(history);
}

export function withTools(request: CallerRequest, tools: ToolDefinition[]): CallerRequest {
  const dialect = chatDialect(request.dialect);
  const added = tools.map((tool) => writeJson(dialect.writeTool(tool)));
  const all = blamingCaller(() => toolFieldsOf(request).joined(request.body.decoded.get('tools'), added));
  return edited(request, (splice, fields) => {
    if (all.length > 0) splice.set(fields, 'tools', `[${all}]`);
    // Every turn's usage goes into the sum, whether the caller asks for that or not.
    if (request.stream) dialect.askForUsage?.(splice, fields);
  });
}

/** The request for the next turn. `results` has one entry for each of the turn's calls. */
export function withResults(request: CallerRequest, turn: Turn, results: ToolResult[]): CallerRequest {
  const dialect = chatDialect(request.dialect);
  const earlier = entriesOf(request.body.decoded.get(dialect.historyField));
  const added = dialect.writeTurn(turn, results, contextOf(request));
  return edited(request, (splice, fields) => {
    splice.set(fields, dialect.historyField, `[${[...earlier, ...added]}]`);
    // A choice that forces a call would force one in every turn.
    const choice = toolFieldsOf(request).choiceOf(fields);
    if (choice.present) dialect.allowPlainAnswer(splice, choice);
  });
}
