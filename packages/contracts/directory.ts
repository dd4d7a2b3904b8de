import type { PublishedBreaker } from './breakers.ts';
import type { RecordedPrices } from './prices.ts';
import type { KeySettings, OrganisationSettings, Owner, TenantSettings } from './settings.ts';

interface Versioned<Kind extends string> {
  kind: Kind;
  /** The `seq` of the record that last changed it. The highest wins. */
  version: number;
}

/** Null settings mean that it was removed. */
export interface TenantEntry extends Versioned<'tenant'> {
  tenant: string;
  owner: Owner;
  settings: TenantSettings | null;
  /** How far ahead its cell knows the time zone. */
  zoneUntil: number;
}

export interface KeyEntry extends Versioned<'key'> {
  tenant: string;
  name: string;
  owner: Owner;
  settings: KeySettings | null;
}

export interface OrganisationEntry extends Versioned<'organisation'> {
  settings: OrganisationSettings;
  zoneUntil: number;
}

export interface BreakerEntry extends Versioned<'breaker'>, PublishedBreaker {
  provider: string;
}

/** The rules that a partition has switched to. A partition without an entry has the first. It is published again when
 * the partition's clock is set back. */
export interface RulesEntry extends Versioned<'rules'> {
  partition: number;
  rules: number;
}

/** Says that a partition has had a job, so that only such partitions are asked for theirs. */
export interface JobsEntry extends Versioned<'jobs'> {
  partition: number;
}

export interface PricesEntry extends Versioned<'prices'>, RecordedPrices {}

export type DirectoryEntry =
  TenantEntry | KeyEntry | OrganisationEntry | BreakerEntry | RulesEntry | JobsEntry | PricesEntry;

export function entryId(entry: DirectoryEntry): string {
  switch (entry.kind) {
    case 'tenant':
      return `tenant:${entry.tenant}`;
    case 'key':
      return `key:${entry.tenant}/${entry.name}`;
    case 'breaker':
      return `breaker:${entry.provider}`;
    case 'organisation':
    case 'prices':
      return entry.kind;
    case 'rules':
    case 'jobs':
      return `${entry.kind}:${entry.partition}`;
  }
}
