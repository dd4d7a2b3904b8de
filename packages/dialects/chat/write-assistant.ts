/** Writes an earlier answer as a Chat message, with whatever its vendor needs back. */
import { unlessEmpty } from '../../base/json/write.ts';
import type { AssistantPart, ReasoningPart, Signature, ToolCallPart } from '../neutral/request.ts';
import { GEMINI, GEMINI_STAND_IN } from '../neutral/signatures.ts';
import type { WireTarget } from '../wire.ts';
import { detailsOf } from './reasoning-details.ts';
import { reasoningField } from './targets.ts';
import { toolIdFor } from './tool-ids.ts';
import { textContent, textOf } from './write-content.ts';

export const UNSIGNED_CALL = { google: { thought_signature: GEMINI_STAND_IN } };

export function needsSignedCalls({ profile }: WireTarget): boolean {
  return profile.thoughtSignatures === true && profile.needsCallSignatures !== false;
}

function extraContent(signature: Signature | undefined, { profile }: WireTarget): object | undefined {
  const isTaken = profile.thoughtSignatures && signature?.issuer === GEMINI;
  return isTaken ? { google: { thought_signature: signature.value } } : undefined;
}

function writeCall(call: ToolCallPart, isFirst: boolean, target: WireTarget): object {
  const standIn = isFirst && needsSignedCalls(target) ? UNSIGNED_CALL : undefined;
  return {
    id: toolIdFor(target, call.id),
    type: 'function',
    function: { name: call.name, arguments: call.arguments.trim() === '' ? '{}' : call.arguments },
    extra_content: extraContent(call.signature, target) ?? standIn,
  };
}

/** Mistral takes thinking as the first part of the content. */
function thinkingContent(thinking: string, text: string): object[] {
  const part = { type: 'thinking', thinking: [{ type: 'text', text: thinking }] };
  return text === '' ? [part] : [part, { type: 'text', text }];
}

function writeReasoning(parts: ReasoningPart[], text: string, hasCalls: boolean, target: WireTarget): object {
  const details = parts.flatMap(detailsOf);
  if (details.length > 0) return { reasoning_details: details };
  const field = reasoningField(target);
  const { needsAllReasoning } = target.profile;
  const thinking = parts.map((part) => (part.signature && !needsAllReasoning ? '' : part.text)).join('');
  if (field === 'content') return thinking === '' ? {} : { content: thinkingContent(thinking, text) };
  return field !== 'none' && (needsAllReasoning || (hasCalls && thinking !== '')) ? { [field]: thinking } : {};
}

export function writeAssistant(parts: AssistantPart[], target: WireTarget): object[] {
  const calls = parts.filter((part) => part.type === 'toolCall');
  const text = textOf(parts, '');
  if (text === '' && calls.length === 0) return [];
  const reasoning = parts.filter((part) => part.type === 'reasoning');
  const cache = parts.flatMap((part) => (part.type === 'reasoning' ? [] : (part.cache ?? []))).at(-1);
  return [
    {
      role: 'assistant',
      content: text === '' ? null : textContent(text, cache, target),
      ...writeReasoning(reasoning, text, calls.length > 0, target),
      extra_content: extraContent(reasoning.find(({ signature }) => signature?.issuer === GEMINI)?.signature, target),
      tool_calls: unlessEmpty(calls.map((call, index) => writeCall(call, index === 0, target))),
    },
  ];
}
