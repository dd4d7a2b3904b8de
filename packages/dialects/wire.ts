import type { CallError } from '../base/errors.ts';
import type { TargetConfig } from '../config/schema/models.ts';
import type { ProviderConfig } from '../config/schema/providers.ts';
import type { Usage } from '../contracts/usage.ts';
import type { BillingFacts, PriceFactors } from '../pricing/price-sheet.ts';
import type { Quantities } from '../pricing/quantities.ts';
import type { ModelProfile } from '../profiles/schema.ts';
import type { Form } from './form/form.ts';
import type { RequestBody } from './request/body.ts';

/** Bounds a request after decompression, an answer other than embeddings or pictures, and one event of a stream. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;

export type DialectName =
  | 'chat'
  | 'messages'
  | 'responses'
  | 'gemini'
  | 'embeddings'
  | 'gemini-embeddings'
  | 'images'
  | 'image-edits'
  | 'speech'
  | 'transcriptions'
  | 'translations'
  | 'moderations'
  | 'completions'
  | 'realtime'
  | 'rerank'
  | 'rerank-v2';

export type HeaderMap = Record<string, string | string[] | undefined>;

/** Bytes on their way out. Text is sent as UTF-8. */
export type Bytes = Buffer | string;

/** A caller's request, checked as far as the gateway relies on it. */
export interface CallerRequest {
  dialect: DialectName;
  bytes: Buffer;
  headers: HeaderMap;
  /** The alias. */
  model: string;
  stream: boolean;
  /** It asks for its conversation to be compacted, and not answered. */
  isCompaction?: boolean;
  /** It asks the provider to accept the call at once, and to run it whether or not anyone listens. */
  isBackground?: boolean;
  /** Its stream is plain bytes, such as sound, with no place for a heartbeat or an error. */
  rawStream?: boolean;
  /** It asks for events, which some models answer with a whole body. So no heartbeat may begin its stream. */
  mayIgnoreStream?: boolean;
  /** The caller's own, for each choice. */
  outputLimit?: number;
  choices: number;
  /** The user that the body names, not yet cleaned. */
  user?: string;
  /** Names state that one provider keeps, such as `previous_response_id`. */
  providerState?: string;
  /** The id in that field. */
  providerStateId?: string;
  /** The parsed bytes. To change a request, read the changed bytes again. */
  body: RequestBody;
  /** The files of a multipart request, whose text fields are in `body`. */
  form?: Form;
  needs: { images: boolean; documents: boolean; tools: boolean };
  priceFactors: PriceFactors;
}

/** One target, as far as the wire is concerned. */
export interface WireTarget {
  providerName: string;
  provider: ProviderConfig;
  target: TargetConfig;
  profile: ModelProfile;
  /** Its server has turned out to have no route for compaction. */
  lacksCompaction?: boolean;
}

/** A body that is too large to keep in memory. */
export interface Upload {
  size: number;
  /** Gives all of it, as often as it is called. */
  chunks(): AsyncIterable<Buffer>;
}

export interface UpstreamRequest {
  url: string;
  /** Complete, with the credential, and with nothing of the caller's that should not cross. */
  headers: Record<string, string>;
  body: Bytes;
  /** Is sent in place of `body`. */
  upload?: Upload;
}

/** What an answer says about itself. Strings are the provider's, not yet cleaned. */
export interface AnswerFacts extends BillingFacts {
  /** Absent when the provider reported none, or only zeros. */
  usage?: Usage;
  /** The provider counted only a part of the output, and the gateway has estimated the rest. */
  isUsageEstimated?: boolean;
  /** The provider has accepted a background call, and has not ended it. */
  isPending?: boolean;
  id?: string;
  model?: string;
}

export interface ProviderFailure {
  /** The provider's status; for an error inside a stream or a 200, the status that it stands for. */
  status: number;
  code?: string;
  /** Its other names, such as its type, which help to tell its cause. They are never shown. */
  names?: string[];
  /** Bounded, and free of credentials and of the details of the operator's account. */
  message: string;
  /** The message with the account's details, where it had any. Only the operator may see it. */
  original?: string;
  param?: string;
  /** Its other fields that clients act on, such as Anthropic's `details`. */
  fields?: Record<string, unknown>;
  retryAfterMs?: number;
  /** The cause that the target's profile gives this error. */
  knownCause?: NonNullable<ModelProfile['errors']>[number]['cause'];
  /** What its `x-should-retry` said. */
  shouldRetry?: boolean;
  /** The provider refused the gateway's own key, whatever the status. */
  badCredentials: boolean;
}

/** Thrown by `Exchange.readAnswer` when a 200 holds an error or cannot be read. */
export class AnswerError extends Error {
  readonly failure: ProviderFailure;
  /** The provider said that it failed, as opposed to sending something unreadable. */
  readonly reported: boolean;

