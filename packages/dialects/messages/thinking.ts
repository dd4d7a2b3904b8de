import type { JsonNode } from '../../base/json/node.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import type { Reasoning, ReasoningPart } from '../neutral/request.ts';
import { unwrapSignature } from '../neutral/signatures.ts';

export const ANTHROPIC = 'anthropic';
export const MIN_THINKING_TOKENS = 1_024;
/** `between_tools` is the switch of a model that refuses `disabled`. */
export const THINKING_OFF = ['disabled', 'between_tools'];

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
  const enabled = !THINKING_OFF.includes(thinking.get('type').string());
  return { enabled, budgetTokens: thinking.get('budget_tokens').optional()?.integer(0) };
}

export interface Thinking {
  type: 'enabled' | 'adaptive' | 'disabled' | 'between_tools';
  budget_tokens?: number;
  display?: 'summarized' | 'omitted';
}

/** The model's own switch. Undefined if it has none. */
export function offSwitch({ thinksBetweenTools, canStopThinking }: ModelProfile): Thinking | undefined {
  if (thinksBetweenTools) return { type: 'between_tools' };
  return canStopThinking === false ? undefined : { type: 'disabled' };
}

/** Whether even adaptive thinking has to be switched off for the model to take a forced tool. */
export function stopsForForcedTool({ forcesToolsWhileThinking, canStopThinking }: ModelProfile): boolean {
  return forcesToolsWhileThinking === false && canStopThinking === true;
}
