/** Recognises "too long" in each vendor's words, and reads its figures. */
import type { ContextOverflow } from '../../base/errors.ts';
import type { ProviderFailure } from '../wire.ts';
import { anyOf } from './patterns.ts';

const OVERFLOW_NAME = /^(?:context_length_exceeded|exceed_context_size_error|model_context_window_exceeded)$/i;

const OVERFLOW_MESSAGE = anyOf(
  /\b(?:prompt|input) (?:is )?too long|exceed context limit|reduce the length of the messages/,
  /maximum (?:context|prompt) length is \d|with \d+ maximum context length/,
  /(?:exceeds?|longer than|greater than) (?:the |this )?(?:model.?s )?(?:max |maximum |available )?(?:context (?:length|size|window)|model length)/,
  /input token count.{0,20} exceeds the maximum|input tokens exceeds maximum length|too many input tokens/,
  /exceeded model token limit|range of input length should be|exceeds the maximum allowed input length/,
  /`inputs` tokens \+ `max_new_tokens` must be|context length is only \d|the configured context size is \d/,
);

/** Each pattern has `#` where its figure stands. The first that matches gives the figure. */
function figurePatterns(...patterns: RegExp[]): RegExp[] {
  return patterns.map(({ source }) => new RegExp(source.replace('#', '(\\d{1,3}(?:,\\d{3})+|\\d{1,10})'), 'i'));
}

const CONTEXT = figurePatterns(
  /> # maximum/,
  /context limit: \d+ \+ \d+ > #/,
  /(?:context|prompt|model|allowed input) (?:length|size|window)(?::| is only| is| of)? \(?#/,
  /with # maximum context/,
  /(?:tokens allowed \(|token limit: |configured limit of |should be \[1, |must be <= )#/,
);

const TOTAL = figurePatterns(/requested(?::| about| a total of)? #/);

const INPUT = figurePatterns(
  // Newer vLLM stops counting at the first token too many. A lower output limit could fail again, so this is all input.
  /total of at least #/,
  /(?:too long: |context limit: |resulted in |given: |you passed |input length )#/,
  /(?:request|prompt) (?:contains|has) #/,
  /(?:token count|input|input length|request|prompt) \((?:length )?#/,
);

const OUTPUT = figurePatterns(
  /context limit: \d+ \+ #/,
  /\b# (?:in the (?:completion|output)|(?:tokens )?for the completion|`max_new_tokens`)/,
  /is too large: #/,
  /input tokens and requested #/,
);

function figureIn(text: string, patterns: RegExp[]): number | undefined {
  const written = patterns.map((pattern) => pattern.exec(text)?.[1]).find(Boolean);
  return written === undefined ? undefined : Number(written.replaceAll(',', ''));
}

export function isOverflow(failure: ProviderFailure): boolean {
  const { status, names = [], message, original = message, knownCause } = failure;
  if (knownCause !== undefined) return knownCause === 'too_long';
  // A rate limit may speak of too many tokens as well.
  return names.some((name) => OVERFLOW_NAME.test(name)) || (status !== 429 && OVERFLOW_MESSAGE.test(original));
}

export function overflowFigures({ message, original = message, fields }: ProviderFailure): ContextOverflow {
  // These are llama.cpp's.
  const { n_prompt_tokens: counted, n_ctx: size } = fields ?? {};
  if (typeof counted === 'number' && typeof size === 'number') return { inputTokens: counted, contextTokens: size };
  const outputTokens = figureIn(original, OUTPUT);
  const total = figureIn(original, TOTAL);
  const inputTokens = figureIn(original, INPUT) ?? (total === undefined ? undefined : total - (outputTokens ?? 0));
  return { inputTokens, outputTokens, contextTokens: figureIn(original, CONTEXT) };
}
