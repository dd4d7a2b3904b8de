import type { JsonNode } from '../../base/json/node.ts';
import type { Finish, FinishReason, NeutralAnswer } from '../../dialects/neutral/answer.ts';
import type { AssistantPart } from '../../dialects/neutral/request.ts';
import { readFacts } from './usage.ts';

const FINISH_REASONS = new Map<string, FinishReason>([
  ['tool_use', 'toolCalls'],
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['content_filtered', 'filtered'],
  ['guardrail_intervened', 'filtered'],
  ['refusal', 'filtered'],
  ['malformed_model_output', 'filtered'],
  ['malformed_tool_use', 'filtered'],
]);

/** Reads a whole answer, or a stream's `messageStop` event. */
export function readFinish(body: JsonNode): Finish {
  return {
    reason: FINISH_REASONS.get(body.get('stopReason').asString() ?? '') ?? 'stop',
    stopSequence: body.get('additionalModelResponseFields').get('stop_sequence').asString(),
  };
}

/** A call for the caller to run, as opposed to one that Bedrock has run itself. */
export function readCall(toolUse: JsonNode): { id: string; name: string } | undefined {
  if (!toolUse.present || toolUse.get('type').value === 'server_tool_use') return undefined;
  return { id: toolUse.get('toolUseId').string(), name: toolUse.get('name').string() };
}

function readReasoning(content: JsonNode, issuer: string): AssistantPart {
  const redacted = content.get('redactedContent').asString();
  const value = redacted ?? content.get('reasoningText').get('signature').asString();
  return {
    type: 'reasoning',
    text: content.get('reasoningText').get('text').asString() ?? '',
    signature: value ? { issuer, value } : undefined,
    redacted: redacted !== undefined,
  };
}

function readBlock(block: JsonNode, issuer: string): AssistantPart | AssistantPart[] {
  const text = block.get('text').asString();
  if (text) return { type: 'text', text };
  if (block.get('reasoningContent').present) return readReasoning(block.get('reasoningContent'), issuer);
  const toolUse = block.get('toolUse');
  const call = readCall(toolUse);
  return call ? { type: 'toolCall', ...call, arguments: toolUse.get('input').optional()?.raw() ?? '{}' } : [];
}

export function readAnswer(body: JsonNode, issuer: string): NeutralAnswer {
  const blocks = body.get('output').get('message').get('content').array();
  return {
    parts: blocks.flatMap((block) => readBlock(block, issuer)),
    finish: readFinish(body),
    facts: readFacts(body),
  };
}
