import type { Logger } from '../base/logger.ts';
import { Outage } from '../base/outage.ts';
import { pause } from '../base/waiting.ts';

export const RETRY_PAUSE_MS = 250;
/** A new topic, or a new leader, often fails once or twice, which is not worth a warning. */
const QUIET_FAILURES = 2;

export interface Retrying {
  logger: Logger;
  /** Starts to refresh the metadata, and does not wait for it. */
  refreshSoon(): void;
}

/** Tries the work until it succeeds, and logs the outage meanwhile. Rejects only after the signal. */
export async function persist<Result>(
  client: Retrying,
  activity: string,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  const outage = new Outage(client.logger, activity);
  for (let failures = 0; ; failures++) {
    try {
      const result = await work();
      outage.ended();
      return result;
    } catch (error) {
      signal.throwIfAborted();
      if (failures >= QUIET_FAILURES) outage.failed(error);
      client.refreshSoon();
      await pause(RETRY_PAUSE_MS, signal);
    }
  }
}
