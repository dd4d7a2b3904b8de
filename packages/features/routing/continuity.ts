import { gatewayError } from '../../base/errors.ts';
import { cleanLabel } from '../../base/text.ts';
import { sleep } from '../../base/waiting.ts';
import { HOW_TO_CONTINUE } from '../../dialects/responses/references.ts';
import type { StoredResponse } from '../../ledger/index.ts';
import type { ModelCall, Services, Stage } from '../../pipeline/call.ts';

/** The answer may have been given a moment ago, and not be in the ledger yet. */
const LOOK_UP_DELAYS_MS = [0, 100, 200, 400, 800, 1_500];

async function findStored(
  { ledger }: Services,
  tenant: string,
  responseId: string,
): Promise<StoredResponse | undefined> {
  for (const delayMs of LOOK_UP_DELAYS_MS) {
    if (delayMs > 0) await sleep(delayMs);
    const found = await ledger.findResponse(tenant, cleanLabel(responseId));
    if (found !== undefined) return found;
  }
  return undefined;
}

/** A conversation has an owner like any other object, and must not carry a response past this check. OpenAI refuses both too. */
function withConversationAlone(call: ModelCall): ModelCall {
  const param = 'previous_response_id';
  if (!call.request.body.latin1View.get(param).present) return call;
  throw gatewayError('invalid_request', `\`${param}\` cannot be used with \`conversation\`.`, { param });
}

/**
 * Keeps a request that continues a stored response with the provider that holds it. Tenants share the gateway's
 * provider keys, so only the tenant that made a response may name it. The provider bills the stored conversation as
 * input again, so the hold covers it.
 */
export function continuity(services: Services): Stage {
  return (call, next) => {
    const { providerState, providerStateId = '' } = call.request;
    if (providerState === undefined) return next(call);
    if (providerState === 'conversation') return next(withConversationAlone(call));
    return findStored(services, call.labels.tenant, providerStateId).then((stored) => {
      const provider = stored?.provider;
      const targets = call.targets.filter(({ providerName }) => providerName === provider);
      if (targets.length > 0) return next({ ...call, targets, storedTokens: stored?.tokens });
      const cause =
        provider === undefined
          ? 'is not a response that this tenant got through this gateway'
          : `is kept by the provider "${provider}", which cannot serve this request`;
      const canBeStored = provider !== undefined && providerState === 'previous_response_id';
      const remedy = canBeStored ? HOW_TO_CONTINUE : 'Send the whole conversation as input instead.';
      const message = `${providerState} "${cleanLabel(providerStateId)}" ${cause}. ${remedy}`;
      throw gatewayError('invalid_request', message, { param: providerState });
    });
  };
}
