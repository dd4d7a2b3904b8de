import type { FastifyInstance } from 'fastify';
import { providerCell } from '../../../packages/contracts/cell-ids.ts';
import { errorOfRefusal } from '../../../packages/pipeline/refusals.ts';
import type { IngressContext } from '../../ingress/context.ts';

export function providerRoutes(app: FastifyInstance, { pipeline }: IngressContext): void {
  app.get('/admin/providers', async () => {
    const rows = Object.entries(pipeline.routes.config.providers).map(async ([name, { api, region }]) => {
      const reply = await pipeline.services.client.read<'breaker'>(providerCell(name), { kind: 'breaker' });
      if (reply.outcome === 'refused') throw errorOfRefusal(reply.refusal);
      const { state, until, calls, failures } = reply.figures;
      const probeAt = state === 'closed' || until === 0 ? null : new Date(until).toISOString();
      return { name, api, region: region ?? null, state, probeAt, calls, failures };
    });
    return { data: await Promise.all(rows) };
  });

  // Fields are picked one by one, since a target's other settings may hold credentials.
  app.get('/admin/models', () => ({
    data: [...pipeline.routes.aliases.values()].map(({ name, config, targets }) => ({
      name,
      alsoMatches: config.alsoMatches,
      retries: config.retries,
      targets: targets.map(({ providerName, provider, target, prices, maxOutputTokens }) => ({
        provider: providerName,
        model: target.model,
        api: provider.api,
        region: provider.region ?? null,
        maxOutputTokens: maxOutputTokens ?? null,
        rates: prices.chargedRates({ inputTokens: 1, outputTokens: 1 }, undefined),
      })),
    })),
  }));
}
