import type { Dispatcher } from 'undici';
import { boundedRequest } from '../../../packages/base/bounded-request.ts';
import { JsonNode } from '../../../packages/base/json/node.ts';
import { readRequest } from '../../../packages/dialects/index.ts';
import type { Exchange, ProviderFailure, UpstreamRequest, WireTarget } from '../../../packages/dialects/wire.ts';
import { authorize } from '../../../packages/providers/ambient/provider.ts';
import { post as bedrockPost } from '../../../packages/providers/bedrock/endpoint.ts';
import { foundationModel } from '../../../packages/providers/bedrock/families.ts';
import { planExchange } from '../../../packages/providers/plan.ts';

const ANSWER_WAIT_MS = 10_000;
const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

const SAMPLE = Buffer.from(JSON.stringify({ model: 'sample', messages: [{ role: 'user', content: 'Hello' }] }));
const BEDROCK_SAMPLE = { input: { converse: { messages: [{ role: 'user', content: [{ text: 'Hello' }] }] } } };
const OPENAI_ROUTE = /(?:\/deployments\/[^/]+)?\/(?:chat\/completions|responses)(?=\?|$)/;

/** A request to a provider. Without a body, it is a GET. */
type FreeRequest = Omit<UpstreamRequest, 'body'> & Partial<UpstreamRequest>;

/** A success's JSON, which is absent if the answer is something else; or a failure that is safe to show. */
export type Probed = { json: JsonNode | undefined } | { failure: ProviderFailure };

/** The gateway's own address and credentials for a call, turned into a request that runs no model. */
async function freeRequest(target: WireTarget, exchange: Exchange): Promise<FreeRequest> {
  const { provider } = target;
  const { api } = provider;
  if (api === 'bedrock') {
    const request = bedrockPost(target, foundationModel(target.target.model), 'count-tokens', BEDROCK_SAMPLE);
    return provider.auth ? authorize(provider, request) : request;
  }
  const count = ['anthropic', 'azure', 'vertex'].includes(api) ? exchange.countExchange() : undefined;
  if (count !== undefined) return count.request();
  const { url, headers } = await exchange.request(exchange.minOutputTokens);
  return {
    url: api === 'gemini' ? url.replace(/:generateContent$/, '') : url.replace(OPENAI_ROUTE, '/models'),
    headers,
  };
}

/** Rejects if no answer comes. */
export async function probe(target: WireTarget, dispatcher: Dispatcher): Promise<Probed> {
  const exchange = planExchange(readRequest('chat', SAMPLE, {}), target);
  const { url, headers, body } = await freeRequest(target, exchange);
  const bounds = { timeoutMs: ANSWER_WAIT_MS, maxBytes: MAX_ANSWER_BYTES };
  const answer = await boundedRequest({ url, headers, body: body?.toString(), dispatcher, ...bounds });
  if (answer.status >= 300) return { failure: exchange.readFailure(answer.status, {}, answer.body) };
  return { json: JsonNode.tryParse(answer.body.toString()) };
}
