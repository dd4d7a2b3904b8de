import { closeSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from './processes.ts';

export interface TestClock {
  /** For a gateway in this process. */
  now(): number;
  /** Node's options that make a process read this clock. */
  nodeArgs: string[];
  /** Stops the clock at a time. */
  set(time: string): void;
  /** Moves it on, whether it is stopped or running. */
  advance(ms: number): void;
}

/** A `Date.now()` for an embedded gateway, read from a file at each call. Without `start`, it runs until it is set. */
export function testClock(start?: string): TestClock {
  const file = join(tempFolder(), 'clock');
  const state = { running: start === undefined ? 1 : 0, offsetMs: start === undefined ? 0 : Date.parse(start) };
  function save(): void {
    const descriptor = openSync(file, 'r+');
    writeSync(descriptor, new Float64Array([state.running, state.offsetMs]));
    closeSync(descriptor);
  }
  writeFileSync(file, '');
  save();
  const preload = `
    import { openSync, readSync } from 'node:fs';
    const descriptor = openSync(${JSON.stringify(file)}, 'r'), state = new Float64Array(2), realNow = Date.now;
    Date.now = () => (readSync(descriptor, state, 0, 16, 0), state[0] * realNow() + state[1]);`;
  return {
    now: () => state.running * Date.now() + state.offsetMs,
    nodeArgs: ['--import', `data:text/javascript,${encodeURIComponent(preload)}`],
    set(time) {
      Object.assign(state, { running: 0, offsetMs: Date.parse(time) });
      save();
    },
    advance(ms) {
      state.offsetMs += ms;
      save();
    },
  };
}
