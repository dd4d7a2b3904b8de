/** A count is free and takes no hold, so no cell ever charges it to a limit. This bounds counts instead. */
import { type CallError, gatewayError } from '../base/errors.ts';
import { tenantCell } from '../contracts/cell-ids.ts';
import type { Limit, LimitRow, Rate } from '../contracts/limits.ts';
import { LogUnavailableError } from '../log/log.ts';
import type { ModelCall, Services, Stage } from './call.ts';
import type { CallerGate } from './callers/gate.ts';
import { type BucketSize, Buckets } from './floods/buckets.ts';
import { countsOneRequest, limitBehind } from './queue/coverage.ts';
import { errorOfRefusal } from './refusals.ts';

/** Each tenant may count this often at each replica, whatever its limits: 500 at once, and then 50 a second. */
export const TENANT_COUNTS: BucketSize = { burst: 500, refillMs: 20 };

const RATE_MS: Record<Rate, number> = { second: 1_000, minute: 60_000, hour: 3_600_000 };

/** A limit on the rate of calls, with this process's bucket of the same size for counts. */
interface CountLimit {
  row: LimitRow;
  name: string;
  size: BucketSize;
}

function appliesTo({ incoming, alias, targets }: ModelCall, limit: Limit): limit is Limit & { rate: Rate } {
  return (
    limit.unit === 'calls' &&
    limit.rate !== undefined &&
    (limit.mode ?? incoming.caller.tenantSettings.mode) !== 'observe' &&
    limit.models?.includes(alias.name) !== false &&
    (limit.provider === undefined || limit.provider === targets[0]?.providerName)
  );
}

function countLimitOf(call: ModelCall, row: LimitRow): CountLimit[] {
  const { tenant, key, keySettings, tenantSettings } = call.incoming.caller;
  const ofKey = limitBehind(row, keySettings.limits);
  const limit = ofKey ?? limitBehind(row, tenantSettings.limits);
  if (limit === undefined || countsOneRequest(row) || !appliesTo(call, limit)) return [];
  const name = JSON.stringify([tenant, ofKey && key, row.id, row.subject]);
  return [{ row, name, size: { burst: row.limit, refillMs: RATE_MS[limit.rate] / limit.amount } }];
}

/** The cell is asked only for a caller that has such a limit. */
async function countLimitsOf({ client }: Services, call: ModelCall): Promise<CountLimit[]> {
  const { tenant, proof, keySettings, tenantSettings } = call.incoming.caller;
  if (![...keySettings.limits, ...tenantSettings.limits].some((limit) => appliesTo(call, limit))) return [];
  const reply = await client
    .read<'limits'>(tenantCell(tenant), { kind: 'limits', labels: call.labels, proof })
    .catch((error) => {
      if (!(error instanceof LogUnavailableError && tenantSettings.onLogDown === 'allow')) throw error;
    });
  if (reply === undefined) return [];
  if (reply.outcome === 'refused') throw errorOfRefusal(reply.refusal);
  return reply.figures.flatMap((row) => countLimitOf(call, row));
}

function rateLimited(message: string, waitMs: number, limit?: LimitRow): CallError {
  // A bucket that never refills has no wait to tell of.
  const retryAfterSeconds = Number.isFinite(waitMs) ? Math.ceil(waitMs / 1_000) : undefined;
  return gatewayError('rate_limited', message, { limit, retryAfterSeconds });
}

function checkLimit(buckets: Buckets, { row, name, size }: CountLimit): void {
  const lacking = row.spent + row.held + 1 - row.limit;
  const waitMs = Math.max(lacking > 0 ? lacking * size.refillMs : 0, buckets.waitMs(name, size));
  if (waitMs === 0) return;
  throw rateLimited(
    `There is no room just now in the limit "${row.id}", which also bounds counts of tokens.`,
    waitMs,
    row,
  );
}

/** Refuses a suspended tenant's count, and one beyond a rate. A count takes nothing from the buckets of real calls. */
export function countRates(services: Services, gate: CallerGate): Stage {
  const buckets = new Buckets(services.clock);
  return async (call, next) => {
    const { tenant } = call.incoming.caller;
    if (!buckets.take(tenant, TENANT_COUNTS))
      throw rateLimited('This tenant is counting tokens too often.', buckets.waitMs(tenant, TENANT_COUNTS));
    const [limits] = await Promise.all([countLimitsOf(services, call), gate.refresh()]);
    if (services.directory.tenant(tenant)?.settings?.suspended) throw errorOfRefusal({ code: 'tenant_suspended' });
    for (const limit of limits) checkLimit(buckets, limit);
    for (const { name, size } of limits) buckets.take(name, size);
    return next(call);
  };
}
