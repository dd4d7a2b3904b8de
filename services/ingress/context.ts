import type { Log } from '../../packages/log/log.ts';
import type { Services } from '../../packages/pipeline/call.ts';
import type { Pipeline } from '../../packages/pipeline/pipeline.ts';

/** What the routes work with. */
export interface IngressContext {
  services: Services;
  pipeline: Pipeline;
  log: Log;
  adminKey: string;
  /** Undefined once the cells have this process's configuration; until then, a bounded wait for that. */
  configuring(): Promise<void> | undefined;
}
