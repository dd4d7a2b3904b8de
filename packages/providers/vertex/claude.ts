import { joinObject, setMember } from '../../base/json/members.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { readInputTokens } from '../../dialects/shared/exchange.ts';
import type { UpstreamRequest } from '../../dialects/wire.ts';
import { cloudEdit } from '../anthropic/cloud-content.ts';
import { type CloudTerms, COMMON_BETAS, COMMON_FIELDS, fitToCloud } from '../anthropic/cloud-terms.ts';
import { type ClaudeCall, DEFAULT_VERSION } from '../anthropic/host.ts';
import { claudeAt } from '../anthropic/provider.ts';
import { readGeminiFailure } from '../gemini/failures.ts';
import { headersOf, modelId, modelPath, urlOf } from './endpoint.ts';

/** Vertex's name for Anthropic's versions up to the default. It takes later ones by their own names. */
const FIRST_VERSION = 'vertex-2023-10-16';
const COUNT_PATH = 'publishers/anthropic/models/count-tokens';

const TERMS: CloudTerms = {
  name: 'Vertex',
  betas: new Set([
    ...COMMON_BETAS,
    'claude-code-20250219',
    'mid-conversation-system-clear-at-2026-08-21',
    'model-context-window-exceeded-2025-08-26',
    'output-128k-2025-02-19',
    'structured-outputs-2025-11-13',
    'structured-outputs-2025-12-15',
    'task-budgets-2026-03-13',
    'thinking-token-count-2026-05-13',
    'token-counting-2024-11-01',
    'token-efficient-tools-2025-02-19',
    'web-search-2025-03-05',
  ]),
  fields: new Set([...COMMON_FIELDS, 'cache_control']),
  missingTools: /^(?:web_fetch|code_execution|advisor|mcp_toolset)/,
  refusedToolFields: [],
};

/** `model` is in the body only for a count, whose URL names none. */
function rawPredict(call: ClaudeCall, url: string, body: Buffer, model?: string, adjust?: Adjust): UpstreamRequest {
  const { members, betas } = fitToCloud(call, TERMS, body, adjust);
  if (model === undefined) members.delete('model');
  else setMember(members, 'model', model);
  setMember(members, 'anthropic_version', call.version > DEFAULT_VERSION ? call.version : FIRST_VERSION);
  // Vertex misses its prompt cache if the messages, which grow, come before the system text and the tools.
  const messages = members.get('messages');
  if (members.delete('messages')) members.set('messages', messages as Buffer);
  const headers = headersOf(call.target, 'anthropic', { 'anthropic-beta': betas.join(',') });
  return { url, headers, body: joinObject(members) };
}

export const vertexClaude = claudeAt((call) => {
  const { target, stream } = call;
  const url = urlOf(target, modelPath(target, 'anthropic'), stream ? 'streamRawPredict' : 'rawPredict');
  return {
    edit: cloudEdit(call, TERMS),
    request: (body, adjust) => rawPredict(call, url, body, undefined, adjust),
    countRequest: (body) => rawPredict(call, urlOf(target, COUNT_PATH, 'rawPredict'), body, modelId(target)),
    readCount: readInputTokens,
    readFailure: readGeminiFailure,
  };
});
