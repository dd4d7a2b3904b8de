/** The routes of a response that its vendor keeps. None of them is charged. */
import { type CallError, gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { cleanLabel } from '../../base/text.ts';
import { GATEWAY_ITEM_ID } from '../../dialects/responses/items.ts';
import { jobIdOf, SETTLE_WAIT_MS, tryToCancel } from '../../pipeline/attempt/background-job.ts';
import type { Services } from '../../pipeline/call.ts';
import type { Answer } from '../../pipeline/outcome.ts';
import { type Outgoing, outgoingJson } from '../../pipeline/outgoing.ts';
import { openAccount } from '../../pipeline/upstream/account.ts';
import type { CallerRoute, RouteCall } from '../caller-api.ts';
import type { FeatureContext } from '../feature.ts';
import { ask, findOwned, isGone, type Owned, requestFor } from './access.ts';
import { listItems } from './items.ts';
import { resumedStream, takeIn } from './shown.ts';

/** The id's form alone says so, which tells nobody whether another tenant has such a response. */
function notAtVendor(id: string): CallError {
  const message =
    `No provider keeps the response "${cleanLabel(id)}": an id of this form belongs to an answer that the gateway ` +
    "translated. Only an answer from a provider's own Responses API can be read again.";
  return gatewayError('not_found', message);
}

function findResponse(services: Services, call: RouteCall): Promise<Owned> {
  const id = call.params.id ?? '';
  if (GATEWAY_ITEM_ID.test(id)) throw notAtVendor(id);
  return findOwned(services, call, 'response');
}

async function showResponse(context: FeatureContext, owned: Owned, response: JsonNode): Promise<Outgoing> {
  const body = (await takeIn(context.services, owned, response)) ?? response.raw();
  return shown(context, owned, { body });
}

async function shown(context: FeatureContext, { call, id }: Owned, answer: Answer): Promise<Outgoing> {
  const allowed = await context.readBack().show(call, id, answer);
  return 'body' in allowed ? outgoingJson(allowed.body) : { status: 200, headers: {}, stream: allowed.stream };
}

async function retrieve(context: FeatureContext, call: RouteCall): Promise<Outgoing> {
  const { services } = context;
  const owned = await findResponse(services, call);
  if (call.query.get('stream')?.toLowerCase() !== 'true')
    return showResponse(context, owned, await ask(services, owned, { method: 'GET' }));
  const { body } = await openAccount(services, { ...requestFor(owned, { method: 'GET' }), mayBeSilent: true });
  // Nothing reads the body if the policy refuses first, and an error that nobody hears would end the process.
  body.on('error', () => {});
  return shown(context, owned, { stream: resumedStream(services, owned, body) }).catch((error) => {
    body.destroy();
    throw error;
  });
}

async function cancel(context: FeatureContext, call: RouteCall): Promise<Outgoing> {
  const owned = await findResponse(context.services, call);
  return showResponse(context, owned, await ask(context.services, owned, { method: 'POST', below: '/cancel' }));
}

/** A response's usage goes with it, so one that has not been charged is first stopped and charged. */
async function settleFirst(services: Services, { call, id, provider }: Owned): Promise<void> {
  const { tenant } = call.caller;
  if ((await services.jobs.find(tenant, jobIdOf(id))) === undefined) return;
  await tryToCancel(services, provider, id);
  if (await services.jobs.hurry(tenant, jobIdOf(id), SETTLE_WAIT_MS)) return;
  const message = `The response "${cleanLabel(id)}" cannot be deleted until it has ended and been charged. Try again.`;
  throw gatewayError('conflict', message, { retryAfterSeconds: 1 });
}

/** The gateway's own copy goes too, or a later call could still continue from it. */
async function remove({ services, readBack }: FeatureContext, call: RouteCall): Promise<Outgoing> {
  const id = call.params.id ?? '';
  const deleted = outgoingJson({ id, object: 'response', deleted: true });
  if (GATEWAY_ITEM_ID.test(id) && (await readBack().forget(call.caller, id))) return deleted;
  const owned = await findResponse(services, call);
  await settleFirst(services, owned);
  const hadCopy = await readBack().forget(call.caller, id);
  try {
    return outgoingJson((await ask(services, owned, { method: 'DELETE' })).raw());
  } catch (error) {
    if (hadCopy && isGone(error)) return deleted;
    throw error;
  }
}

export function responseRoutes(context: FeatureContext): CallerRoute[] {
  const url = '/v1/responses/:id';
  return [
    { method: 'GET', url, summary: 'Read a response, or resume its stream', handle: (call) => retrieve(context, call) },
    { method: 'DELETE', url, summary: 'Delete a response', handle: (call) => remove(context, call) },
    {
      method: 'POST',
      url: `${url}/cancel`,
      summary: 'Cancel a background response',
      handle: (call) => cancel(context, call),
    },
    {
      method: 'GET',
      url: `${url}/input_items`,
      summary: "List a response's input",
      handle: async (call) => listItems(context, await findResponse(context.services, call), '/input_items'),
    },
  ];
}
