import type { Feature } from '../feature.ts';
import { cascadesHaveBothKinds, draftsHaveLogprobs } from './checks.ts';
import { cascadeRoutes } from './routes.ts';
import { cascadeStage } from './stage.ts';

/** Asks a cheap model first, and a strong one only if the draft is not good enough. */
export const cascade: Feature = {
  checks: { errors: [cascadesHaveBothKinds, draftsHaveLogprobs] },
  start: ({ services }) => ({ stages: { modelCall: [cascadeStage(services)] }, adminRoutes: cascadeRoutes(services) }),
};
