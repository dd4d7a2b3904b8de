/** The limits on what a cell keeps and writes. They decide records, so a change to one needs new rules. */

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

/** A command is told from its repeats for this long after it was sent. An older one is refused as stale. */
export const REPEAT_MEMORY_MS = MINUTE_MS;

/** How far ahead a sender's clock may be and still have its repeats recognised. */
export const MAX_CLOCK_LEAD_MS = 60 * MINUTE_MS;

/** How long a late Settle can correct an expired hold, and a billed Record be told from its repeat. */
export const CORRECTION_MEMORY_MS = 7 * DAY_MS;

/** A time without records counts as a leap from this length. A clock is set back by no less. */
export const LEAP_MS = MINUTE_MS;

/** A leap can be undone for as long as it was, and for this long at most. */
export const MAX_LEAP_MEMORY_MS = 7 * DAY_MS;

/** The log's clock is not believed once it is this far behind a partition's time. */
export const LOG_CLOCK_LAG_MS = 2_000;

/** The time is set back only if the log's clock and the sender's agree this closely. A repeat then changes nothing. */
export const CLOCKS_AGREE_MS = LEAP_MS / 2;

/** How long the keys that the admin API made wait for a tenant that the file has left out. */
export const LEFT_OUT_MEMORY_MS = 30 * DAY_MS;

/** How long the organisation's cell refuses a hold for a job that has closed. */
export const CLOSED_JOB_MEMORY_MS = DAY_MS;

export const MAX_EXPIRED_HOLDS = 100_000;
export const MAX_HOLDS = 100_000;
export const MAX_COUNTERS = 1_000_000;
export const MAX_KEYS = 100_000;
export const MAX_JOBS = 10_000;
export const MAX_EXPIRIES_PER_COMMAND = 100;
export const MAX_ENDINGS_PER_COMMAND = 100;

/**
 * A log stores values of 900,000 bytes. A record has room for three things as large as a command (256 KB), such as
 * a Reserve, its refusal's labels and some expiries, or a change with its before and after; and for its crossings.
 * Expiries and crossings that do not fit go in a later record.
 */
export const MAX_EXPIRY_BYTES = 200_000;
export const MAX_CROSSING_BYTES = 90_000;

/** The room for a job's rows, beside their command and their crossings. The rest wait for the command to be sent again. */
export const MAX_ROW_BYTES = 500_000;

/** The room for one event's names of counters. A call that counts against more, some thousands, is refused. */
export const MAX_COUNTER_REF_BYTES = 250_000;

export const MAX_VIEW_ROWS = 1_000;
export const MAX_VIEW_BYTES = 800_000;

export const SWEEP_EVERY_MS = 5_000;

/** How long the counter of one request lasts without a call. */
export const IDLE_REQUEST_MS = 10 * MINUTE_MS;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** As many of the first items as fit, and always one. */
export function takeWithin<Item>(items: Iterable<Item>, maxCount: number, maxBytes: number): Item[] {
  const taken: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    bytes += jsonBytes(item);
    if (taken.length > 0 && bytes > maxBytes) break;
    if (taken.push(item) === maxCount) break;
  }
  return taken;
}
