import type { JsonNode } from '../../base/json/node.ts';
import type { Finish, FinishReason, NeutralAnswer } from '../../dialects/neutral/answer.ts';
import type { AssistantPart } from '../../dialects/neutral/request.ts';
import { reportedError, unreadable } from '../../dialects/shared/failures.ts';
import { freshId } from '../../dialects/shared/tools.ts';
import { readFacts } from './usage.ts';

export const ISSUER = 'gemini';

/** Every other reason means that Gemini withheld the answer, or a tool call that it could not parse. */
const FINISH_REASONS = new Map<string, FinishReason>([
  ['STOP', 'stop'],
  ['MAX_TOKENS', 'length'],
  ['CONTINUATION', 'length'],
]);

export const candidateOf = (body: JsonNode): JsonNode => body.get('candidates').get(0);

function textOf(part: JsonNode): string | undefined {
  const media = part.get('inlineData').optional();
  if (!media) return part.get('text').asString();
  return `![](data:${media.get('mimeType').string()};base64,${media.get('data').string()})`;
}

function readPart(part: JsonNode): AssistantPart | [] {
  const value = part.get('thoughtSignature').asString();
  const signature = value ? { issuer: ISSUER, value } : undefined;
  const call = part.get('functionCall').optional();
  if (call) {
    const id = call.get('id').asString() || freshId('call_');
    const name = call.get('name').string();
    return { type: 'toolCall', id, name, arguments: call.get('args').optional()?.raw() ?? '{}', signature };
  }
  const text = textOf(part);
  if (!text) return [];
  // A signature on plain text is optional, and no caller's dialect has a place for it.
  return part.get('thought').value === true ? { type: 'reasoning', text, signature } : { type: 'text', text };
}

/** Reads a whole answer or one event of a stream, which have the same shape. */
export function readParts(body: JsonNode): AssistantPart[] {
  if (body.get('error').present) throw reportedError(body);
  return candidateOf(body).get('content').get('parts').asArray().flatMap(readPart);
}

export function readFinish(body: JsonNode): Finish | undefined {
  const reason = candidateOf(body).get('finishReason').asString();
  if (reason && reason !== 'FINISH_REASON_UNSPECIFIED') return { reason: FINISH_REASONS.get(reason) ?? 'filtered' };
  return body.get('promptFeedback').get('blockReason').present ? { reason: 'filtered' } : undefined;
}

export function readAnswer(body: JsonNode): NeutralAnswer {
  const parts = readParts(body);
  const finish = readFinish(body);
  if (!finish && !candidateOf(body).present) throw unreadable('it has no candidates');
  return { parts, finish: finish ?? { reason: 'stop' }, facts: readFacts(body) };
}
