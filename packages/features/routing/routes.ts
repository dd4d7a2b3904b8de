import { z } from 'zod';
import { gatewayError } from '../../base/errors.ts';
import { listSchema, timestamp, validatorOf } from '../../base/route-schemas.ts';
import { cleanLabel } from '../../base/text.ts';
import { aliasQuerySchema } from '../../ledger/reports/targets.ts';
import type { Services } from '../../pipeline/call.ts';
import { type AdminRoutes, readReport, reportValidator } from '../admin-api.ts';
import { pinFor } from './pinning.ts';
import { queryRetirements, retirementSchema } from './retirements.ts';

/** A pin lasts long enough for a slow evaluation suite. */
const PIN_LIFE_MS = 6 * 3_600_000;

const pinsSchema = z.object({
  model: z.string(),
  expiresAt: timestamp,
  data: z.array(z.object({ target: z.string(), cheap: z.boolean(), pin: z.string() })),
});

export type Pins = z.output<typeof pinsSchema>;

/** Gives one message, which shows the whole body, for whatever is wrong. */
const pinRequestValidator = validatorOf((schema, body) => {
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  throw gatewayError('invalid_request', 'The body must be {"model": ALIAS}.', { param: 'model' });
});

function pinsOf(services: Services, model: string): Pins {
  const { routes } = services.current;
  const alias = routes.aliases.get(model);
  if (alias === undefined) {
    const message = `There is no model "${cleanLabel(model)}". Known models: ${[...routes.aliases.keys()].join(', ')}.`;
    throw gatewayError('unknown_model', message, { param: 'model' });
  }
  const expiresAt = services.clock() + PIN_LIFE_MS;
  const data = alias.targets.map((each) => ({
    target: each.id,
    cheap: each.target.cheap === true,
    pin: pinFor(services.digests, model, each, expiresAt),
  }));
  return { model, expiresAt: new Date(expiresAt).toISOString(), data };
}

/** The report on retiring targets, and pins for trying one target. */
export function routingRoutes(services: Services): AdminRoutes {
  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/retirements',
      schema: {
        summary: 'Count down to the retirement of targets, and list the keys that still call them',
        querystring: aliasQuerySchema,
        response: { 200: listSchema(retirementSchema) },
      },
      validatorCompiler: reportValidator,
      handler: async ({ query }, reply) => ({
        data: await readReport(services, reply, (sql) =>
          queryRetirements(sql, query, services.current.routes, services.clock()),
        ),
      }),
    });

    app.route({
      method: 'POST',
      url: '/admin/pins',
      schema: {
        summary: 'Give a value of x-tollgate-pin for each target of an alias',
        body: z.object({ model: z.string() }),
        response: { 200: pinsSchema },
      },
      validatorCompiler: pinRequestValidator,
      handler: ({ body }) => pinsOf(services, body.model),
    });
  };
}
