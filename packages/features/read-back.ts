import type { Caller } from '../pipeline/callers/caller.ts';
import type { Answer } from '../pipeline/outcome.ts';
import type { Sender } from './screening.ts';

/** The data policy for an answer in Responses' dialect that is read from its provider later, so that no stage would see it. */
export interface ReadBack {
  /** Gives what the caller may have of the response or conversation with this id. Throws `CallError`. */
  show(reader: Omit<Sender, 'dialect'>, id: string, answer: Answer): Promise<Answer>;
  /** Deletes what the gateway keeps of a response, and says whether there was anything. */
  forget(caller: Caller, responseId: string): Promise<boolean>;
}
