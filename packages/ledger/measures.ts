import type { Entry } from './projection/entries.ts';

interface Measure {
  /** Its value for a row of `ledger_entries`. In `ledger_rollups`, it is the column of its own name. */
  sql: string;
  of(entry: Entry): number;
}

/** What reports and rollups add up. */
export const MEASURES = {
  calls: { sql: 'calls', of: (entry) => entry.calls },
  inputTokens: { sql: 'input_tokens', of: (entry) => entry.inputTokens },
  outputTokens: { sql: 'output_tokens', of: (entry) => entry.outputTokens },
  cacheReadTokens: { sql: 'cache_read_tokens', of: (entry) => entry.cacheReadTokens },
  cacheWriteTokens: { sql: 'cache_write_tokens', of: (entry) => entry.cacheWriteTokens },
  costMicros: { sql: 'cost_micros', of: (entry) => entry.costMicros },
  estimatedMicros: {
    sql: 'CASE WHEN estimated THEN cost_micros ELSE 0 END',
    of: (entry) => (entry.estimated ? entry.costMicros : 0),
  },
  cacheHits: {
    sql: "CASE WHEN status = 'cached' THEN 1 ELSE 0 END",
    of: (entry) => (entry.ending.status === 'cached' ? 1 : 0),
  },
  savedMicros: { sql: 'coalesce(saved_micros, 0)', of: (entry) => entry.ending.savedMicros ?? 0 },
  replayedTokens: { sql: 'coalesce(replayed_tokens, 0)', of: (entry) => entry.ending.replayedTokens ?? 0 },
} satisfies Record<string, Measure>;

export type MeasureName = keyof typeof MEASURES;
export const MEASURE_NAMES = Object.keys(MEASURES) as MeasureName[];
