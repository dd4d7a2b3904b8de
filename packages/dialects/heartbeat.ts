import { DIALECTS } from './registry.ts';
import type { DialectName } from './wire.ts';

const COMMENT = ': keepalive\n\n';

/**
 * Shows that a quiet stream is alive. It may go before the first event, or between any two.
 * `countsEvents` is for a client such as Codex, whose idle timer a comment does not reset.
 */
export function heartbeat(dialect: DialectName, countsEvents: boolean): string {
  const own = DIALECTS[dialect].heartbeat;
  return own && (own.suitsEveryClient || countsEvents) ? own.event : COMMENT;
}
