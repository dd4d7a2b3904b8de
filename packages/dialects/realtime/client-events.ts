/** Reads a caller's events. Each is written again from what was read, so a repeated key cannot reach the vendor. */
import { gatewayError } from '../../base/errors.ts';
import { JsonNode, ShapeError } from '../../base/json/node.ts';
import { cleanLabel } from '../../base/text.ts';
import { RequestBody } from '../request/body.ts';
import { blamingCaller } from '../request/read.ts';
import { inputsOf } from './settings.ts';

export type Fields = Record<string, unknown>;

/** Each event with its fields. Any other event might start work that is billed, and any other field might hide text. */
const CLIENT_EVENTS = new Map([
  ['session.update', ['session']],
  ['input_audio_buffer.append', ['audio']],
  ['input_audio_buffer.commit', []],
  ['input_audio_buffer.clear', []],
  ['conversation.item.create', ['item', 'previous_item_id']],
  ['conversation.item.retrieve', ['item_id']],
  ['conversation.item.truncate', ['item_id', 'content_index', 'audio_end_ms']],
  ['conversation.item.delete', ['item_id']],
  ['response.create', ['response']],
  ['response.cancel', ['response_id']],
  ['output_audio_buffer.clear', []],
]);

/** The vendor bills only the tokens that these use. */
const FREE_TOOLS = ['function', 'mcp'];

const MAX_EVENT_ID_LENGTH = 512;

/** Go's parser ignores case, so a provider could read another setting than the gateway does. */
function checkObject(node: JsonNode): void {
  const odd = (node.optional()?.object().keys() ?? []).find((key) => !/^[a-z\d_]*$/.test(key));
  if (odd !== undefined) throw new ShapeError(cleanLabel(node.get(odd).path), 'must be spelled in lower case');
}

function checkTools(tools: JsonNode): void {
  for (const tool of tools.optional()?.array() ?? []) {
    checkObject(tool);
    const type = tool.get('type').optional()?.string() ?? 'function';
    if (FREE_TOOLS.includes(type)) continue;
    const message = `A Realtime session cannot price the tool "${cleanLabel(type)}". It takes ${FREE_TOOLS.join(' and ')} tools.`;
    throw gatewayError('unpriced_feature', message, { param: tool.path });
  }
}

/** What a session and a single response can both set. */
function checkOptions(options: JsonNode): void {
  checkObject(options);
  checkTools(options.get('tools'));
  options.get('model').optional()?.string();
  for (const limit of [options.get('max_output_tokens'), options.get('max_response_output_tokens')]) {
    const isCount = Number.isInteger(limit.value) && (limit.value as number) >= 1;
    if (limit.present && limit.value !== 'inf' && !isCount) limit.expected('a whole number of at least 1, or "inf"');
  }
}

function checkItem(item: JsonNode): void {
  checkObject(item.object());
  for (const part of item.get('content').optional()?.array() ?? []) checkObject(part);
}

function checkResponse(response: JsonNode): void {
  checkOptions(response);
  for (const item of response.get('input').optional()?.array() ?? []) checkItem(item);
}

function checkSession(session: JsonNode): void {
  checkOptions(session.object());
  if ((session.get('type').value ?? 'realtime') !== 'realtime')
    session.get('type').expected('"realtime": the gateway serves no other kind of session');
  checkObject(session.get('audio'));
  checkObject(session.get('audio').get('input'));
  for (const { turns, transcription } of inputsOf(session)) {
    checkObject(turns);
    turns.get('create_response').optional()?.boolean();
    turns.get('idle_timeout_ms').optional()?.integer(1);
    checkObject(transcription);
    transcription.get('model').optional()?.string();
  }
}

/** Throws `CallError`. */
export function parseClientEvent(frame: Buffer): JsonNode {
  return blamingCaller(() => new RequestBody(frame, false).decoded);
}

/** The id that the errors of this event must name. */
export function eventIdOf(event: JsonNode): string | undefined {
  return event.get('event_id').asString()?.slice(0, MAX_EVENT_ID_LENGTH);
}

/** Gives the event's type. Throws `CallError`. */
export function checkClientEvent(event: JsonNode): string {
  return blamingCaller(() => {
    const type = event.get('type').string();
    const fields =
      CLIENT_EVENTS.get(type) ?? event.get('type').expected(`one of ${[...CLIENT_EVENTS.keys()].join(', ')}`);
    const unknown = event.keys().find((key) => key !== 'type' && key !== 'event_id' && !fields.includes(key));
    if (unknown !== undefined) throw new ShapeError(cleanLabel(unknown), `is not a field of ${type}`);
    const id = event.get('event_id');
    if ((id.optional()?.string().length ?? 0) > MAX_EVENT_ID_LENGTH)
      id.expected(`at most ${MAX_EVENT_ID_LENGTH} characters long`);
    if (type === 'session.update') checkSession(event.get('session'));
    if (type === 'response.create') checkResponse(event.get('response'));
    if (type === 'conversation.item.create') checkItem(event.get('item'));
    if (type === 'input_audio_buffer.append') event.get('audio').string();
    return type;
  });
}

export function nodeOf(fields: Fields): JsonNode {
  return JsonNode.parse(JSON.stringify(fields));
}
