/** The routes of a conversation that a vendor keeps. None is charged: its items are, as the input of later calls. */
import { gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { chooseAccount } from '../../pipeline/accounts.ts';
import { recordShown } from '../../pipeline/objects/shown.ts';
import { type Outgoing, outgoingJson } from '../../pipeline/outgoing.ts';
import { askAccount } from '../../pipeline/upstream/account.ts';
import type { CallerRoute, RouteCall } from '../caller-api.ts';
import type { FeatureContext } from '../feature.ts';
import { type Ask, ask, askNaming, findOwned, type Owned, parsedAnswer } from './access.ts';
import { readAddition } from './additions.ts';
import { listItems, showItems } from './items.ts';

type Action = (context: FeatureContext, owned: Owned) => Promise<Outgoing>;

async function create(context: FeatureContext, call: RouteCall): Promise<Outgoing> {
  const { services } = context;
  const { tenant } = call.caller;
  const { provider } = chooseAccount(services, call, 'openai');
  const { body, tokens } = await readAddition(context, call, provider, ['items', 'metadata']);
  const signal = call.cancellation.signal();
  const answer = await askAccount(services, { provider, method: 'POST', path: 'conversations', body, signal });
  const id = parsedAnswer(provider, answer).get('id').asString();
  if (!id) throw gatewayError('no_provider_available', `The provider "${provider}" gave the conversation no id.`);
  await services.objects.record(tenant, provider, [{ kind: 'conversation', id }]);
  if (tokens > 0) await services.objects.growConversation(tenant, id, tokens);
  return outgoingJson(answer, { 'x-tollgate-provider': provider });
}

async function passOn({ services }: FeatureContext, owned: Owned, request: Ask): Promise<Outgoing> {
  return outgoingJson((await ask(services, owned, request)).raw());
}

const read: Action = (context, owned) => passOn(context, owned, { method: 'GET' });

const remove: Action = (context, owned) => passOn(context, owned, { method: 'DELETE' });

const update: Action = async (context, owned) => {
  const { body } = await readAddition(context, owned.call, owned.provider, ['metadata']);
  return passOn(context, owned, { method: 'POST', body });
};

/** The size grows first, so that no call can find the items at the provider and be held without them. */
const addItems: Action = async (context, owned) => {
  const { services } = context;
  const { call, id, provider } = owned;
  const { body, tokens } = await readAddition(context, call, provider, ['items']);
  if (tokens > 0) await services.objects.growConversation(call.caller.tenant, id, tokens);
  const list = await ask(services, owned, { method: 'POST', below: '/items', body });
  await recordShown(services, call.caller.tenant, provider, 'responses', [list]);
  return outgoingJson(list.raw());
};

function askForItem({ services }: FeatureContext, owned: Owned, method: Ask['method']): Promise<JsonNode> {
  const id = owned.call.params.item ?? '';
  return askNaming(services, owned, { id }, { method, below: `/items/${encodeURIComponent(id)}` });
}

const readItem: Action = async (context, owned) => {
  const item = await askForItem(context, owned, 'GET');
  await showItems(context, owned, [item]);
  return outgoingJson(item.raw());
};

const removeItem: Action = async (context, owned) => outgoingJson((await askForItem(context, owned, 'DELETE')).raw());

const ACTIONS: [CallerRoute['method'], below: string, summary: string, Action][] = [
  ['GET', '', 'Read a conversation', read],
  ['POST', '', "Change a conversation's metadata", update],
  ['DELETE', '', 'Delete a conversation', remove],
  ['GET', '/items', "List a conversation's items", (context, owned) => listItems(context, owned, '/items')],
  ['POST', '/items', 'Add items to a conversation', addItems],
  ['GET', '/items/:item', 'Read an item of a conversation', readItem],
  ['DELETE', '/items/:item', 'Delete an item of a conversation', removeItem],
];

export function conversationRoutes(context: FeatureContext): CallerRoute[] {
  return [
    {
      method: 'POST',
      url: '/v1/conversations',
      summary: 'Make a conversation',
      handle: (call) => create(context, call),
    },
    ...ACTIONS.map(
      ([method, below, summary, action]): CallerRoute => ({
        method,
        url: `/v1/conversations/:id${below}`,
        summary,
        handle: async (call) => action(context, await findOwned(context.services, call, 'conversation')),
      }),
    ),
  ];
}
