import type { Splice } from '../../base/json/splice.ts';
import { isWrapped } from '../neutral/signatures.ts';
import { type Endpoint, passthroughExchange, repairToolId } from '../passthrough/exchange.ts';
import type { Adjust } from '../provider.ts';
import type { RequestBody } from '../request/body.ts';
import type { CallerRequest, Exchange, WireTarget } from '../wire.ts';
import { ChatEnding } from './ending.ts';
import { asksForUsage, OUTPUT_LIMIT_FIELDS } from './inspect.ts';
import { ChatStreamTracker, readChatFacts } from './stream-tracker.ts';
import { isCompatibleServer, outputLimitField } from './targets.ts';

/** Compatible servers let these override the output limit. */
const RIVAL_LIMIT_FIELDS = ['n_predict', 'num_predict', 'max_new_tokens', 'max_output_tokens'];
const OPENAI_TOOL_ID = /^.{1,40}$/s;
/** Compatible servers make longer ids of their own. */
const COMPATIBLE_TOOL_ID = /^.{1,64}$/s;

function setOutputLimit(
  { latin1View }: RequestBody,
  splice: Splice,
  target: WireTarget,
  limit: number,
  adjust: Adjust,
): void {
  const field = outputLimitField(
    target,
    OUTPUT_LIMIT_FIELDS.find((name) => latin1View.get(name).present),
  );
  splice.set(latin1View, field, String(limit));
  for (const name of RIVAL_LIMIT_FIELDS) {
    const rival = latin1View.get(name);
    const tokens = rival.asNumber() ?? 0;
    if (rival.present && (tokens < 1 || tokens > limit)) splice.replace(rival, String(limit));
  }
  // OpenRouter's `models` would let another model answer, at another price.
  if (latin1View.get('models').present) adjust('models');
  const otherField = OUTPUT_LIMIT_FIELDS.find((name) => name !== field);
  splice.removeMembers(latin1View, (name) => name === otherField || name === 'models');
}

/** Written afresh, so that no second spelling of the flag can switch usage off again. */
function askForUsage({ latin1View }: RequestBody, splice: Splice): void {
  const options = latin1View.get('stream_options');
  const flags = options.members().filter(({ name }) => name.toUpperCase().startsWith('INCLUDE_U'));
  if (flags.length === 1 && asksForUsage(latin1View)) return;
  const others = options.keys().filter((name) => /^[a-z_]+$/.test(name) && name !== 'include_usage');
  const kept = others.map((name) => `"${name}":${Buffer.from(options.get(name).raw(), 'latin1')},`).join('');
  splice.set(latin1View, 'stream_options', `{${kept}"include_usage":true}`);
}

/** Takes out what other providers' turns left in the history. */
function repairHistory(body: RequestBody, splice: Splice, target: WireTarget): void {
  const accepted = isCompatibleServer(target) ? COMPATIBLE_TOOL_ID : OPENAI_TOOL_ID;
  for (const message of body.latin1View.get('messages').asArray()) {
    repairToolId(body, splice, message.get('tool_call_id'), accepted);
    for (const call of message.get('tool_calls').asArray()) repairToolId(body, splice, call.get('id'), accepted);
    const block = message.get('thinking_blocks').get(0);
    if (isWrapped(block.get('signature').asString() ?? block.get('data').asString())) {
      splice.removeMembers(message, (name) => name === 'thinking_blocks' || name === 'reasoning_content');
    }
  }
}

export function chatPassthrough(request: CallerRequest, target: WireTarget, endpoint: Endpoint): Exchange {
  const { body } = request;
  const choices = body.latin1View.get('n').asNumber() ?? 1;
  return passthroughExchange(request, target, {
    endpoint,
    minOutputTokens: 1,
    edit(splice, outputLimit, adjust) {
      setOutputLimit(body, splice, target, outputLimit, adjust);
      if (request.stream) askForUsage(body, splice);
      repairHistory(body, splice, target);
    },
    readFacts: readChatFacts,
    stream: {
      tracker: () => new ChatStreamTracker(choices, asksForUsage(body.latin1View)),
      ending: () => new ChatEnding(choices, asksForUsage(body.latin1View), target.target.model),
    },
  });
}
