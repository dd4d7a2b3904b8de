import type { FastifyInstance } from 'fastify';
import { gatewayError } from '../../../packages/base/errors.ts';
import { succeedsWithin } from '../../../packages/base/waiting.ts';
import { logsDigests, userDigest } from '../../../packages/cell-client/user-digests.ts';
import { ORGANISATION_CELL, tenantCell } from '../../../packages/contracts/cell-ids.ts';
import type { Draft } from '../../../packages/contracts/commands.ts';
import { errorOfRefusal } from '../../../packages/pipeline/refusals.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { adjustmentSchema, invalidField, read, writtenBody } from '../management/bodies.ts';
import { tenantNamed } from '../management/views.ts';

/** How far ahead the admin's clock may be. */
const MAX_LEAD_MS = 300_000;

export function adjustmentRoutes(app: FastifyInstance, { pipeline }: IngressContext): void {
  const { client, clock, directory, digests } = pipeline.services;

  async function adjust(cell: string, draft: Draft<'Adjust'>): Promise<void> {
    const reply = await client.ask<'Adjust'>(cell, draft);
    if (reply.outcome !== 'refused') return;
    throw reply.refusal.code === 'not_found'
      ? gatewayError('not_found', 'The tenant has just been removed.')
      : errorOfRefusal(reply.refusal);
  }

  app.post('/admin/adjustments', async ({ admin: { name: actor }, body }, reply) => {
    const { at, usd, reason, ...named } = read(adjustmentSchema, writtenBody(body));
    if (at > clock() + MAX_LEAD_MS) throw invalidField('at', 'is in the future, where there is no spend to correct');
    // As on a call, so that a correction is charged back to the same place.
    const tags = {
      ...tenantNamed(directory, named.tenant).settings.tags,
      ...directory.key(named.tenant, named.key ?? '')?.settings?.tags,
      ...named.tags,
    };
    if (named.user !== undefined && logsDigests(directory.tenant(named.tenant)?.settings)) {
      named.user = userDigest(digests, named.tenant, named.user);
    }
    const labels = { ...named, tags: Object.keys(tags).length > 0 ? tags : undefined };
    const fields = { actor, reason, costMicros: Math.round(usd * 1_000_000), labels };
    const id = client.newId();
    await adjust(tenantCell(named.tenant), { type: 'Adjust', id, at, ...fields });
    if (directory.organisation()?.settings.limits.length) {
      // The ledger has it now. An error would invite a second one, so this is delivered whenever the log allows.
      await succeedsWithin(client.tell<'Adjust'>(ORGANISATION_CELL, { type: 'Adjust', at, ...fields }), client.waitMs);
    }
    reply.code(201);
    return { id, tenant: named.tenant, effectiveAt: new Date(at).toISOString(), ...fields };
  });
}
