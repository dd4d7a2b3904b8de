/** Fits the history of a request that passes through to its target. Other providers may have answered earlier turns. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { isWrapped, splitToolId } from '../neutral/signatures.ts';
import { repairToolId } from '../passthrough/exchange.ts';
import type { RequestBody } from '../request/body.ts';
import type { WireTarget } from '../wire.ts';
import { isCompatibleServer, reasoningField } from './targets.ts';
import { toolIdFor } from './tool-ids.ts';
import { needsSignedCalls, UNSIGNED_CALL } from './write-assistant.ts';

const OPENAI_TOOL_ID = /^.{1,40}$/s;
/** Compatible servers make longer ids of their own. */
const COMPATIBLE_TOOL_ID = /^.{1,64}$/s;
/** What other vendors' answers hold, and a client that appends an answer whole sends back. */
const ANSWER_MEMBERS = new Set(
  'reasoning reasoning_content reasoning_details thinking_blocks extra_content annotations refusal'.split(' '),
);

function repairId(body: RequestBody, splice: Splice, id: JsonNode, target: WireTarget): void {
  if (target.profile.toolIdLength === undefined) {
    repairToolId(body, splice, id, isCompatibleServer(target) ? COMPATIBLE_TOOL_ID : OPENAI_TOOL_ID);
  } else if (id.asString()) {
    const repaired = toolIdFor(target, splitToolId(body.text(id)).id);
    if (repaired !== id.value) splice.replace(id, JSON.stringify(repaired));
  }
}

function repairCalls(body: RequestBody, splice: Splice, message: JsonNode, target: WireTarget): void {
  const { thoughtSignatures, refusesExtraMembers } = target.profile;
  for (const [index, call] of message.get('tool_calls').asArray().entries()) {
    repairId(body, splice, call.get('id'), target);
    if (!call.get('function').present) continue;
    if (!call.get('extra_content').present) {
      const isUnsigned = index === 0 && needsSignedCalls(target) && !message.get('reasoning_details').present;
      if (isUnsigned) splice.set(call, 'extra_content', JSON.stringify(UNSIGNED_CALL));
    } else if (refusesExtraMembers || !(thoughtSignatures || isCompatibleServer(target))) {
      splice.removeMembers(call, (name) => name === 'extra_content');
    }
  }
}

function repairAssistant(splice: Splice, message: JsonNode, hasTools: boolean, target: WireTarget): void {
  const field = reasoningField(target);
  const { needsAllReasoning, refusesExtraMembers } = target.profile;
  const block = message.get('thinking_blocks').get(0);
  const isTranslated = isWrapped(block.get('signature').asString() ?? block.get('data').asString());
  // DeepSeek refuses a conversation with tools unless every answer has the member, and many clients drop it.
  const isNeeded = needsAllReasoning && hasTools && field !== 'none' && field !== 'content';
  if (isNeeded && !message.get(field).present && !message.get('reasoning_details').present) {
    splice.set(message, field, '""');
  }
  if (!isTranslated && !refusesExtraMembers && field !== 'none') return;
  splice.removeMembers(message, (name) => {
    if (isNeeded && name === field) return false;
    if (isTranslated && (name === 'thinking_blocks' || name === 'reasoning_content')) return true;
    if (name === 'reasoning_details' && field === 'none') return true;
    return refusesExtraMembers === true && name !== field && ANSWER_MEMBERS.has(name);
  });
}

export function repairHistory(body: RequestBody, splice: Splice, target: WireTarget): void {
  const hasTools = body.latin1View.get('tools').get(0).present;
  for (const message of body.latin1View.get('messages').asArray()) {
    repairId(body, splice, message.get('tool_call_id'), target);
    repairCalls(body, splice, message, target);
    if (message.get('role').value === 'assistant') repairAssistant(splice, message, hasTools, target);
  }
}
