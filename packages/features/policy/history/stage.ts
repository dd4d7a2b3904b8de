import { gatewayError } from '../../../base/errors.ts';
import { cleanLabel } from '../../../base/text.ts';
import { policyOf } from '../../../config/schema/policy.ts';
import { GATEWAY_ITEM_ID } from '../../../dialects/responses/items.ts';
import {
  canNameAnswers,
  HOW_TO_CONTINUE,
  type Reference,
  referencesOf,
} from '../../../dialects/responses/references.ts';
import type { Bytes } from '../../../dialects/wire.ts';
import { step } from '../../../pipeline/attempt/misses.ts';
import type { Handler, ModelCall, Services, Stage } from '../../../pipeline/call.ts';
import { derivedStream, type Outcome } from '../../../pipeline/outcome.ts';
import { asCallError } from '../../../pipeline/refusals.ts';
import type { Target } from '../../../pipeline/resolve/routes.ts';
import { following, isProviderLimit, TOOLS_RUN_HEADER, withAdjustment } from '../../outcomes.ts';
import { type Restored, restore, withoutItemIds } from './restore.ts';
import type { ResponseStore } from './store.ts';

/** After these, the targets that the request was kept from may still answer. */
const CODES_OF_NO_ANSWER = new Set(['provider_rate_limited', 'no_provider_available']);
const FORGOTTEN = /previous_response_not_found|(?:previous response|item) with id .{0,300} not found/i;
/** In a string its quotes would be escaped, so this matches only the answer's own field. */
const NO_PREVIOUS_ID = /"previous_response_id":\s*null/g;

function notKept({ id, param }: Reference): Error {
  const message = `"${cleanLabel(id)}" was not kept by the provider that made it, nor by the gateway. ${HOW_TO_CONTINUE}`;
  return gatewayError('not_found', message, { param });
}

/** The provider did not see `previous_response_id`, but the caller expects the answer to repeat it. */
function naming(previousId: string | undefined, answer: Outcome['answer']): Outcome['answer'] {
  if (previousId === undefined || 'error' in answer) return answer;
  const field = `"previous_response_id":${JSON.stringify(previousId)}`;
  const named = (bytes: Bytes): string => bytes.toString().replace(NO_PREVIOUS_ID, () => field);
  if ('body' in answer) return { body: named(answer.body) };
  const stream = derivedStream(answer.stream, async function* () {
    for await (const chunk of answer.stream) yield named(chunk);
  });
  return { stream };
}

async function sendRestored(call: ModelCall, next: Handler, { request, isMasked }: Restored): Promise<Outcome> {
  const outcome = await next({ ...call, request });
  const named = { ...outcome, answer: naming(call.request.providerStateId, outcome.answer) };
  return isMasked ? withAdjustment(named, 'input.masked') : named;
}

/** Whether the gateway found no provider to take the request as it stands, as opposed to a provider refusing it. */
function isUnsendable({ answer, servedBy }: Outcome): boolean {
  return 'error' in answer && answer.error.code === 'invalid_request' && servedBy === undefined;
}

/** The provider no longer has what the request names, or is a server that never stores. */
function hasForgotten({ answer, servedBy }: Outcome): boolean {
  return 'error' in answer && servedBy !== undefined && FORGOTTEN.test(`${answer.error.code} ${answer.error.message}`);
}

/** The targets that could answer with the stored copy, after the request as it stands has ended so. */
function targetsAfter(call: ModelCall, outcome: Outcome): Target[] {
  const { answer, notes, trail } = outcome;
  if (!('error' in answer) || notes?.[TOOLS_RUN_HEADER] !== undefined) return [];
  if (isUnsendable(outcome) || hasForgotten(outcome)) return call.targets;
  if (!CODES_OF_NO_ANSWER.has(answer.error.code) && !isProviderLimit(call, answer.error)) return [];
  return call.targets.filter((target) => !trail.some((each) => each.startsWith(step(target, ''))));
}

/** The provider that keeps a conversation has all of it, so the gateway's copy is only for when that one cannot answer. */
async function sendToKeeperFirst(
  { logger }: Services,
  call: ModelCall,
  next: Handler,
  restoreRequest: () => Promise<Restored>,
): Promise<Outcome> {
  const first = await next(call);
  const targets = targetsAfter(call, first);
  if (targets.length === 0) return first;
  let restored: Restored;
  try {
    restored = await restoreRequest();
  } catch (thrown) {
    if (!isUnsendable(first)) return first;
    return { ...first, answer: { error: asCallError(thrown, logger, call.labels.requestId) } };
  }
  const request = hasForgotten(first) ? withoutItemIds(restored.request) : restored.request;
  const second = await sendRestored({ ...call, targets }, next, { ...restored, request });
  // The keeper's failure may pass, which the caller must still be told.
  return isUnsendable(second) && !isUnsendable(first) ? first : following(first, second);
}

/** Gives a request that names earlier responses or items their stored copies, where no provider has them to hand. */
export function restoring(services: Services, store: ResponseStore): Stage {
  return (call, next) => {
    const { request, incoming, labels } = call;
    if (!canNameAnswers(request) || request.providerState === 'conversation') return next(call);
    const references = referencesOf(request.body.latin1View);
    if (references.length === 0) return next(call);
    const keptByNoProvider = references.find(({ id }) => GATEWAY_ITEM_ID.test(id));
    const { retention, ttlMs = 0 } = policyOf(incoming.caller.tenantSettings);
    if (!retention?.content) {
      if (keptByNoProvider) throw notKept(keptByNoProvider);
      return next(call);
    }
    const restoreRequest = (): Promise<Restored> => restore(store, { tenant: labels.tenant, ttlMs }, request);
    if (keptByNoProvider) return restoreRequest().then((restored) => sendRestored(call, next, restored));
    return sendToKeeperFirst(services, call, next, restoreRequest);
  };
}
