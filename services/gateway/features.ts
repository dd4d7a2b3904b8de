import { batches } from '../../packages/features/batches/index.ts';
import { cache } from '../../packages/features/cache/index.ts';
import { cascade } from '../../packages/features/cascade/index.ts';
import type { Feature } from '../../packages/features/feature.ts';
import { ownership } from '../../packages/features/ownership/index.ts';
import { policy } from '../../packages/features/policy/index.ts';
import { realtime } from '../../packages/features/realtime/index.ts';
import { responsesSocket } from '../../packages/features/responses-socket/index.ts';
import { routing } from '../../packages/features/routing/index.ts';
import { signatures } from '../../packages/features/signatures/index.ts';
import { storedResponses } from '../../packages/features/stored-responses/index.ts';
import { telemetry } from '../../packages/features/telemetry/index.ts';
import { tools } from '../../packages/features/tools/index.ts';

/** Within each phase, a request passes through the features' stages in this order. */
export const FEATURES: Feature[] = [
  telemetry,
  policy,
  cache,
  tools,
  routing,
  cascade,
  signatures,
  ownership,
  storedResponses,
  batches,
  responsesSocket,
  realtime,
];
