/** OpenAI's conversations, and the lists of items that it gives. */
import { z } from 'zod';
import type { Json } from '../../json.ts';
import { demand, freshId, shaped } from '../vendor.ts';
import type { Account, AccountRequest, AccountRoutes } from './account.ts';

const MAX_ITEMS_AT_ONCE = 20;

const metadata = z.record(z.string().max(64), z.string().max(512)).nullable();
const items = z.array(z.looseObject({})).max(MAX_ITEMS_AT_ONCE);

/** An item as the vendor keeps it: with an id and a type, and with its text as a part. */
export function keptItem({ content, ...item }: Json): Json {
  const type = item.role === 'assistant' ? 'output_text' : 'input_text';
  const parts = typeof content === 'string' ? [{ type, text: content }] : content;
  return { id: freshId('msg_'), type: 'message', status: 'completed', ...item, content: parts };
}

function listOf(data: Json[], has_more = false) {
  return { object: 'list', data, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null, has_more };
}

export function pageOf(all: Json[], query: URLSearchParams) {
  const ordered = query.get('order') === 'asc' ? all : all.toReversed();
  const start = ordered.findIndex(({ id }) => id === query.get('after')) + 1;
  demand(start > 0 || !query.has('after'), `Item with id '${query.get('after')}' not found.`, 404);
  const end = start + Number(query.get('limit') ?? 20);
  return listOf(ordered.slice(start, end), end < ordered.length);
}

export class Conversations {
  readonly all = new Map<string, { heading: Json; items: Json[] }>();
}

function find({ params: { id = '' } }: AccountRequest, account: Account) {
  const conversation = account.of(Conversations).all.get(id);
  demand(conversation, `Conversation with id '${id}' not found.`, 404);
  return conversation;
}

function findItem(request: AccountRequest, account: Account) {
  const item = find(request, account).items.find(({ id }) => id === request.params.item);
  demand(item, `Item with id '${request.params.item}' not found in conversation.`, 404);
  return item;
}

export const CONVERSATIONS: AccountRoutes = {
  'POST conversations'({ body = {} }, account) {
    const given = shaped(z.strictObject({ items: items.nullish(), metadata: metadata.optional() }), body);
    const heading = {
      id: freshId('conv_'),
      object: 'conversation',
      created_at: 1_800_000_000,
      metadata: given.metadata ?? {},
    };
    account.of(Conversations).all.set(heading.id, { heading, items: (given.items ?? []).map(keptItem) });
    return heading;
  },
  'GET conversations/:id': (request, account) => find(request, account).heading,
  'POST conversations/:id': (request, account) =>
    Object.assign(find(request, account).heading, shaped(z.strictObject({ metadata }), request.body)),
  'DELETE conversations/:id'(request, account) {
    const { id } = find(request, account).heading;
    account.of(Conversations).all.delete(id);
    return { id, object: 'conversation.deleted', deleted: true };
  },
  'GET conversations/:id/items': (request, account) => pageOf(find(request, account).items, request.query),
  'POST conversations/:id/items'(request, account) {
    const added = shaped(z.strictObject({ items }), request.body).items.map(keptItem);
    find(request, account).items.push(...added);
    return listOf(added);
  },
  'GET conversations/:id/items/:item': findItem,
  'DELETE conversations/:id/items/:item'(request, account) {
    const conversation = find(request, account);
    conversation.items.splice(conversation.items.indexOf(findItem(request, account)), 1);
    return conversation.heading;
  },
};
