import type { CallLabels } from '../../contracts/calls.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { Limit, Rate, Scope, Unit, Window } from '../../contracts/limits.ts';
import type { Cell } from '../state.ts';

/** A limit, for one subject. */
export interface Applicable {
  limit: Limit;
  counterKey: string;
  /** Empty for the whole tenant, and for the subject shared by calls that name none. */
  subject: string;
  /** Counts one request only. */
  ephemeral: boolean;
  enforced: boolean;
}

export interface ShapedLimit {
  limit: Limit;
  /** The counter's key, less the subject. The amount is no part of it, so editing an amount resets nothing. */
  shape: string;
}

interface LimitIndex {
  all: ShapedLimit[];
  general: ShapedLimit[];
  overrides: Map<string, ShapedLimit[]>;
}

type Labels = Partial<CallLabels>;

/** Labels hold no control characters, so these cannot be forged. */
const SEPARATOR = '\n';
const ONE_REQUEST = '\t';

/** Settings are replaced and never edited, so an index lasts as long as its list. */
const indexes = new WeakMap<Limit[], LimitIndex>();

function shapeOf(limit: Limit, keyName: string): string {
  const period = limit.window ?? `per-${limit.rate}`;
  const models = limit.models?.join(ONE_REQUEST) ?? '';
  return [keyName, limit.scope, period, limit.unit, models, limit.provider ?? '', ''].join(SEPARATOR);
}

/** `keyName` is empty, except for a key's own limits. */
export function indexOfLimits(limits: Limit[], keyName: string): LimitIndex {
  const known = indexes.get(limits);
  if (known !== undefined) return known;
  const all = limits.map((limit) => ({ limit, shape: shapeOf(limit, keyName) }));
  const index: LimitIndex = {
    all,
    general: all.filter(({ limit }) => limit.subject === undefined),
    overrides: new Map(),
  };
  for (const shaped of all) {
    const { scope, subject } = shaped.limit;
    const name = scope + SEPARATOR + subject;
    if (subject !== undefined) index.overrides.set(name, [...(index.overrides.get(name) ?? []), shaped]);
  }
  indexes.set(limits, index);
  return index;
}

/** The shape and the subject in a counter's key; no subject if it counts one request. */
export function splitCounterKey(counterKey: string): [shape: string, subject: string | undefined] {
  const end = counterKey.lastIndexOf(SEPARATOR) + 1;
  return [counterKey.slice(0, end), counterKey[end] === ONE_REQUEST ? undefined : counterKey.slice(end)];
}

/** What a counter's key says of the limits that share it. */
export function describeCounter(
  counterKey: string,
): Pick<Limit, 'scope' | 'unit' | 'window' | 'rate'> & { ephemeral: boolean } {
  const [, scope, period = '', unit, , , subject = ''] = counterKey.split(SEPARATOR);
  const isBucket = period.startsWith('per-');
  return {
    scope: scope as Scope,
    unit: unit as Unit,
    window: isBucket ? undefined : (period as Window),
    rate: isBucket ? (period.slice('per-'.length) as Rate) : undefined,
    ephemeral: subject[0] === ONE_REQUEST,
  };
}

function subjectOf(limit: Limit, labels: Labels): string {
  if (limit.scope === 'tenant') return '';
  if (limit.scope === 'request') return ONE_REQUEST + labels.requestId;
  if (limit.scope === 'run') return labels.run ?? ONE_REQUEST + labels.requestId;
  return labels[limit.scope] ?? '';
}

export function applied(cell: Cell, { limit, shape }: ShapedLimit, subject: string): Applicable {
  const ephemeral = subject[0] === ONE_REQUEST;
  const enforced = (limit.mode ?? cell.tenant?.settings.mode) !== 'observe';
  return { limit, counterKey: shape + subject, subject: ephemeral ? '' : subject, ephemeral, enforced };
}

function inForce({ general, overrides }: LimitIndex, labels: Labels): ShapedLimit[] {
  if (overrides.size === 0) return general;
  const own = (['key', 'user', 'session', 'run'] as const).flatMap((scope) =>
    labels[scope] === undefined ? [] : (overrides.get(scope + SEPARATOR + labels[scope]) ?? []),
  );
  return [...general.filter(({ shape }) => !own.some((override) => override.shape === shape)), ...own];
}

export function ownLimits(cell: Cell): Limit[] {
  return (cell.tenant ?? cell.organisation)?.settings.limits ?? [];
}

/** The limits on a caller, whichever model it asks for. */
export function limitsOfCaller(cell: Cell, labels: Labels): Applicable[] {
  let shaped = inForce(indexOfLimits(ownLimits(cell), ''), labels);
  const keyLimits = cell.keys.get(labels.key ?? '')?.settings.limits;
  if (keyLimits?.length) shaped = [...shaped, ...inForce(indexOfLimits(keyLimits, labels.key ?? ''), labels)];
  return shaped.map((each) => applied(cell, each, subjectOf(each.limit, labels)));
}

function capsAsLimits(caps: NonNullable<CommandOf<'Reserve'>['caps']>): ShapedLimit[] {
  return (['calls', 'micros'] as const).flatMap((unit) => {
    const amount = caps[unit];
    if (amount === undefined) return [];
    const id = unit === 'calls' ? 'max-model-calls' : 'max-cost';
    const limit: Limit = { id, scope: 'request', window: 'total', unit, amount, mode: 'enforce' };
    return { limit, shape: shapeOf(limit, '') };
  });
}

/** The limits that one call counts against. */
export function limitsOfCall(cell: Cell, labels: Labels, caps?: CommandOf<'Reserve'>['caps']): Applicable[] {
  const limits = limitsOfCaller(cell, labels).filter(
    ({ limit }) =>
      (limit.models === undefined || limit.models.includes(labels.model ?? '')) &&
      (limit.provider === undefined || limit.provider === labels.provider),
  );
  if (caps === undefined) return limits;
  return [...limits, ...capsAsLimits(caps).map((each) => applied(cell, each, subjectOf(each.limit, labels)))];
}
