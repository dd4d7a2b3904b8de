import type { JsonNode } from '../../../base/json/node.ts';
import type { DialectName } from '../../../dialects/wire.ts';

/* Where each dialect's events carry the model's output. The neutral form would lose further choices and unknown fields. */

export type OutputType = 'text' | 'reasoning' | 'toolCall';

/** A piece of one output. Pieces with the same `block` and `channel` follow each other. */
export interface Delta {
  block: string;
  channel: string;
  type: OutputType;
  /** A string, unless the event only names a tool. */
  node: JsonNode;
  name?: string;
}

export interface EventContent {
  deltas: Delta[];
  /** The blocks that get no more pieces. */
  ended: string[];
}

const CHAT_FIELDS = {
  content: 'text',
  refusal: 'text',
  reasoning_content: 'reasoning',
  reasoning: 'reasoning',
} as const;
const MESSAGES_FIELDS = { text: 'text', thinking: 'reasoning', partial_json: 'toolCall' } as const;

function present(deltas: Delta[]): Delta[] {
  return deltas.filter(({ node, name }) => node.asString() || name !== undefined);
}

function fieldDeltas(block: string, holder: JsonNode, fields: Record<string, OutputType>): Delta[] {
  return Object.entries(fields).map(([field, type]) => ({ block, channel: field, type, node: holder.get(field) }));
}

/** Of a choice's `delta`, or of its whole `message`. */
export function chatDeltas(block: string, message: JsonNode): Delta[] {
  const call = (channel: string, called: JsonNode, field: string): Delta => {
    return { block, channel, type: 'toolCall', node: called.get(field), name: called.get('name').asString() };
  };
  const calls = message.get('tool_calls').asArray();
  return present([
    ...fieldDeltas(block, message, CHAT_FIELDS),
    { block, channel: 'audio', type: 'text', node: message.get('audio').get('transcript') },
    call('function_call', message.get('function_call'), 'arguments'),
    ...calls.flatMap((each, place) => {
      const channel = `call ${each.get('index').asNumber() ?? place}`;
      return [call(channel, each.get('function'), 'arguments'), call(channel, each.get('custom'), 'input')];
    }),
  ]);
}

function chatEvent(event: JsonNode): EventContent {
  const choices = event.get('choices').asArray();
  const blockOf = (choice: JsonNode): string => String(choice.get('index').asNumber() ?? 0);
  return {
    deltas: choices.flatMap((choice) => chatDeltas(blockOf(choice), choice.get('delta'))),
    ended: choices.filter((choice) => choice.get('finish_reason').asString()).map(blockOf),
  };
}

function messagesEvent(event: JsonNode): EventContent {
  const block = String(event.get('index').asNumber());
  const holder = event.get('content_block').optional() ?? event.get('delta');
  const name = holder.get('name').asString();
  const deltas = fieldDeltas(block, holder, MESSAGES_FIELDS).map((delta) => {
    return delta.type === 'toolCall' ? { ...delta, name } : delta;
  });
  return { deltas: present(deltas), ended: event.get('type').value === 'content_block_stop' ? [block] : [] };
}

function responsesEvent(event: JsonNode): EventContent {
  const name = event.get('type').asString() ?? '';
  const block = String(event.get('output_index').asNumber());
  if (name.endsWith('.done')) return { deltas: [], ended: [block] };
  if (!name.endsWith('.delta') || name.endsWith('audio.delta')) return { deltas: [], ended: [] };
  const type = name.includes('reasoning') ? 'reasoning' : name.includes('_call') ? 'toolCall' : 'text';
  const channel = `${name} ${event.get('content_index').asNumber() ?? event.get('summary_index').asNumber()}`;
  return { deltas: present([{ block, channel, type, node: event.get('delta') }]), ended: [] };
}

export function contentOfEvent(dialect: DialectName, event: JsonNode): EventContent {
  if (dialect === 'messages') return messagesEvent(event);
  return dialect === 'responses' ? responsesEvent(event) : chatEvent(event);
}
