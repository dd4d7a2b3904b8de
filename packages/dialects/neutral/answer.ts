import type { RawJson } from '../../base/json/write.ts';
import { tokensOfText } from '../shared/token-estimate.ts';
import type { AnswerFacts } from '../wire.ts';
import type { AssistantPart, Citation, Signature } from './request.ts';

/** `stop` after a tool call is turned into `toolCalls` for every provider. */
export type FinishReason = 'stop' | 'length' | 'toolCalls' | 'filtered';

export interface Finish {
  reason: FinishReason;
  stopSequence?: string;
  /** Anthropic's stop reason, where it says more than `reason`. */
  exactReason?: string;
  /** Anthropic's `stop_details`, which explain a refusal. */
  details?: RawJson;
}

export function isIncomplete({ reason }: Finish): boolean {
  return reason === 'length' || reason === 'filtered';
}

export function isRefusal(part: AssistantPart): boolean {
  return part.type === 'text' && part.isRefusal === true;
}

export interface NeutralAnswer {
  parts: AssistantPart[];
  finish: Finish;
  facts: AnswerFacts;
}

/** A piece of a streamed answer. Empty text is ignored. */
export type StreamEvent =
  | { type: 'text'; text: string; isRefusal?: boolean }
  /** Starts a new block of text. An answer without breaks is one block. */
  | { type: 'textBreak' }
  /** Its positions count characters from the start of the open block, and default to all of that. It may come early. */
  | { type: 'citation'; citation: Citation }
  | { type: 'reasoning'; text: string }
  /** Ends the reasoning before it, if there is any. With `redacted` it is a block of its own. `isClosing`: it follows the last text. */
  | { type: 'signature'; signature: Signature; redacted?: boolean; isClosing?: boolean }
  /** `index` counts the answer's calls from 0. */
  | { type: 'toolCall'; index: number; id: string; name: string; signature?: Signature }
  | { type: 'toolArguments'; index: number; text: string };

export const TEXT_BREAK: StreamEvent = { type: 'textBreak' };

export type Emit = (event: StreamEvent) => void;

/** How far a provider's stream has come. `StreamRelay` explains the members that it repeats. */
export class StreamProgress {
  outputTokensSeen = 0;
  summaryTokensSeen = 0;
  isAlive = false;
  mayHaveUsedTools = false;
  /** Why the answer ended, as soon as the provider says so. */
  announcedFinish: Finish | undefined;

  countOutput(text: string | undefined): void {
    if (text) this.outputTokensSeen += tokensOfText(text);
  }

  countSummary(text: string | undefined): void {
    if (text) this.summaryTokensSeen += tokensOfText(text);
  }
}

/** Reads one provider stream. Its methods throw `AnswerError`; anything else thrown counts as an unreadable answer. */
export interface StreamDecoder {
  push(chunk: Buffer): void;
  /** The provider closed the stream. The answer is whole if `finish` is set after this. */
  end(): void;
  readonly finish: Finish | undefined;
  /** Nothing more will come, not even usage. May stay false in a format that has no last event. */
  readonly complete: boolean;
  /** What the stream has said about itself so far. */
  readonly facts: AnswerFacts;
  readonly progress: StreamProgress;
}
