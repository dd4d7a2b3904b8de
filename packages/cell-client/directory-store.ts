import { createStore, type EventFromStore } from '@xstate/store';
import { OrderedMap } from 'immutable';
import type {
  BreakerEntry,
  DirectoryEntry,
  JobsEntry,
  KeyEntry,
  OrganisationEntry,
  PricesEntry,
  RulesEntry,
  TenantEntry,
} from '../contracts/directory.ts';

/** The tables are persistent maps, so a change makes a new state without copying thousands of entries. */
export interface DirectoryState {
  tenants: OrderedMap<string, TenantEntry>;
  keys: OrderedMap<string, KeyEntry>;
  breakers: OrderedMap<string, BreakerEntry>;
  rules: OrderedMap<number, RulesEntry>;
  jobs: OrderedMap<number, JobsEntry>;
  organisation: OrganisationEntry | undefined;
  prices: PricesEntry | undefined;
}

export type DirectoryEvent = EventFromStore<ReturnType<typeof createDirectoryStore>>;

export function keyId(tenant: string, name: string): string {
  return `${tenant}/${name}`;
}

export function selectEntries(state: DirectoryState, kind: DirectoryEntry['kind']): DirectoryEntry[] {
  if (kind === 'organisation' || kind === 'prices') return [state[kind] ?? []].flat();
  const { tenants: tenant, keys: key, breakers: breaker, rules, jobs } = state;
  return [...{ tenant, key, breaker, rules, jobs }[kind].values()];
}

/** The result changes with the settings of the key, of its tenant and of the organisation. */
export function selectSettingsVersion(state: DirectoryState, tenant: string, key: string): string {
  const entries = [state.tenants.get(tenant), state.keys.get(keyId(tenant, key)), state.organisation];
  return entries.map((entry) => entry?.version).join();
}

/** Entries arrive from replies and from the log, in any order and perhaps twice. */
function isNewer(entry: DirectoryEntry, known: DirectoryEntry | undefined): boolean {
  return known === undefined || entry.version > known.version;
}

/** Makes the store of a directory. It has one event for each kind of entry, and ignores a stale entry. */
export function createDirectoryStore(onKeyChanged: (before: KeyEntry | undefined, after: KeyEntry) => void) {
  const context: DirectoryState = {
    tenants: OrderedMap(),
    keys: OrderedMap(),
    breakers: OrderedMap(),
    rules: OrderedMap(),
    jobs: OrderedMap(),
    organisation: undefined,
    prices: undefined,
  };
  return createStore({
    context,
    on: {
      tenantChanged(state, { entry }: { entry: TenantEntry }) {
        if (!isNewer(entry, state.tenants.get(entry.tenant))) return state;
        return { ...state, tenants: state.tenants.set(entry.tenant, entry) };
      },
      keyChanged(state, { entry }: { entry: KeyEntry }, enqueue) {
        const id = keyId(entry.tenant, entry.name);
        const known = state.keys.get(id);
        if (!isNewer(entry, known)) return state;
        enqueue.effect(() => onKeyChanged(known, entry));
        return { ...state, keys: state.keys.set(id, entry) };
      },
      breakerChanged(state, { entry }: { entry: BreakerEntry }) {
        if (!isNewer(entry, state.breakers.get(entry.provider))) return state;
        return { ...state, breakers: state.breakers.set(entry.provider, entry) };
      },
      rulesChanged(state, { entry }: { entry: RulesEntry }) {
        if (!isNewer(entry, state.rules.get(entry.partition))) return state;
        return { ...state, rules: state.rules.set(entry.partition, entry) };
      },
      jobsChanged(state, { entry }: { entry: JobsEntry }) {
        return state.jobs.has(entry.partition) ? state : { ...state, jobs: state.jobs.set(entry.partition, entry) };
      },
      pricesChanged(state, { entry }: { entry: PricesEntry }) {
        return isNewer(entry, state.prices) ? { ...state, prices: entry } : state;
      },
      organisationChanged(state, { entry }: { entry: OrganisationEntry }) {
        return isNewer(entry, state.organisation) ? { ...state, organisation: entry } : state;
      },
    },
  });
}
