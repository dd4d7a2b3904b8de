import type { Splice } from '../../base/json/splice.ts';
import { isWrapped } from '../neutral/signatures.ts';
import { type Endpoint, passthroughExchange, repairToolId, spliceFor } from '../passthrough/exchange.ts';
import type { RequestBody } from '../request/body.ts';
import { readInputTokens } from '../shared/exchange.ts';
import type { CallerRequest, Exchange, UpstreamRequest, WireTarget } from '../wire.ts';
import { ResponsesEnding } from './ending.ts';
import { readResponsesFacts } from './facts.ts';
import { GATEWAY_ITEM_ID } from './items.ts';
import { ResponsesStreamTracker } from './stream-tracker.ts';

export const MIN_OUTPUT_TOKENS = 16;
const ACCEPTED_TOOL_ID = /^.{1,64}$/s;
/** The count endpoint refuses the other fields of a request. */
const COUNTED_FIELDS = new Set(
  `model input instructions tools tool_choice parallel_tool_calls text reasoning truncation previous_response_id
  conversation`.split(/\s+/),
);

/** Takes out what other providers' turns left in the history: OpenAI would look their ids up, and fail. */
function repairHistory(body: RequestBody, splice: Splice): void {
  splice.removeItems(body.latin1View.get('input'), (item) => {
    const foreign = GATEWAY_ITEM_ID.test(item.get('id').asString() ?? '');
    if (item.get('type').value === 'reasoning') return foreign || isWrapped(item.get('encrypted_content').asString());
    if (foreign) splice.removeMembers(item, (name) => name === 'id');
    repairToolId(body, splice, item.get('call_id'), ACCEPTED_TOOL_ID);
    return false;
  });
}

function countRequest(request: CallerRequest, target: WireTarget, { url, headers }: Endpoint): UpstreamRequest {
  const splice = spliceFor(request, target);
  repairHistory(request.body, splice);
  splice.removeMembers(request.body.latin1View, (name) => !COUNTED_FIELDS.has(name));
  return { url: `${url}/input_tokens`, headers, body: splice.apply() };
}

export function responsesPassthrough(request: CallerRequest, target: WireTarget, endpoint: Endpoint): Exchange {
  const { body } = request;
  const count = { request: () => countRequest(request, target, endpoint), readCount: readInputTokens };
  return passthroughExchange(request, target, {
    endpoint,
    // A caller's own lower limit is the provider's to refuse.
    minOutputTokens: Math.min(MIN_OUTPUT_TOKENS, request.outputLimit ?? MIN_OUTPUT_TOKENS),
    edit(splice, outputLimit) {
      splice.set(body.latin1View, 'max_output_tokens', String(outputLimit));
      repairHistory(body, splice);
    },
    readFacts: readResponsesFacts,
    stream: { tracker: () => new ResponsesStreamTracker(), ending: (emptyStream) => new ResponsesEnding(emptyStream) },
    count: target.provider.api === 'openai' ? count : undefined,
  });
}
