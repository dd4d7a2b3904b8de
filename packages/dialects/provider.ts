import type { JsonNode } from '../base/json/node.ts';
import type { Emit, NeutralAnswer, StreamDecoder } from './neutral/answer.ts';
import type { NeutralRequest } from './neutral/request.ts';
import type {
  CallerRequest,
  CountExchange,
  Exchange,
  HeaderMap,
  ProviderFailure,
  UpstreamRequest,
  WireTarget,
} from './wire.ts';

/** Records something left out or changed, such as `seed` or `thinking`, for the caller to be told. */
export type Adjust = (what: string) => void;

/** A neutral request, prepared for one target. */
export interface ProviderCall {
  /** Default: 1. */
  minOutputTokens?: number;
  /** The model is asked to cite the documents that are `citable`. */
  citesDocuments?: boolean;
  request(outputLimit: number): Promise<UpstreamRequest> | UpstreamRequest;
  count?: CountExchange;
  /** Throws `AnswerError`; anything else thrown counts as an unreadable answer. */
  readAnswer(body: JsonNode): NeutralAnswer;
  decoder(emit: Emit): StreamDecoder;
  /** Replaces the provider's for this call. */
  readFailure?: Exchange['readFailure'];
}

/** One wire format. Failures that it returns or throws are bounded and cleared of credentials afterwards. */
export interface Provider {
  /** Serves a request without the neutral form: a dialect that passes through, or embeddings. */
  direct?(request: CallerRequest, target: WireTarget): Exchange | undefined;
  /** Throws `UnsupportedError`. The request is shared between targets, so it must not be changed. */
  prepare(request: NeutralRequest, target: WireTarget, adjust: Adjust): ProviderCall;
  /** Answers in memory, for a provider that has no server. */
  answerLocally?(request: UpstreamRequest): { status: number; body: Buffer };
  /** Default: `readFailure` of shared/failures.ts. */
  readFailure?(status: number, headers: HeaderMap, body: Buffer): ProviderFailure;
}

/** A provider that has several wire formats, of which each target speaks one. */
export function byTarget(choose: (target: WireTarget) => Provider): Provider {
  return {
    direct: (request, target) => choose(target).direct?.(request, target),
    prepare: (request, target, adjust) => choose(target).prepare(request, target, adjust),
  };
}
