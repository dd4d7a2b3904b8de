/** Answers `GET /v1/files` a page at a time, in the form of the caller's vendor. */
import { LRUCache } from 'lru-cache';
import { gatewayError } from '../../../base/errors.ts';
import type { Services } from '../../../pipeline/call.ts';
import { type BucketSize, Buckets } from '../../../pipeline/floods/buckets.ts';
import { type Outgoing, outgoingJson } from '../../../pipeline/outgoing.ts';
import type { AccountApi } from '../../../providers/accounts.ts';
import type { RouteCall } from '../../caller-api.ts';
import { apiOf } from './accounts.ts';
import { gatherFiles, type ListedFile } from './listing.ts';
import type { StoredFiles } from './store.ts';

const LIMITS: Record<AccountApi, { usual: number; most: number }> = {
  openai: { usual: 10_000, most: 10_000 },
  anthropic: { usual: 20, most: 1_000 },
};

const CURSORS = ['after', 'after_id', 'before_id', 'page'];

/** Gathering reads whole accounts, so each tenant may do it 30 times at once at each replica, and then once a second. */
const GATHERINGS: BucketSize = { burst: 30, refillMs: 1_000 };

/** Later pages come from what the first one gathered, for this long and up to this many files in all. */
const KEEP_LISTING = { ttl: 60_000, maxSize: 100_000 };

function limitOf({ query }: RouteCall, api: AccountApi): number {
  const { usual, most } = LIMITS[api];
  const limit = Number(query.get('limit') ?? usual);
  if (Number.isInteger(limit) && limit >= 1 && limit <= most) return limit;
  throw gatewayError('invalid_request', `\`limit\` must be a whole number from 1 to ${most}.`, { param: 'limit' });
}

function isAscending({ query }: RouteCall): boolean {
  const order = query.get('order') ?? 'desc';
  if (order === 'asc' || order === 'desc') return order === 'asc';
  throw gatewayError('invalid_request', '`order` must be "asc" or "desc".', { param: 'order' });
}

function filterOf({ query }: RouteCall): (file: ListedFile) => boolean {
  const ids = new Set([...query.getAll('ids'), ...query.getAll('ids[]')].flatMap((each) => each.split(',')));
  const purpose = query.get('purpose');
  return (file) =>
    file.view !== undefined && (ids.size === 0 || ids.has(file.id)) && (purpose === null || file.purpose === purpose);
}

export class FileLists {
  readonly #services: Services;
  readonly #store: StoredFiles;
  readonly #gatherings: Buckets;
  readonly #listings = new LRUCache<string, ListedFile[]>({
    ...KEEP_LISTING,
    sizeCalculation: (files) => files.length + 1,
  });

  constructor(services: Services, store: StoredFiles) {
    this.#services = services;
    this.#store = store;
    this.#gatherings = new Buckets(services.clock);
  }

  async page(call: RouteCall): Promise<Outgoing> {
    const api = apiOf(call);
    const limit = limitOf(call, api);
    const cursorName = CURSORS.find((name) => call.query.get(name));
    const cursor = cursorName && (call.query.get(cursorName) as string);
    const isBackwards = cursorName === 'before_id';
    const isReversed = isAscending(call) !== isBackwards;
    if (cursor) await this.#services.objects.providerOf(call.caller.tenant, 'file', cursor, cursorName);
    const listing = await this.#listing(call, cursor);
    const ordered = isReversed ? listing.toReversed() : listing;
    // A cursor that its vendor has deleted has no place. Starting again suits a caller that deletes as it goes.
    const rest = ordered.slice(ordered.findIndex(({ id }) => id === cursor) + 1).filter(filterOf(call));
    const files = isBackwards ? rest.slice(0, limit).reverse() : rest.slice(0, limit);
    const hasMore = rest.length > limit;
    const lastId = files.at(-1)?.id ?? null;
    const page = { data: files.map(({ view }) => view), first_id: files[0]?.id ?? null, last_id: lastId };
    const own = api === 'openai' ? { object: 'list' } : { next_page: hasMore && !isBackwards ? lastId : null };
    return outgoingJson({ ...own, ...page, has_more: hasMore });
  }

  async #listing(call: RouteCall, cursor: string | undefined): Promise<ListedFile[]> {
    const { tenant } = call.caller;
    const name = `${apiOf(call)} ${tenant}`;
    const kept = this.#listings.get(name);
    if (kept?.some(({ id }) => id === cursor)) return kept;
    if (!this.#gatherings.take(tenant, GATHERINGS))
      throw gatewayError('rate_limited', 'This tenant is listing its files too often.', { retryAfterSeconds: 1 });
    const listing = await gatherFiles(this.#services, this.#store, call);
    this.#listings.set(name, listing);
    return listing;
  }
}
