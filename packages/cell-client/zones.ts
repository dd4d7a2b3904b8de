import type { Zone } from '../contracts/settings.ts';

const YEARS_AHEAD = 6;

/** No zone changes its offset twice within a week. */
const STEP_MS = 7 * 86_400_000;

const OFFSET = /GMT(?:([+-])(\d+):(\d+))?/;

/** Computing a table takes hundreds of look-ups, so one is kept for each zone and year. */
const known = new Map<string, Zone>();

function offsetReader(timeZone: string): (time: number) => number {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  return (time) => {
    const [, sign, hours = 0, minutes = 0] = OFFSET.exec(format.format(time)) ?? [];
    return (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
  };
}

function offsetChanges(name: string, from: number, until: number): Zone['offsets'] {
  const offsetAt = offsetReader(name);
  const offsets: Zone['offsets'] = [[from, offsetAt(from)]];
  for (let time = from; time < until; time += STEP_MS) {
    const before = offsets.at(-1)?.[1];
    if (offsetAt(time + STEP_MS) === before) continue;
    let low = time;
    let high = time + STEP_MS;
    while (high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (offsetAt(middle) === before) low = middle;
      else high = middle;
    }
    offsets.push([high, offsetAt(high)]);
  }
  return offsets;
}

/** A zone's offsets from last year to some years ahead. It is the same all year, so a restart changes nothing. */
export function zoneFor(name: string, now: number): Zone {
  const year = new Date(now).getUTCFullYear();
  const from = Math.max(0, Date.UTC(year - 1, 0));
  const until = Date.UTC(year + YEARS_AHEAD, 0);
  const id = `${name} ${year}`;
  const zone = known.get(id) ?? {
    name,
    offsets: name === 'UTC' ? [[from, 0]] : offsetChanges(name, from, until),
    until,
  };
  known.set(id, zone);
  return zone;
}
