/** Gives the time in milliseconds since 1970. Durations are measured with `performance.now()` instead. */
export type Clock = () => number;

export const systemClock: Clock = () => Date.now();
