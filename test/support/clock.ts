/** The clock of an in-process gateway, which a test moves. */
export interface TestClock {
  now(): number;
  /** Stops the clock at a time. */
  set(time: string): void;
  /** Moves it on, whether it is stopped or running. */
  advance(ms: number): void;
}

/** Without `start`, the clock runs with the real one until it is set. */
export function testClock(start?: string): TestClock {
  let stoppedAt = start === undefined ? undefined : Date.parse(start);
  let advancedMs = 0;
  return {
    now: () => (stoppedAt ?? Date.now()) + advancedMs,
    set(time) {
      stoppedAt = Date.parse(time);
      advancedMs = 0;
    },
    advance(ms) {
      advancedMs += ms;
    },
  };
}
