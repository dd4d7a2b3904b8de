import type { Digests } from '../../cell-client/digests.ts';
import type { CacheConfig } from '../../config/schema/cache.ts';
import { retentionMs } from '../../config/schema/policy.ts';
import type { TenantSettings } from '../../contracts/settings.ts';
import { isItemReference } from '../../dialects/responses/inspect.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { ModelCall } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import { keyOf } from './key.ts';

/** Fields that name something which the provider keeps or runs, and which can change behind the same request. */
const STATEFUL_FIELDS = ['prompt', 'container', 'mcp_servers', 'thread'];

/** One request's place in the cache. */
export interface Slot {
  id: string;
  call: ModelCall;
  config: CacheConfig;
  lifetimeMs: number;
  /** The oldest answer that the caller takes. With 0 it gets a fresh one, which replaces the entry. */
  maxAgeMs: number;
  /** The store has failed this request once, and is not waited for again. */
  isStoreDown: boolean;
}

export function lifetimeMsOf({ ttl }: CacheConfig, tenant: TenantSettings | undefined): number {
  return Math.min(ttl, (tenant && retentionMs(tenant)) ?? Infinity);
}

function namesState({ providerState, body: { latin1View } }: CallerRequest): boolean {
  const tools = latin1View.get('tools').asArray();
  return (
    providerState !== undefined ||
    STATEFUL_FIELDS.some((name) => latin1View.get(name).present) ||
    tools.some((tool) => tool.get('type').value === 'mcp') ||
    latin1View.get('input').asArray().some(isItemReference)
  );
}

function maxAgeMsOf(directives: string[]): number {
  if (directives.includes('no-cache')) return 0;
  const seconds = directives.map((directive) => /^max-age="?(\d+)"?$/.exec(directive)?.[1]).find(Boolean);
  return seconds === undefined ? Infinity : Number(seconds) * 1_000;
}

/** Undefined for a request that the cache must neither answer nor keep. */
export function slotOf(digests: Digests, call: ModelCall, config: CacheConfig): Slot | undefined {
  const { headers, caller } = call.incoming;
  const directives = (headerText(headers, 'cache-control') ?? '').split(',').map((each) => each.trim().toLowerCase());
  const lifetimeMs = lifetimeMsOf(config, caller.tenantSettings);
  if (lifetimeMs <= 0 || directives.includes('no-store')) return undefined;
  // Gateway tools have side effects, and a pinned request is there to test its target.
  if (headerText(headers, 'x-tollgate-tools') !== undefined || call.isPinned || namesState(call.request))
    return undefined;
  const maxAgeMs = Math.min(lifetimeMs, maxAgeMsOf(directives));
  return { id: keyOf(digests, call), call, config, lifetimeMs, maxAgeMs, isStoreDown: false };
}
