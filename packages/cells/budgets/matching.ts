/** Finds the limits that apply to a call, and the counters that they use. */
import type { CallLabels } from '../../contracts/calls.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { CounterRef } from '../../contracts/events.ts';
import {
  type Limit,
  type Rate,
  SCOPE_TRAITS,
  SCOPES,
  type Scope,
  type Unit,
  type Window,
} from '../../contracts/limits.ts';
import { MAX_COUNTER_REF_BYTES, takeWithin } from '../bounds.ts';
import type { Cell } from '../state.ts';
import { windowAt } from './windows.ts';

/** A limit, for one subject. */
export interface MatchedLimit {
  limit: Limit;
  ref: CounterRef;
  /** Empty for the whole tenant, and for the subject shared by calls that name none. */
  subject: string;
  isPerRequest: boolean;
  isEnforced: boolean;
}

export interface IndexedLimit {
  limit: Limit;
  /** The key of its counters, less the subject. The amount is no part of it, so editing an amount resets nothing. */
  prefix: string;
}

interface LimitIndex {
  all: IndexedLimit[];
  general: IndexedLimit[];
  /** The limits that name a subject, by scope and subject. */
  overrides: Map<string, IndexedLimit[]>;
}

/** What a counter's key says of it. */
export interface CounterKind {
  scope: Scope;
  unit: Unit;
  window: Window | undefined;
  rate: Rate | undefined;
  isPerRequest: boolean;
}

type Labels = Partial<CallLabels>;
type Caps = CommandOf<'Reserve'>['caps'];

// Counters' keys are stored in events and snapshots. Labels hold no control characters, so they cannot imitate these.
const SEPARATOR = '\n';
const ONE_REQUEST = '\t';
const RATE_PREFIX = 'per-';

/** Settings are replaced and never edited, so an index lasts as long as its list. */
const indexes = new WeakMap<Limit[], LimitIndex>();

function prefixOf(limit: Limit, keyName: string): string {
  const period = limit.window ?? RATE_PREFIX + limit.rate;
  const models = limit.models?.join(ONE_REQUEST) ?? '';
  return [keyName, limit.scope, period, limit.unit, models, limit.provider ?? '', ''].join(SEPARATOR);
}

export function describeCounter(key: string): CounterKind {
  const [, scope, period = '', unit, , , subject = ''] = key.split(SEPARATOR);
  const isBucket = period.startsWith(RATE_PREFIX);
  return {
    scope: scope as Scope,
    unit: unit as Unit,
    window: isBucket ? undefined : (period as Window),
    rate: isBucket ? (period.slice(RATE_PREFIX.length) as Rate) : undefined,
    isPerRequest: subject[0] === ONE_REQUEST,
  };
}

/** A counter of one request has no subject. */
export function splitCounterKey(key: string): [prefix: string, subject: string | undefined] {
  const end = key.lastIndexOf(SEPARATOR) + 1;
  return [key.slice(0, end), key[end] === ONE_REQUEST ? undefined : key.slice(end)];
}

/** `keyName` is empty, except for a key's own limits. */
export function indexOfLimits(limits: Limit[], keyName: string): LimitIndex {
  const known = indexes.get(limits);
  if (known !== undefined) return known;
  const all = limits.map((limit) => ({ limit, prefix: prefixOf(limit, keyName) }));
  const general = all.filter(({ limit }) => limit.subject === undefined);
  const index: LimitIndex = { all, general, overrides: new Map() };
  for (const indexed of all) {
    const { scope, subject } = indexed.limit;
    const name = scope + SEPARATOR + subject;
    if (subject !== undefined) index.overrides.set(name, [...(index.overrides.get(name) ?? []), indexed]);
  }
  indexes.set(limits, index);
  return index;
}

/** The subject that a call names in this scope, if any. */
function namedSubject(scope: Scope, labels: Labels): string | undefined {
  const { label } = SCOPE_TRAITS[scope];
  return label && labels[label];
}

function subjectOf({ scope }: Limit, labels: Labels): string {
  return (
    namedSubject(scope, labels) ?? (SCOPE_TRAITS[scope].unnamed === 'per-request' ? ONE_REQUEST + labels.requestId : '')
  );
}

