import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import type { Checks } from '../config/checks.ts';
import type { Log } from '../log/log.ts';
import type { Services } from '../pipeline/call.ts';
import type { JobKind } from '../pipeline/jobs/job.ts';
import type { Pipeline, Stages } from '../pipeline/pipeline.ts';
import type { AdminRoutes } from './admin-api.ts';
import type { CallerRoute } from './caller-api.ts';
import type { ReadBack } from './read-back.ts';
import type { Screen } from './screening.ts';
import type { SocketRoute } from './socket-api.ts';

/** A capability above the plain model call. The gateway lists its features in services/gateway/features.ts. */
export interface Feature {
  /** What its schema alone cannot see in a configuration, such as a name that no other section defines. */
  checks?: Checks;
  start(context: FeatureContext): StartedFeature | Promise<StartedFeature>;
}

export interface StartedFeature {
  stages?: Stages;
  adminRoutes?: AdminRoutes;
  /** Routes beside the model calls, which callers sign in to. */
  callerRoutes?: CallerRoute[];
  socketRoutes?: SocketRoute[];
  /** The long-lived work that this process can carry on. */
  jobKinds?: JobKind<unknown>[];
  /** Routes that every process serves, whatever its roles, with no sign-in before them. */
  routes?: FastifyPluginAsyncZod;
  screen?: Screen;
  /** Only the data policy has one. */
  readBack?: ReadBack;
  /** Removes what it stores under any of a user's labels, and gives the counts by name. */
  eraseUser?(tenant: string, labels: string[]): Promise<Record<string, number>>;
  /** Runs after the last request has ended. */
  stop?(): unknown;
}

/** The parts of the process that can be watched. A role that the process does not have is absent. */
export interface RunningParts {
  decider?: { positions(): Map<number, number>; halted(): number[] };
  worker?: { lags(): Promise<[topic: string, records: number][]> };
  load?: { readonly calls: number };
}

export interface FeatureContext {
  services: Services;
  log: Log;
  env: NodeJS.ProcessEnv;
  /** The address that the process listens on. */
  host: string;
  roles: ReadonlySet<string>;
  /** Some parts start after the features, so ask when they are needed. */
  parts(): RunningParts;
  /** It is made from the features' stages, so ask only after `start` has returned. */
  pipeline(): Pipeline;
  /** Has every feature screen what a caller sends outside a model call. */
  screen: Screen;
  /** Ask only after `start` has returned. */
  readBack(): ReadBack;
  /** Has every feature erase a user. */
  eraseUser: NonNullable<StartedFeature['eraseUser']>;
}
