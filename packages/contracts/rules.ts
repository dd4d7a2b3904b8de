/** The versions of the rules by which cells decide. History is decided again, so a released version never changes. */

/** A command, record or snapshot from a newer build. To skip it would fork the history, so its reader must halt. */
export class UnknownVersionError extends Error {}

/** What sets one version apart. The cells ask for a field, and never compare a version's number. */
export interface Rules {
  version: number;
  /** The version of command that senders write. Older ones are accepted too. */
  commandVersion: number;
  /** A build ignores a snapshot of a version that it does not know, and rebuilds the state from events. */
  snapshotVersion: number;
  /** Events name the counters that they move, so that applying them needs no matching of limits. */
  namesCounters: boolean;
  /** A charge lists its priced lines, and a stream's hold follows its usage and may grow. */
  metersUsage: boolean;
  /** A provider's cell keeps breakers for each model and tenant, beside the provider's own. */
  isolatesFaults: boolean;
  /** A partition's time can be set back after a clock has jumped. */
  correctsTime: boolean;
  /** A revoked secret stays dead under any name, and a tenant that the file leaves out keeps its keys. */
  remembersKeys: boolean;
  /** A tenant's cell keeps jobs, whose holds no lease ends. */
  keepsJobs: boolean;
  /** A tenant's cell keeps the ids of its objects at vendors, so that their owner is known without the ledger. */
  keepsObjects: boolean;
}

/** Every partition begins with these, and keeps them until a `SwitchRules` command. */
export const FIRST_RULES: Rules = {
  version: 1,
  commandVersion: 1,
  snapshotVersion: 2,
  namesCounters: false,
  metersUsage: false,
  isolatesFaults: false,
  correctsTime: false,
  remembersKeys: false,
  keepsJobs: false,
  keepsObjects: false,
};

// A build that knows only rules 1 does not check a snapshot's rules, so it must not recognise these snapshots.
const RULES_2: Rules = {
  version: 2,
  commandVersion: 2,
  snapshotVersion: 3,
  namesCounters: true,
  metersUsage: true,
  isolatesFaults: true,
  correctsTime: true,
  remembersKeys: true,
  keepsJobs: true,
  keepsObjects: true,
};

/** Oldest first. */
export const KNOWN_RULES: readonly Rules[] = [FIRST_RULES, RULES_2];

/** The newest rules that this build can decide by. */
export const RULES_VERSION = KNOWN_RULES.length;

/** Throws `UnknownVersionError` for rules that this build does not know. */
export function rulesOf(version: number): Rules {
  const rules = KNOWN_RULES[version - 1];
  if (rules !== undefined) return rules;
  throw new UnknownVersionError(
    `the log uses rules ${version}, and this build knows ${RULES_VERSION}: upgrade Tollgate`,
  );
}
