/** Describes an alias as the vendors describe a model, so that a client can size its conversation. */
import type { Caller } from '../../../packages/pipeline/callers/caller.ts';
import { type Alias, retirementOf, type Target } from '../../../packages/pipeline/resolve/routes.ts';
import { dayOf } from '../../../packages/pricing/tables/table.ts';

type ModelRow = Record<string, string | number | null> & { id: string };

function leastKnown(limits: (number | undefined)[]): number | null {
  const known = limits.filter((limit) => limit !== undefined);
  return known.length === 0 ? null : Math.min(...known);
}

function inputLimitOf({ profile }: Target): number | undefined {
  return leastKnown([profile.contextTokens, profile.maxInputTokens]) ?? undefined;
}

/** A prompt must fit every target that it may fail over to. One with a `contextTokens` setting is skipped instead. */
function inputLimitOfAll(targets: Target[]): number | null {
  const neverSkipped = targets.filter(({ target }) => target.contextTokens === undefined);
  if (neverSkipped.length > 0) return leastKnown(neverSkipped.map(inputLimitOf));
  return Math.max(...targets.map((target) => inputLimitOf(target) ?? 0));
}

/** An alias lasts as long as its last target. */
function lifecycleOf(targets: Target[], nowMs: number): Record<string, string | null> {
  const endsAt = Math.max(...targets.map((target) => retirementOf(target) ?? Infinity));
  if (endsAt === Infinity) return { lifecycle: 'active', retires_at: null, shutdown_date: null };
  return {
    lifecycle: endsAt > nowMs ? 'deprecated' : 'retired',
    retires_at: new Date(endsAt).toISOString(),
    shutdown_date: dayOf(endsAt),
  };
}

/** A row has the fields of both OpenAI's list and Anthropic's. Null means unknown. */
export function modelRow({ name, targets: all }: Alias, { keySettings }: Caller, nowMs: number): ModelRow {
  const targets = all.filter(({ target }) => target.weight !== 0);
  return {
    id: name,
    object: 'model',
    created: 0,
    owned_by: 'tollgate',
    type: 'model',
    display_name: name,
    created_at: '1970-01-01T00:00:00Z',
    max_input_tokens: inputLimitOfAll(targets),
    max_tokens: leastKnown([...targets.map(({ maxOutputTokens }) => maxOutputTokens), keySettings.maxOutputTokens]),
    capabilities: null,
    line: null,
    deprecated_at: null,
    ...lifecycleOf(targets, nowMs),
  };
}
