import { z } from 'zod';
import { gatewayError } from '../../../packages/base/errors.ts';
import { each, timestamp } from '../../../packages/base/route-schemas.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import { invalidField } from '../../../packages/base/validation.ts';
import { succeedsWithin } from '../../../packages/base/waiting.ts';
import type { Cells } from '../../../packages/cell-client/cells.ts';
import { logsDigests, userDigest } from '../../../packages/cell-client/user-digests.ts';
import { instant, numeric, tags, text } from '../../../packages/config/schema/values.ts';
import { callLabelsSchemaOf } from '../../../packages/contracts/calls.ts';
import { ORGANISATION_CELL, tenantCell } from '../../../packages/contracts/cell-ids.ts';
import { COMMAND_VERSION } from '../../../packages/contracts/commands.ts';
import { type AdminRoutes, requireTenant } from '../../../packages/features/admin-api.ts';
import { errorOfRefusal } from '../../../packages/pipeline/refusals.ts';

/** How far ahead of the gateway's clock the admin's may be. */
const MAX_CLOCK_SKEW_MS = 300_000;

const bodySchema = z.strictObject({
  tenant: nameSchema,
  at: instant,
  usd: numeric(
    z
      .number()
      .min(-1e9)
      .max(1e9)
      .refine((usd) => usd !== 0, 'must not be zero')
      .refine((usd) => Number(usd.toFixed(6)) === usd, 'must have at most 6 decimals'),
  ),
  reason: text,
  ...each(['model', 'provider', 'providerModel', 'key', 'user'], text.optional()),
  tags: tags.optional(),
});

export const adjustmentSchema = z.object({
  ...each(['id', 'tenant', 'actor', 'reason'], z.string()),
  effectiveAt: timestamp,
  costMicros: z.number(),
  labels: callLabelsSchemaOf(COMMAND_VERSION).partial(),
});

type Body = z.output<typeof bodySchema>;
type Labels = Omit<Body, 'at' | 'usd' | 'reason'>;

/** Labels an adjustment as a call would be, so that it is charged back to the same place. */
function labelsOf({ directory, digests }: Cells, given: Labels): Labels {
  const { settings } = requireTenant(directory, given.tenant);
  const allTags = { ...settings.tags, ...directory.key(given.tenant, given.key ?? '')?.settings?.tags, ...given.tags };
  const labels = { ...given, tags: Object.keys(allTags).length > 0 ? allTags : undefined };
  if (given.user !== undefined && logsDigests(settings)) labels.user = userDigest(digests, given.tenant, given.user);
  return labels;
}

async function adjustSpend(cells: Cells, actor: string, body: Body): Promise<z.output<typeof adjustmentSchema>> {
  const { client, clock, directory } = cells;
  const { at, usd, reason, ...given } = body;
  if (at > clock() + MAX_CLOCK_SKEW_MS)
    throw invalidField('at', 'is in the future, where there is no spend to correct');
  const fields = { actor, reason, costMicros: Math.round(usd * 1_000_000), labels: labelsOf(cells, given) };
  const id = client.newId();
  const reply = await client.ask<'Adjust'>(tenantCell(given.tenant), { type: 'Adjust', id, at, ...fields });
  if (reply.outcome === 'refused') {
    throw reply.refusal.code === 'not_found'
      ? gatewayError('not_found', 'The tenant has just been removed.')
      : errorOfRefusal(reply.refusal);
  }
  if (directory.organisation()?.settings.limits.length) {
    // The adjustment is already in the ledger. An error now would invite a duplicate, so the organisation's copy is
    // delivered whenever the log allows.
    await succeedsWithin(client.tell<'Adjust'>(ORGANISATION_CELL, { type: 'Adjust', at, ...fields }), client.waitMs);
  }
  return { id, tenant: given.tenant, effectiveAt: new Date(at).toISOString(), ...fields };
}

export function adjustmentRoutes(cells: Cells): AdminRoutes {
  return async (app) => {
    app.route({
      method: 'POST',
      url: '/admin/adjustments',
      schema: { summary: 'Correct spend', body: bodySchema, response: { 201: adjustmentSchema } },
      preValidation: app.syncDirectory,
      async handler({ admin, body }, reply) {
        const adjustment = await adjustSpend(cells, admin.name, body);
        return reply.code(201).send(adjustment);
      },
    });
  };
}
