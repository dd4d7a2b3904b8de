/** For 95% confidence. */
export const Z = 1.959964;

export interface Interval {
  estimate: number;
  low: number;
  high: number;
}

/** Wilson's score interval, which unlike the normal one still says something at a count of zero. */
export function wilsonInterval(count: number, total: number): Interval {
  const centre = (count + Z ** 2 / 2) / (total + Z ** 2);
  const margin = (Z / (total + Z ** 2)) * Math.sqrt((count * (total - count)) / total + Z ** 2 / 4);
  return { estimate: count / total, low: Math.max(0, centre - margin), high: Math.min(1, centre + margin) };
}

export function intervalText({ estimate, low, high }: Interval): string {
  const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
  return `${percent(estimate)} (95% interval ${percent(low)} to ${percent(high)})`;
}