  constructor(failure: ProviderFailure, reported: boolean) {
    super(failure.message);
    this.failure = failure;
    this.reported = reported;
  }
}

/** Thrown by an exchange's `request` when a cloud's token cannot be had. Only the operator sees the message. */
export class NoTokenError extends Error {}

/** Thrown by `planExchange`: this target cannot express the request. The message names what and why. */
export class UnsupportedError extends Error {}

/** Turns one provider stream into the caller's, in bounded memory. It never throws: see `failure`. */
export interface StreamRelay {
  /**
   * What can be sent now, perhaps nothing. Opening events are kept back until the first content, and the event
   * that completes the answer until `finish`.
   */
  push(chunk: Buffer): Bytes;
  /** The provider closed the stream. Sets `failure` unless the answer was complete. */
  end(): Bytes;
  /** What completes the answer, once the settlement is durable. */
  finish(): Bytes;
  /**
   * The gateway has closed the provider's connection. Gives all the rest of the caller's stream, in place of `end` and
   * `finish`, ended as at an output limit. A finish reason or closing usage that the provider has sent stands.
   * It needs `mayBeCut`, and may give an error event without that.
   */
  cut(usage: Usage): Bytes;
  /** An event that makes the caller's SDK throw. */
  errorEvent(error: CallError): Bytes;
  /** Content has been handed out, so the call can no longer move to another target. */
  readonly started: boolean;
  /** The provider's last event has been seen. */
  readonly complete: boolean;
  readonly failure: AnswerError | undefined;
  /** What the stream has said about itself so far. */
  readonly facts: AnswerFacts;
  /** An estimate of the output that was shown in full: text, refusals, tool arguments and whole reasoning, but no media. */
  readonly outputTokensSeen: number;
  /** The same estimate for reasoning that may be only a summary of more billed tokens. */
  readonly summaryTokensSeen: number;
  /** The provider has opened a block or an item of its answer, though perhaps a hidden one. */
  readonly isAlive: boolean;
  /** The provider has said why every choice ended, so only usage and closing events remain. */
  readonly hasFinished: boolean;
  /** The call of a tool that the provider runs has begun, or the provider's format would not show one. */
  readonly mayHaveUsedTools: boolean;
}

export interface RelayOptions {
  /** Makes ready for `cut`, for which a stream that passes through must be parsed whole. Default: false. */
  mayBeCut?: boolean;
}

/** A way to count the input at the provider. */
export interface CountExchange {
  request(): Promise<UpstreamRequest> | UpstreamRequest;
  /** Throws `AnswerError`. */
  readCount(body: Buffer): number;
}

/** One request, prepared for one target. */
export interface Exchange {
  /** An upper bound: the text's UTF-8 bytes, framing, and a ceiling for each image or document. */
  readonly inputTokenBound: number;
  /** The lowest output limit that the target accepts for this request. A caller's lower one is raised to it. */
  readonly minOutputTokens: number;
  /** The model writes as much as it likes, though its answer is billed by the token. */
  readonly takesNoOutputLimit?: boolean;
  /** What was left out or changed to suit the target, as short header-safe names. Complete after `request`. */
  readonly adjustments?: readonly string[];
  /** The gateway marked the prompt for caching, so its input may be charged as a 5-minute write. */
  readonly addsCacheMarkers?: boolean;
  /** The bound on a whole answer, if it is above `MAX_BODY_BYTES`. */
  readonly maxAnswerBytes?: number;
  /** The most that a call with no output limit can use. Its hold is the price of this. */
  readonly ceiling?: Quantities;
  /** What such a call most likely used, in the measures that its answer leaves out. Default: the ceiling. */
  estimate?(facts: AnswerFacts | undefined): Quantities;
  /** Gives a local tokenizer every text that the model will read, and a bound on all the rest. */
  countable(): { texts: string[]; otherTokens: number };
  /** Undefined where the provider has no count endpoint. */
  countExchange(): CountExchange | undefined;
  request(outputLimit: number): Promise<UpstreamRequest> | UpstreamRequest;
  /** A whole 2xx answer, in the caller's dialect. One that `isRaw` is not JSON, and keeps the provider's content type. */
  readAnswer(body: Buffer, mediaType?: string): { body: Bytes; facts: AnswerFacts; isRaw?: boolean };
  /** Whether a 2xx of this type is a whole answer, although a stream was asked for. */
  isWhole?(mediaType: string): boolean;
  relay(options?: RelayOptions): StreamRelay;
  readFailure(status: number, headers: HeaderMap, body: Buffer): ProviderFailure;
}
