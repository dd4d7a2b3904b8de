// Requests that continue what a provider stores: a response, Anthropic's thread, or a conversation. The provider bills all
// of that as input again, so a hold needs its size, which no request shows.
import { gatewayError } from '../../base/errors.ts';
import { cleanLabel } from '../../base/text.ts';
import { HOW_TO_CONTINUE } from '../../dialects/responses/references.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { AttemptReport, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { objectNotFound } from '../../pipeline/objects/objects.ts';
import { holdersAmong } from '../../pipeline/objects/targets.ts';

/** The largest context of the models that store conversations. */
const MAX_CONTEXT_TOKENS = 1_050_000;
/** The most that those models write in one answer. */
const MAX_ANSWER_TOKENS = 128_000;

const SEND_IT_WHOLE = 'Send the whole conversation as input instead.';

export function conversationOf({ providerState, providerStateId }: CallerRequest): string | undefined {
  return providerState === 'conversation' ? providerStateId : undefined;
}

/** What has no known size is held as if it filled the model's context. */
function withStored(call: ModelCall, tokens: number | undefined): ModelCall {
  const contexts = call.targets.map(({ target }) => target.contextTokens ?? MAX_CONTEXT_TOKENS);
  return { ...call, storedTokens: tokens ?? Math.max(0, ...contexts) };
}

/** A conversation has an owner like any other object, and must not carry a response past this check. OpenAI refuses both too. */
function withConversationAlone(call: ModelCall): ModelCall {
  const param = 'previous_response_id';
  if (!call.request.body.latin1View.get(param).present) return call;
  throw gatewayError('invalid_request', `\`${param}\` cannot be used with \`conversation\`.`, { param });
}

/** Only the tenant that got a response may continue it, whatever `foreignIds` says, and only at the account that keeps it. */
export function continuity({ objects }: Services): Stage {
  return (call, next) => {
    const { providerState: param, providerStateId: id = '' } = call.request;
    if (param === undefined) return next(call);
    if (param === 'conversation') return next(withConversationAlone(call));
    const isResponse = param === 'previous_response_id';
    return objects.findResponse(call.labels.tenant, id).then((stored) => {
      if (stored === undefined)
        throw objectNotFound(isResponse ? 'response' : 'message', id, param, ` ${SEND_IT_WHOLE}`);
      const targets = holdersAmong(call.routes.config, call.targets, stored.providers);
      if (targets.length > 0) return next(withStored({ ...call, targets }, stored.tokens));
      const cause = `is kept by the provider "${stored.providers[0]}", which cannot serve this request`;
      const message = `${param} "${cleanLabel(id)}" ${cause}. ${isResponse ? HOW_TO_CONTINUE : SEND_IT_WHOLE}`;
      throw gatewayError('invalid_request', message, { param });
    });
  };
}

/** A call that was cut off may have run on unseen, and have added its input and a whole answer. */
function noteGrowth({ objects }: Services, { call, used, ending, estimated }: AttemptReport): void {
  const { request, incoming, labels } = call;
  const id = conversationOf(request);
  if (id === undefined) return;
  if (used !== undefined) objects.noteConversationSize(id, used.usage.inputTokens + used.usage.outputTokens);
  if (!estimated || ending.status === 'ok') return;
  const tokens = incoming.body.length + (request.outputLimit ?? MAX_ANSWER_TOKENS);
  // The note is sent again until the log has it.
  objects.growConversation(labels.tenant, id, tokens).catch(() => {});
}

export function sizingConversations(services: Services): Stage {
  services.events.on('attemptEnded', (report) => noteGrowth(services, report));
  return (call, next) => {
    const id = conversationOf(call.request);
    if (id === undefined) return next(call);
    return services.objects.sizeOfConversation(call.labels.tenant, id).then((tokens) => next(withStored(call, tokens)));
  };
}
