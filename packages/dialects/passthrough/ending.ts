import type { JsonNode } from '../../base/json/node.ts';
import type { Usage } from '../../contracts/usage.ts';

/** Remembers enough of a stream that passes through to end it early, as its vendor does at an output limit. */
export interface StreamEnding {
  /** Sees every event that is meant for the caller. Throws `AnswerError` if there is too much to remember. */
  observe(event: JsonNode): void;
  /** The rest of the caller's stream. `unsent` has the events that were observed but are still kept back. */
  write(usage: Usage, unsent: string): string;
}

/** Writes a whole stream that was cut before it had any output. */
export type EmptyStream = (usage: Usage) => string;
