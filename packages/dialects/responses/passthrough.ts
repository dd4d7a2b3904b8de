import { isCompatibleServer } from '../chat/targets.ts';
import { type Endpoint, passthroughExchange, spliceFor } from '../passthrough/exchange.ts';
import { readInputTokens } from '../shared/exchange.ts';
import type { CallerRequest, Exchange, UpstreamRequest, WireTarget } from '../wire.ts';
import { compactionPassthrough } from './compaction.ts';
import { ResponsesEnding } from './ending.ts';
import { readResponsesFacts } from './facts.ts';
import { repairEffort } from './repair-effort.ts';
import { checkCompactions, repairHistory } from './repair-history.ts';
import { ResponsesStreamTracker } from './stream-tracker.ts';

const MIN_OUTPUT_TOKENS = 16;
/** The count endpoint refuses the other fields of a request. */
const COUNTED_FIELDS = new Set(
  `model input instructions tools tool_choice parallel_tool_calls text reasoning truncation previous_response_id
  conversation personality`.split(/\s+/),
);

/** OpenAI refuses a lower output limit, so a caller's is raised to this. Compatible servers take any. */
export function minOutputTokensAt(target: WireTarget): number {
  return isCompatibleServer(target) ? 1 : MIN_OUTPUT_TOKENS;
}

function countRequest(request: CallerRequest, target: WireTarget, { url, headers }: Endpoint): UpstreamRequest {
  const splice = spliceFor(request, target);
  repairHistory(request.body, splice, target);
  splice.removeMembers(request.body.latin1View, (name) => !COUNTED_FIELDS.has(name));
  return { url: `${url}/input_tokens`, headers, body: splice.apply() };
}

export function responsesPassthrough(request: CallerRequest, target: WireTarget, endpoint: Endpoint): Exchange {
  const { body } = request;
  checkCompactions(body, target);
  const counting = { request: () => countRequest(request, target, endpoint), readCount: readInputTokens };
  const count = target.provider.api === 'openai' ? counting : undefined;
  if (request.isCompaction) return compactionPassthrough(request, target, endpoint, count);
  return passthroughExchange(request, target, {
    endpoint,
    minOutputTokens: minOutputTokensAt(target),
    edit(splice, outputLimit, adjust) {
      if (outputLimit > (request.outputLimit ?? outputLimit)) adjust('max_output_tokens');
      splice.set(body.latin1View, 'max_output_tokens', String(outputLimit));
      repairEffort(body.latin1View, splice, target.profile, adjust);
      repairHistory(body, splice, target);
    },
    readFacts: readResponsesFacts,
    stream: {
      tracker: () => new ResponsesStreamTracker(request.isBackground),
      ending: (emptyStream) => new ResponsesEnding(emptyStream),
    },
    count,
  });
}
