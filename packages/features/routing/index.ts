import type { Feature } from '../feature.ts';
import { ROUTING_CHECKS } from './checks.ts';
import { classifier } from './classifier.ts';
import { continuity } from './continuity.ts';
import { byNeed } from './needs.ts';
import { pinning } from './pinning.ts';
import { routingRoutes } from './routes.ts';

/** Chooses among an alias's targets by a pin, a stored response, the request's needs or a classifier. */
export const routing: Feature = {
  checks: ROUTING_CHECKS,
  start: ({ services }) => ({
    stages: {
      admission: [pinning(services)],
      // It follows the stage that may put a stored copy in place of the response, and applies to token counts too.
      content: [continuity(services)],
      modelCall: [byNeed(services), classifier(services)],
    },
    adminRoutes: routingRoutes(services),
  }),
};
