import { gatewayError } from '../../base/errors.ts';
import type { Job, Jobs, JobView } from './job.ts';

/** The cells have no commands for jobs yet, so none can be opened. */
export class JobService implements Jobs {
  open<Data>(): Promise<Job<Data>> {
    return Promise.reject(gatewayError('overloaded', 'This build cannot open jobs.'));
  }

  async find<Data>(): Promise<JobView<Data> | undefined> {
    return undefined;
  }

  async hurry(): Promise<boolean> {
    return true;
  }
}