export function matchSubject(cell: Cell, { limit, prefix }: IndexedLimit, subject: string): MatchedLimit {
  const isPerRequest = subject[0] === ONE_REQUEST;
  const isEnforced = (limit.mode ?? cell.tenant?.settings.mode) !== 'observe';
  const ref = { key: prefix + subject, refill: limit.rate && limit.amount };
  return { limit, ref, subject: isPerRequest ? '' : subject, isPerRequest, isEnforced };
}

/** A limit that names the call's subject takes the place of the general ones on the same counter. */
function limitsInForce({ general, overrides }: LimitIndex, labels: Labels): IndexedLimit[] {
  if (overrides.size === 0) return general;
  const own = SCOPES.flatMap((scope) => {
    const subject = namedSubject(scope, labels);
    return subject === undefined ? [] : (overrides.get(scope + SEPARATOR + subject) ?? []);
  });
  return [...general.filter(({ prefix }) => !own.some((override) => override.prefix === prefix)), ...own];
}

export function ownLimits(cell: Cell): Limit[] {
  return (cell.tenant ?? cell.organisation)?.settings.limits ?? [];
}

/** The limits on a caller, whichever model it asks for. */
export function limitsOfCaller(cell: Cell, labels: Labels): MatchedLimit[] {
  let limits = limitsInForce(indexOfLimits(ownLimits(cell), ''), labels);
  const keyLimits = cell.keys.get(labels.key ?? '')?.settings.limits;
  if (keyLimits?.length) limits = [...limits, ...limitsInForce(indexOfLimits(keyLimits, labels.key ?? ''), labels)];
  return limits.map((each) => matchSubject(cell, each, subjectOf(each.limit, labels)));
}

function capsAsLimits(caps: NonNullable<Caps>): IndexedLimit[] {
  return (['calls', 'micros'] as const).flatMap((unit) => {
    const amount = caps[unit];
    if (amount === undefined) return [];
    const id = unit === 'calls' ? 'max-model-calls' : 'max-cost';
    const limit: Limit = { id, scope: 'request', window: 'total', unit, amount, mode: 'enforce' };
    return { limit, prefix: prefixOf(limit, '') };
  });
}

/**
 * The limits that one call counts against. Events of rules 1 are applied by matching again, so the answer for a
 * command of version 1 is frozen: any change to it must depend on a field of `Rules`.
 */
export function limitsOfCall(cell: Cell, labels: Labels, caps?: Caps): MatchedLimit[] {
  const limits = limitsOfCaller(cell, labels).filter(
    ({ limit }) =>
      (limit.models === undefined || limit.models.includes(labels.model ?? '')) &&
      (limit.provider === undefined || limit.provider === labels.provider),
  );
  if (caps === undefined) return limits;
  return [...limits, ...capsAsLimits(caps).map((each) => matchSubject(cell, each, subjectOf(each.limit, labels)))];
}

/** Two limits that differ only in their amounts share a counter, which must count a call once. */
export function countersOf(limits: MatchedLimit[]): CounterRef[] {
  const refs = limits.map(({ ref }) => ref);
  return refs.filter(({ key }, index) => refs.findIndex((other) => other.key === key) === index);
}

/** Spend that had no hold. */
export interface UnreservedSpend {
  labels: Labels;
  at: number;
  amounts: Record<Unit, number>;
}

/** Spend that had no hold counts in the windows that are still open at its time. */
export function countersOfSpend(cell: Cell, { labels, at, amounts }: UnreservedSpend, now: number): CounterRef[] {
  const charged = limitsOfCall(cell, labels).filter(({ limit, isPerRequest }) => {
    const { start, end } = windowAt(limit.window ?? 'minute', cell.zone, now);
    return !isPerRequest && amounts[limit.unit] !== 0 && at >= start && at < end;
  });
  return countersOf(charged);
}

/** As many of the first counters as one event has room to name. */
export function countersWithinRoom(counters: CounterRef[]): CounterRef[] {
  // No character of a key takes more than three bytes, and the rest of an entry takes under 40.
  const mostBytes = counters.reduce((sum, { key }) => sum + key.length * 3 + 40, 0);
  return mostBytes <= MAX_COUNTER_REF_BYTES ? counters : takeWithin(counters, Infinity, MAX_COUNTER_REF_BYTES);
}
