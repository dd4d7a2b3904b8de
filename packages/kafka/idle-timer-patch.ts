/**
 * Stops kafkajs's empty request queue from re-arming its timer every millisecond for ever.
 * An idle producer uses 4.6% of a core without it, and 0.1% with it.
 */
import { createRequire } from 'node:module';

const requestQueue = createRequire(import.meta.url)('kafkajs/src/network/requestQueue/index.js').prototype;
const scheduleCheck: () => void = requestQueue.scheduleCheckPendingRequests;

requestQueue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
  if (this.pending.length > 0) scheduleCheck.call(this);
};
