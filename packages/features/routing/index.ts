import type { Feature } from '../feature.ts';
import { ROUTING_CHECKS } from './checks.ts';
import { classifier } from './classifier.ts';
import { byNeed } from './needs.ts';
import { pinning } from './pinning.ts';
import { routingRoutes } from './routes.ts';

/** Chooses among an alias's targets by a pin, the request's needs or a classifier. */
export const routing: Feature = {
  checks: ROUTING_CHECKS,
  start: ({ services }) => ({
    stages: {
      admission: [pinning(services)],
      modelCall: [byNeed(services), classifier(services)],
    },
    adminRoutes: routingRoutes(services),
  }),
};
