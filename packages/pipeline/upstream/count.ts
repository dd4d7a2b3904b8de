import { CallError } from '../../base/errors.ts';
import { type Exchange, NoTokenError, type ProviderFailure } from '../../dialects/wire.ts';
import { countTokens } from '../../pricing/index.ts';
import { failureOf } from '../attempt/failure.ts';
import type { ModelCall, Services } from '../call.ts';
import { CountFailedError } from '../meter/count-failure.ts';
import type { Target } from '../resolve/routes.ts';
import { post, UpstreamResponse } from './response.ts';

const COUNT_WAIT_MS = 10_000;

/** One call's input, as one target would get it. */
export interface Prompt {
  call: ModelCall;
  target: Target;
  exchange: Exchange;
}

/** Bedrock says this of models that it serves all the same. */
const CANNOT_COUNT = /support counting tokens/;

/** The target would fail the call itself too, so the count belongs to the next one. */
export class TargetDownError extends CountFailedError {
  /** The provider's refusal, where a tenant may read it. */
  readonly refusal: CallError | undefined;

  constructor(reason: string, refusal?: CallError) {
    super(reason);
    this.refusal = refusal;
  }
}

/** Undefined if the provider has no way to count. */
function errorOfCount(provider: string, reported: ProviderFailure): Error | undefined {
  const { status, message, original = message } = reported;
  if (status < 400) return undefined;
  const { cause, final, outcome } = failureOf(provider, reported);
  if (cause === 'account') return new TargetDownError(original);
  if (cause === 'target' && !CANNOT_COUNT.test(message)) return new TargetDownError(outcome, final);
  return final ?? new CountFailedError();
}

async function countAtProvider(
  { dispatcher }: Services,
  { target, exchange }: Prompt,
  waitMs: number,
): Promise<number | undefined> {
  const counting = exchange.countExchange();
  if (counting === undefined) return undefined;
  const response = new UpstreamResponse();
  const request = await counting.request();
  response.setDeadline(waitMs);
  post(dispatcher, request, response);
  const body = await response.whole();
  if (response.status === 200) return counting.readCount(body);
  const error = errorOfCount(target.providerName, exchange.readFailure(response.status, response.headers, body));
  if (error !== undefined) throw error;
  return undefined;
}

/** Counts in the tenant's turns at the tokenizer. Throws `CountFailedError`. */
export async function countByTokenizer(
  { call, exchange }: Prompt,
  encoding: 'o200k_base' | 'cl100k_base',
): Promise<number> {
  const { texts, otherTokens } = exchange.countable();
  const tokens = await countTokens(texts, encoding, call.labels.tenant).catch((cause) => {
    throw new CountFailedError(undefined, { cause });
  });
  return tokens + otherTokens;
}

/**
 * The input as the target itself would count it; undefined if it has no way to count. Throws `CallError` if it refuses
 * the request, and `CountFailedError` if another try may succeed.
 */
export async function countAtTarget(
  services: Services,
  prompt: Prompt,
  waitMs = COUNT_WAIT_MS,
): Promise<number | undefined> {
  const { tokenizer, providerName } = prompt.target;
  if (tokenizer === 'none') return undefined;
  if (tokenizer !== 'endpoint') return countByTokenizer(prompt, tokenizer);
  try {
    return await countAtProvider(services, prompt, waitMs);
  } catch (thrown) {
    if (thrown instanceof CallError) throw thrown;
    const error = thrown instanceof NoTokenError ? new TargetDownError(thrown.message) : (thrown as Error);
    const isDown = error instanceof TargetDownError;
    const cause = isDown ? error.message : error.name;
    services.logger.warn({ provider: providerName, cause }, 'a prompt could not be counted');
    throw isDown ? error : new CountFailedError(undefined, { cause: error });
  }
}

/** As `countAtTarget`, for a hold. A provider may refuse to count what it would answer, so that is no error. */
export function countForHold(services: Services, prompt: Prompt): Promise<number | undefined> {
  return countAtTarget(services, prompt).catch((error) => {
    if (error instanceof CountFailedError) throw error;
    return undefined;
  });
}
