import type { JsonNode } from '../../base/json/node.ts';

/* The model's output where it stands in an answer or an event. The neutral form would lose further choices and unknown fields. */

export type OutputType = 'text' | 'reasoning' | 'toolCall';

/** A part of an answer, the same in every dialect, streamed or not. A tool call's text is its arguments. */
export interface Output {
  type: OutputType;
  name?: string;
  text: string;
}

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

export function withContent(deltas: Delta[]): Delta[] {
  return deltas.filter(({ node, name }) => node.asString() || name !== undefined);
}

export function fieldDeltas(block: string, holder: JsonNode, fields: Record<string, OutputType>): Delta[] {
  return Object.entries(fields).map(([field, type]) => ({ block, channel: field, type, node: holder.get(field) }));
}

/** Reads one of Anthropic's content blocks, or one of OpenAI's output items and its parts. */
export function outputsOfItem(item: JsonNode, outer: OutputType = 'text'): Output[] {
  const type = /thinking|reasoning/.test(item.get('type').asString() ?? '') ? 'reasoning' : outer;
  const input = item.get('arguments').optional() ?? item.get('input').optional();
  if (input) return [{ type: 'toolCall', name: item.get('name').asString(), text: input.asString() ?? input.raw() }];
  const text = ['text', 'thinking', 'refusal'].map((field) => item.get(field).asString()).find(Boolean);
  const parts = [...item.get('summary').asArray(), ...item.get('content').asArray()];
  return text ? [{ type, text }] : parts.flatMap((part) => outputsOfItem(part, type));
}
