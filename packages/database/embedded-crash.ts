/**
 * Ends the database's thread when PostgreSQL crashes, as it does when a commit finds the disk full. PGlite ignores the
 * crash, and calls the dead server in an endless loop: https://github.com/electric-sql/pglite/issues/1058
 */
import type { Extension, postgresMod } from '@electric-sql/pglite';
import { messageOf } from '../base/errors.ts';
import { crashThread, type Failure } from '../base/threads.ts';

/** Starts each line of PostgreSQL's log with its SQLSTATE, which tells a full disk from damage. */
export const LOG_FORMAT = 'log_line_prefix=%e ';

const LAST_WORDS = /^(?<code>\w{5}) (?:PANIC|FATAL): +(?<message>.*)/;

/** PostgreSQL leaves its main loop with this exit status after an ordinary error, and PGlite recovers from that. */
const STATEMENT_FAILED = 100;

/** PostgreSQL ends after such a line, so there is nothing to wait for. */
export function noteLogLine(line: string): boolean {
  const failure = LAST_WORDS.exec(line)?.groups as Failure | undefined;
  return failure ? crashThread(failure) : false;
}

function guardMainLoop(module: postgresMod.PostgresMod): void {
  const runOnce = module._PostgresMainLoopOnce;
  module._PostgresMainLoopOnce = () => {
    try {
      runOnce();
    } catch (error) {
      if ((error as { status?: number }).status === STATEMENT_FAILED) throw error;
      crashThread({ message: `PostgreSQL crashed: ${messageOf(error)}` });
    }
  };
}

/** Catches the crashes that leave no line in the log, such as a trap in WebAssembly. */
export const crashGuard: Extension = {
  name: 'crashGuard',
  setup: async (_, options) => ({ emscriptenOpts: { ...options, postRun: [guardMainLoop] } }),
};
