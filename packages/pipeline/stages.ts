import { cache } from '../features/cache/stage.ts';
import { cascade } from '../features/cascade/index.ts';
import { dataPolicy, toolResultPolicy } from '../features/policy/stage.ts';
import { classifier } from '../features/routing/classifier.ts';
import { continuity } from '../features/routing/continuity.ts';
import { byNeed } from '../features/routing/needs.ts';
import { pinning } from '../features/routing/pinning.ts';
import { callerCaps } from '../features/tools/caps.ts';
import { toolLoop } from '../features/tools/index.ts';
import type { Stage } from './call.ts';

/** What a request passes through on its way to failover, outermost first. */
export const STAGES: Stage[] = [
  pinning,
  continuity,
  callerCaps,
  dataPolicy,
  cache,
  toolLoop,
  toolResultPolicy,
  byNeed,
  classifier,
  cascade,
];
