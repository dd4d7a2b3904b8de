/** Lists a tenant's batches from the gateway's own records, so that no other's can be among them. */
import { type Objects, objectNotFound } from '../../../pipeline/objects/objects.ts';
import { type Outgoing, outgoingJson } from '../../../pipeline/outgoing.ts';
import type { AccountApi } from '../../../providers/accounts.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { BatchObject } from '../batch.ts';
import type { BatchStore } from '../store.ts';
import type { Backends } from './intake.ts';
import { invalid } from './source.ts';

interface ListParts {
  store: BatchStore;
  backends: Backends;
  objects: Objects;
}

const USUAL_LIMIT = 20;

/** Each vendor's longest page, the names of its cursors, and what else its pages have. */
const PAGING = {
  openai: { mostLimit: 100, after: 'after', before: undefined, fields: { object: 'list' } },
  anthropic: { mostLimit: 1_000, after: 'after_id', before: 'before_id', fields: {} },
} as const;

function limitOf({ query }: RouteCall, most: number): number {
  const limit = Number(query.get('limit') ?? USUAL_LIMIT);
  if (Number.isInteger(limit) && limit >= 1 && limit <= most) return limit;
  throw invalid(`\`limit\` must be a whole number from 1 to ${most}.`, 'limit');
}

async function cursorOf(
  { store, objects }: ListParts,
  api: AccountApi,
  call: RouteCall,
  name?: string,
): Promise<number | undefined> {
  const id = name && call.query.get(name);
  if (!id) return undefined;
  await objects.providerOf(call.caller.tenant, 'batch', id, name);
  const position = await store.positionOf(call.caller.tenant, api, id);
  if (position === undefined) throw objectNotFound('batch', id, name);
  return position;
}

export async function listBatches(parts: ListParts, api: AccountApi, call: RouteCall): Promise<Outgoing> {
  const { store, backends } = parts;
  const paging = PAGING[api];
  const limit = limitOf(call, paging.mostLimit);
  const after = await cursorOf(parts, api, call, paging.after);
  const before = await cursorOf(parts, api, call, paging.before);
  const found = await store.list(call.caller.tenant, api, { limit, after, before });
  const data: BatchObject[] = [];
  for (const batch of found.slice(0, limit)) data.push(await backends[batch.runner].listed(batch, call));
  if (before !== undefined) data.reverse();
  const ends = { first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null };
  return outgoingJson({ ...paging.fields, data, ...ends, has_more: found.length > limit });
}
