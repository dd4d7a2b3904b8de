import { wilsonInterval, Z } from '../../../packages/base/intervals.ts';

/** A figure with its 95% interval. */
export interface Estimate {
  value: number;
  low: number;
  high: number;
}

/** Student's t at 97.5%, for 1 to 4 degrees of freedom, where the series below is too low. */
const SMALL_SAMPLE_T = [12.706, 4.303, 3.182, 2.776];

function studentT(freedom: number): number {
  const series = Z + (Z ** 3 + Z) / (4 * freedom) + (5 * Z ** 5 + 16 * Z ** 3 + 3 * Z) / (96 * freedom ** 2);
  return SMALL_SAMPLE_T[freedom - 1] ?? series;
}

export function sumOf(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}

export function meanOf(values: number[]): number {
  return sumOf(values) / values.length;
}

export function rateEstimate(successes: number, count: number): Estimate {
  const { estimate: value, low, high } = wilsonInterval(successes, count);
  return { value, low, high };
}

/** Student's interval. One value has no spread to go by, so its interval is unbounded. */
export function meanEstimate(values: number[]): Estimate {
  const value = meanOf(values);
  const freedom = values.length - 1;
  const squares = sumOf(values.map((each) => (each - value) ** 2));
  const margin = freedom === 0 ? Infinity : studentT(freedom) * Math.sqrt(squares / freedom / values.length);
  return { value, low: value - margin, high: value + margin };
}

/**
 * By how much one pass rate exceeds another on the same cases. Pairing takes their difficulty out of the interval. It is
 * taken with one more win and one more loss, or else a few cases that all agree would claim certainty.
 */
export function leadEstimate(passes: number[], others: number[]): Estimate {
  const leads = passes.map((pass, index) => pass - (others[index] ?? 0));
  const { low, high } = meanEstimate([...leads, 1, -1]);
  return { value: meanOf(leads), low: Math.max(low, -1), high: Math.min(high, 1) };
}
