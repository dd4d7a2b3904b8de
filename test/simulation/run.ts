import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { ENGINE_ARGS } from '../support/engine.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface Run {
  passed: boolean;
  output: string;
  /** Standard output. The last line is the totals, as JSON. */
  lines: string[];
}

/** Runs main.ts in a process of its own, since the simulation replaces the clocks and timers. */
export function runSimulation(...args: (string | number)[]): Promise<Run> {
  const command = [...ENGINE_ARGS, '--import', 'tsx', 'test/simulation/main.ts', ...args.map(String)];
  return new Promise((resolve) => {
    execFile(process.execPath, command, { cwd: ROOT }, (error, stdout, stderr) =>
      resolve({ passed: error === null, output: stdout + stderr, lines: stdout.trimEnd().split('\n') }),
    );
  });
}
