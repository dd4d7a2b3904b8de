/** What the clouds share: each checks its own envelope, and Anthropic's mock then judges the request inside. */
import type { Json } from '../json.ts';
import { anthropic } from './anthropic.ts';
import { type ChatApi, demand, type Received, type Vendor } from './vendor.ts';

const SAFEGUARDS_FLAG = 'dangerous-tool-use-2026-09-03';

/** Bedrock and Vertex both know these. */
export const CLOUD_FLAGS =
  `${SAFEGUARDS_FLAG} afk-mode-2026-01-31 per-turn-control-2026-07-01 thinking-token-count-2026-05-13
  interleaved-thinking-2025-05-14 context-1m-2025-08-07 context-management-2025-06-27
  effort-2025-11-24 tool-search-tool-2025-10-19 fine-grained-tool-streaming-2025-05-14 compact-2026-01-12
  mid-conversation-output-config-2026-07-01 mid-conversation-tool-changes-2026-07-01
  thinking-binding-controls-2026-08-01 thinking-display-updates-2026-08-18`.split(/\s+/);

export const flagsIn = ({ headers }: Received): string[] =>
  String(headers['anthropic-beta'] ?? '').match(/[^\s,]+/g) ?? [];

export function refuseFields(body: Json, names: string): void {
  for (const name of names.split(' ')) demand(!(name in body), `${name}: Extra inputs are not permitted`);
}

/** The rules of Bedrock and Vertex that Anthropic does not have. */
export function checkCloudBody(body: Json, flags: string[]): void {
  refuseFields(body, 'service_tier speed inference_geo mcp_servers container output_format diagnostics');
  if (!flags.includes(SAFEGUARDS_FLAG)) refuseFields(body, 'safeguards');
  const text = JSON.stringify(body);
  demand(!/"cache_control":\{[^}]*"scope"/.test(text), 'cache_control.ephemeral.scope: Extra inputs are not permitted');
  demand(!/"source":\{"type":"(?:url|file)"/.test(text), 'URL sources are not supported');
}

/** A request as Anthropic would have got it. */
export function asAnthropic(request: Received, body: Json, flags: string[], version = '2023-06-01'): Received {
  const headers = { 'anthropic-version': version, 'anthropic-beta': flags.join(',') };
  return { ...request, headers, body, text: JSON.stringify(body) };
}

/** A vendor's route, reached through an envelope that `unwrap` checks and takes off. */
export function through(
  vendor: Vendor,
  path: string,
  unwrap: (request: Received) => Received,
): NonNullable<ReturnType<Vendor['route']>> {
  const inner = (request: Received) => ({ ...unwrap(request), path });
  const api = vendor.route({ path } as Received) as NonNullable<ReturnType<Vendor['route']>>;
  if (typeof api === 'function') return (request) => api(inner(request));
  return {
    read: (request) => api.read(inner(request)),
    answer: (reply, request) => api.answer(reply, inner(request)),
    stream: (reply, request) => api.stream(reply, inner(request)),
  };
}

export const messagesThrough = (unwrap: (request: Received) => Received) =>
  through(anthropic, '/v1/messages', unwrap) as ChatApi;

export const countThrough = (unwrap: (request: Received) => Received) =>
  through(anthropic, '/v1/messages/count_tokens', unwrap);
