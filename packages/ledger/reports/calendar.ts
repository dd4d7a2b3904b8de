export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** Every zone's offsets, and the moments when they change, are multiples of this. */
const SLOT_MS = HOUR_MS / 4;
const WIDEST_OFFSET_MS = 15 * HOUR_MS;

export interface Span {
  start: number;
  /** Exclusive. */
  end: number;
}

export function floorTo(ms: number, stepMs: number): number {
  return Math.floor(ms / stepMs) * stepMs;
}

/** The UTC midnight of `YYYY-MM-DD`, or undefined if there is no such day. */
export function midnightOf(date: string): number | undefined {
  const ms = /^\d{4}-\d\d-\d\d$/.test(date) ? Date.parse(date) : Number.NaN;
  return !Number.isNaN(ms) && new Date(ms).toISOString().startsWith(date) ? ms : undefined;
}

/** Days and months in one time zone. SQL is only ever given instants, so the database's zone data does not matter. */
export class Calendar {
  readonly #format: Intl.DateTimeFormat | undefined;
  readonly #offsets = new Map<number, number>();

  /** Throws `RangeError` for an unknown zone. */
  constructor(timeZone: string) {
    if (timeZone !== 'UTC') this.#format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  }

  /** The local day of a time, as `YYYY-MM-DD`. */
  dayOf(ms: number): string {
    return new Date(this.#localMidnight(ms)).toISOString().slice(0, -'T00:00:00.000Z'.length);
  }

  /** The span of a valid `YYYY-MM-DD` or `YYYY-MM`. */
  spanOf(period: string): Span {
    const next = new Date(period);
    if (period.length === 'YYYY-MM'.length) next.setUTCMonth(next.getUTCMonth() + 1);
    else next.setUTCDate(next.getUTCDate() + 1);
    return { start: this.#startOf(Date.parse(period)), end: this.#startOf(next.getTime()) };
  }

  /** Cuts a UTC day wherever the local day changes. */
  split(utcMidnight: number): Span[] {
    const spans: Span[] = [];
    let start = utcMidnight;
    for (let end = start + SLOT_MS; end <= utcMidnight + DAY_MS; end += SLOT_MS) {
      if (end < utcMidnight + DAY_MS && this.#localMidnight(end) === this.#localMidnight(start)) continue;
      spans.push({ start, end });
      start = end;
    }
    return spans;
  }

  #startOf(localMidnight: number): number {
    let ms = localMidnight - WIDEST_OFFSET_MS;
    while (this.#localMidnight(ms) < localMidnight) ms += SLOT_MS;
    return ms;
  }

  #localMidnight(ms: number): number {
    const slot = floorTo(ms, SLOT_MS);
    const day = floorTo(ms, DAY_MS);
    const steady = this.#offsetAt(day) === this.#offsetAt(day + DAY_MS);
    return floorTo(slot + this.#offsetAt(steady ? day : slot), DAY_MS);
  }

  #offsetAt(ms: number): number {
    if (!this.#format) return 0;
    let offset = this.#offsets.get(ms);
    if (offset === undefined) {
      const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(this.#format.format(ms)) ?? [];
      offset = (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
      this.#offsets.set(ms, offset);
    }
    return offset;
  }
}
