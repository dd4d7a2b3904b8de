import type { Splice } from '../../base/json/splice.ts';
import { type Endpoint, passthroughExchange } from '../passthrough/exchange.ts';
import type { Adjust } from '../provider.ts';
import type { RequestBody } from '../request/body.ts';
import { shownModel } from '../shared/account-details.ts';
import type { CallerRequest, Exchange, WireTarget } from '../wire.ts';
import { ChatEnding } from './ending.ts';
import { asksForUsage, OUTPUT_LIMIT_FIELDS } from './inspect.ts';
import { isFromLlamaCpp, type Watch, watchToolChoice, withEveryChoice } from './llama-cpp.ts';
import { repairHistory } from './repair-history.ts';
import { repairPrompt } from './repair-prompt.ts';
import { repairSettings, toolChoiceOf } from './repair-settings.ts';
import { ChatStreamTracker, readChatFacts } from './stream-tracker.ts';
import { outputLimitField } from './targets.ts';

/** Compatible servers let these override the output limit. */
const RIVAL_LIMIT_FIELDS = ['n_predict', 'num_predict', 'max_new_tokens', 'max_output_tokens'];

/** Returns the names of the members to remove. */
function setOutputLimit(
  { latin1View }: RequestBody,
  splice: Splice,
  target: WireTarget,
  limit: number,
  adjust: Adjust,
): string[] {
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
  return [...OUTPUT_LIMIT_FIELDS.filter((name) => name !== field), 'models'];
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

export function chatPassthrough(request: CallerRequest, target: WireTarget, endpoint: Endpoint): Exchange {
  const { body } = request;
  const choices = body.latin1View.get('n').asNumber() ?? 1;
  const { usagePerChoice } = target.profile;
  let sentLimit = 0;
  let watch: Watch | undefined;
  return passthroughExchange(request, target, {
    endpoint,
    minOutputTokens: 1,
    edit(splice, outputLimit, adjust) {
      const fields = body.latin1View;
      const unwanted = setOutputLimit(body, splice, target, outputLimit, adjust);
      if (request.stream) askForUsage(body, splice);
      unwanted.push(...repairSettings(fields, splice, target, adjust));
      splice.removeMembers(fields, (name) => unwanted.includes(name));
      repairHistory(body, splice, target);
      repairPrompt(fields, splice, target.profile, adjust);
      sentLimit = outputLimit;
      watch = watchToolChoice(toolChoiceOf(fields), target, adjust);
    },
    readFacts(answer) {
      watch?.(answer);
      const facts = readChatFacts(answer);
      const isShort = request.choices > 1 && (usagePerChoice ?? isFromLlamaCpp(answer));
      return isShort ? withEveryChoice(facts, answer, sentLimit) : facts;
    },
    stream: {
      tracker: () =>
        new ChatStreamTracker(choices, asksForUsage(body.latin1View), {
          usagePerChoice,
          usages: request.choices,
          watch,
        }),
      ending: () => new ChatEnding(choices, asksForUsage(body.latin1View), shownModel(target.target.model)),
    },
  });
}
