/** Claude through InvokeModel, which takes and gives the Messages format. */
import { joinObject, type Members, setMember } from '../../base/json/members.ts';
import { JsonNode } from '../../base/json/node.ts';
import { clearsThinking } from '../../dialects/messages/fit-thinking.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { cloudEdit } from '../anthropic/cloud-content.ts';
import { type CloudTerms, COMMON_BETAS, COMMON_FIELDS, fitToCloud } from '../anthropic/cloud-terms.ts';
import type { ClaudeCall } from '../anthropic/host.ts';
import { claudeAt } from '../anthropic/provider.ts';
import { post } from './endpoint.ts';
import { readBedrockFailure } from './failures.ts';
import { foundationModel } from './families.ts';
import { invokeReframer } from './invoke-stream.ts';

const VERSION = 'bedrock-2023-05-31';

const MIN_COUNTED_LIMIT = 1_024;

const TERMS: CloudTerms = {
  name: 'Bedrock',
  betas: new Set([...COMMON_BETAS, 'compact-2026-09-04']),
  fields: new Set([...COMMON_FIELDS, 'compaction']),
  missingTools: /^(?:web_search|web_fetch|code_execution|advisor|mcp_toolset)/,
  refusedToolFields: ['eager_input_streaming'],
};

/** Bedrock has refused this edit. Claude Code sends it in every call to a gateway, and never to Bedrock itself. */
function removeThinkingEdits(members: Members, adjust?: Adjust): void {
  const edits = JsonNode.parse(members.get('context_management')?.toString() ?? '{}')
    .get('edits')
    .asArray();
  const kept = edits.filter((edit) => !clearsThinking(edit));
  if (kept.length === edits.length) return;
  adjust?.('context_management');
  if (kept.length === 0) members.delete('context_management');
  else members.set('context_management', Buffer.from(`{"edits":[${kept.map((edit) => edit.raw()).join()}]}`));
}

/** The model and the choice of a stream are in the URL, and the version and the flags in the body. */
function invokeBody(call: ClaudeCall, body: Buffer, adjust?: Adjust): Members {
  const { members, betas } = fitToCloud(call, TERMS, body, adjust);
  removeThinkingEdits(members, adjust);
  members.delete('model');
  members.delete('stream');
  setMember(members, 'anthropic_version', VERSION);
  if (betas.length > 0) setMember(members, 'anthropic_beta', betas);
  return members;
}

/** Bedrock counts a whole request, which needs an output limit above its thinking budget. */
function countBody(members: Members): object {
  const thinking = JsonNode.tryParse(members.get('thinking')?.toString() ?? '{}');
  setMember(members, 'max_tokens', MIN_COUNTED_LIMIT + (thinking?.get('budget_tokens').asNumber() ?? 0));
  return { input: { invokeModel: { body: joinObject(members).toString('base64') } } };
}

export function readCount(body: Buffer): number {
  return JsonNode.parse(body.toString()).get('inputTokens').integer(0);
}

export const invoke = claudeAt((call) => {
  const { target, stream } = call;
  const { model } = target.target;
  const action = stream ? 'invoke-with-response-stream' : 'invoke';
  return {
    edit: cloudEdit(call, TERMS),
    request: (body, adjust) => post(target, model, action, joinObject(invokeBody(call, body, adjust))),
    countRequest: (body) => post(target, foundationModel(model), 'count-tokens', countBody(invokeBody(call, body))),
    readCount,
    reframer: invokeReframer,
    readFailure: readBedrockFailure,
  };
});
