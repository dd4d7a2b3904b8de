import type { Unit } from '../../../packages/contracts/limits.ts';

export const MICROS_PER_DOLLAR = 1_000_000;
export const NONE = '–';

function numbers(options: Intl.NumberFormatOptions): (value: number) => string {
  return new Intl.NumberFormat('en-US', options).format;
}

function dollars(options: Intl.NumberFormatOptions): (micros: number) => string {
  const format = numbers({ style: 'currency', currency: 'USD', ...options });
  return (micros) => format(micros / MICROS_PER_DOLLAR);
}

/** Times are shown in UTC, as in the reports. */
function times(options: Intl.DateTimeFormatOptions): (time: string | number) => string {
  const { format } = new Intl.DateTimeFormat('en-US', { timeZone: 'UTC', hourCycle: 'h23', ...options });
  return (time) => format(new Date(time));
}

export const count = numbers({});
export const shortCount = numbers({ notation: 'compact', maximumSignificantDigits: 3 });
export const percent = numbers({ style: 'percent', maximumFractionDigits: 1 });
export const exactMoney = dollars({ maximumFractionDigits: 6 });
export const callMoney = dollars({ minimumFractionDigits: 6 });
export const shortMoney = dollars({ notation: 'compact', maximumSignificantDigits: 3 });
const cents = dollars({});

/** Rounds to cents, unless that would make the amount look like nothing. */
export function money(micros: number): string {
  return Math.abs(micros) < MICROS_PER_DOLLAR / 100 ? exactMoney(micros) : cents(micros);
}

export function amount(value: number, unit: Unit): string {
  return unit === 'micros' ? money(value) : count(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function duration(ms: number | null | undefined): string {
  if (ms === null || ms === undefined) return NONE;
  return ms < 1_000 ? `${ms} ms` : `${(ms / 1_000).toFixed(1)} s`;
}

const DAY = { month: 'short', day: 'numeric' } as const;
const MINUTE = { hour: '2-digit', minute: '2-digit' } as const;
export const day = times(DAY);
export const date = times({ ...DAY, year: 'numeric' });
export const month = times({ month: 'short', year: 'numeric' });
export const minute = times({ ...DAY, ...MINUTE });
export const second = times({ ...DAY, ...MINUTE, second: '2-digit' });
const wholeTime = times({ ...DAY, year: 'numeric', ...MINUTE, second: '2-digit' });

export function moment(time: string | number): string {
  return `${wholeTime(time)} UTC`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function periodOf({ window, rate }: { window?: string | null; rate?: string | null }): string {
  if (rate) return `per ${rate}, refilling`;
  return window === 'total' ? 'in total' : `per ${window}`;
}
