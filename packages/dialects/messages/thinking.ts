import type { JsonNode } from '../../base/json/node.ts';
import type { Reasoning, ReasoningPart } from '../neutral/request.ts';
import { unwrapSignature } from '../neutral/signatures.ts';

export const ANTHROPIC = 'anthropic';
export const MIN_THINKING_TOKENS = 1_024;

/** A `thinking` or `redacted_thinking` block. */
export function readThinkingBlock(block: JsonNode): ReasoningPart {
  const redacted = block.get('type').value === 'redacted_thinking' || undefined;
  const signature = unwrapSignature(block.get(redacted ? 'data' : 'signature').asString(), ANTHROPIC);
  return { type: 'reasoning', text: block.get('thinking').asString() ?? '', signature, redacted };
}

export function writeThinkingBlock({ text, redacted }: ReasoningPart, signature: string): object {
  return redacted ? { type: 'redacted_thinking', data: signature } : { type: 'thinking', thinking: text, signature };
}

export function readThinkingSetting(thinking: JsonNode): Reasoning | undefined {
  if (!thinking.present) return undefined;
  const enabled = thinking.get('type').string() !== 'disabled';
  return { enabled, budgetTokens: thinking.get('budget_tokens').optional()?.integer(0) };
}
