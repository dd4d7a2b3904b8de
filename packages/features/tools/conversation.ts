import { gatewayError } from '../../base/errors.ts';
import { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { embed, type RawJson, writeJson } from '../../base/json/write.ts';
import { writeMessages } from '../../dialects/chat/write-messages.ts';
import { readRequest, writeAnswer } from '../../dialects/index.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import { callerToolId } from '../../dialects/neutral/signatures.ts';
import { type CallerRequest, MAX_BODY_BYTES } from '../../dialects/wire.ts';
import type { ToolResult } from './runner.ts';
import type { GatewayTool } from './tool.ts';
import type { Turn } from './turn.ts';

/* A conversation grows in the caller's own dialect, as the caller's own loop would grow it. */

/** The request, with some of its fields changed and every other byte kept. */
export function edited(request: CallerRequest, edit: (splice: Splice, fields: JsonNode) => void): CallerRequest {
  const splice = request.body.splice();
  edit(splice, request.body.outline);
  const bytes = splice.apply();
  if (bytes.length > MAX_BODY_BYTES)
    throw gatewayError('request_too_large', `The conversation has grown past ${MAX_BODY_BYTES} bytes.`);
  return readRequest(request.dialect, bytes, request.headers);
}

/** The schema of each function in the request, by name. */
export function declaredTools({ body }: CallerRequest): Map<string, JsonNode> {
  const tools = body.decoded
    .get('tools')
    .asArray()
    .map((tool) => tool.get('function').optional() ?? tool);
  return new Map(
    tools.map((tool) => [
      tool.get('name').asString() ?? '',
      tool.get('parameters').optional() ?? tool.get('input_schema'),
    ]),
  );
}

function itemsOf(list: JsonNode): RawJson[] {
  return list.asArray().map((item) => item.raw());
}

function writeTool({ dialect }: CallerRequest, tool: GatewayTool): object {
  const [{ name, description }, parameters] = [tool, embed(tool.parameters)];
  if (dialect === 'messages') return { name, description, input_schema: parameters };
  if (dialect === 'chat') return { type: 'function', function: { name, description, parameters } };
  return { type: 'function', name, description, parameters, strict: false };
}

export function withTools(request: CallerRequest, tools: GatewayTool[]): CallerRequest {
  const own = itemsOf(request.body.decoded.get('tools'));
  const all = [...own, ...tools.map((tool) => writeJson(writeTool(request, tool)))];
  return edited(request, (splice, fields) => {
    if (all.length > 0) splice.set(fields, 'tools', `[${all}]`);
    // Every turn's usage goes into the sum, whether the caller asks for that or not.
    if (request.stream && request.dialect === 'chat') splice.set(fields, 'stream_options', '{"include_usage":true}');
  });
}

function resultText({ text, isError }: ToolResult): string {
  return isError ? `Error: ${text}` : text;
}

function chatItems(request: CallerRequest, { answer, target }: Turn, results: ToolResult[]): RawJson[] {
  const replies = (calls: JsonNode): RawJson[] =>
    results.map((result, index) =>
      writeJson({ role: 'tool', tool_call_id: calls.get(index).get('id').value, content: resultText(result) }),
    );
  // Compatible servers differ in the reasoning that they need back, or refuse.
  const history = { system: [], messages: [{ role: 'assistant', parts: answer.parts }] } as unknown as NeutralRequest;
  const message =
    target?.provider.api === 'openai-compatible'
      ? writeMessages(history, target)[0]
      : { ...JSON.parse(writeAnswer(request, answer)).choices[0].message, refusal: undefined };
  const written = writeJson(message);
  return [written, ...replies(JsonNode.parse(written).get('tool_calls'))];
}

function messagesItems({ body }: Turn, results: ToolResult[]): RawJson[] {
  const content = results.map(({ call, text, isError }) => ({
    type: 'tool_result',
    tool_use_id: callerToolId(call),
    content: text,
    is_error: isError || undefined,
  }));
  const said = JsonNode.parse(body.toString()).get('content').raw();
  return [writeJson({ role: 'assistant', content: embed(said) }), writeJson({ role: 'user', content })];
}

function responsesItems(request: CallerRequest, { body }: Turn, results: ToolResult[]): RawJson[] {
  // OpenAI would look up reasoning that carries no content, and not find what it never stored.
  const isLost = (item: JsonNode): boolean =>
    request.body.outline.get('store').value === false &&
    item.get('type').value === 'reasoning' &&
    !item.get('encrypted_content').present;
  const said = JsonNode.parse(body.toString()).get('output').asArray();
  const outputs = results.map((result) =>
    writeJson({ type: 'function_call_output', call_id: callerToolId(result.call), output: resultText(result) }),
  );
  return [...said.filter((item) => !isLost(item)).map((item) => item.raw()), ...outputs];
}

/** A choice that forces a call would force one in every turn. */
function freeToolChoice({ dialect }: CallerRequest, splice: Splice, choice: JsonNode): void {
  if (!choice.present) return;
  const mode = choice.get('allowed_tools').get('mode').optional() ?? choice.get('mode').optional();
  const disable_parallel_tool_use = choice.get('disable_parallel_tool_use').value;
  if (dialect === 'messages') splice.replace(choice, writeJson({ type: 'auto', disable_parallel_tool_use }));
  else splice.replace(mode ?? choice, '"auto"');
}

/** The request for the next turn. `results` has one entry for each of the turn's calls. */
export function withResults(request: CallerRequest, turn: Turn, results: ToolResult[]): CallerRequest {
  const { dialect } = request;
  const field = dialect === 'responses' ? 'input' : 'messages';
  const history = request.body.decoded.get(field);
  const earlier = history.asString() === undefined ? itemsOf(history) : [`{"role":"user","content":${history.raw()}}`];
  const added =
    dialect === 'chat'
      ? chatItems(request, turn, results)
      : dialect === 'messages'
        ? messagesItems(turn, results)
        : responsesItems(request, turn, results);
  return edited(request, (splice, fields) => {
    splice.set(fields, field, `[${[...earlier, ...added]}]`);
    freeToolChoice(request, splice, fields.get('tool_choice'));
  });
}
