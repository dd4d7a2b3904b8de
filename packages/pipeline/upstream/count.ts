import { CallError } from '../../base/errors.ts';
import type { Exchange } from '../../dialects/wire.ts';
import { countTokens } from '../../pricing/index.ts';
import { failureOf } from '../attempt/failure.ts';
import type { Services } from '../call.ts';
import type { Target } from '../resolve/routes.ts';
import { post, UpstreamResponse } from './response.ts';

const COUNT_WAIT_MS = 10_000;

async function countAtProvider(
  { dispatcher }: Services,
  target: Target,
  exchange: Exchange,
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
  const { final } = failureOf(target.providerName, exchange.readFailure(response.status, response.headers, body));
  if (final !== undefined) throw final;
  return undefined;
}

export async function countLocally(exchange: Exchange, encoding: 'o200k_base' | 'cl100k_base'): Promise<number> {
  const { texts, otherTokens } = exchange.countable();
  return (await countTokens(texts, encoding)) + otherTokens;
}

/** The input as the target itself would count it; undefined if that cannot be had. Throws if it refuses the request. */
export async function countClosely(
  services: Services,
  target: Target,
  exchange: Exchange,
  waitMs = COUNT_WAIT_MS,
): Promise<number | undefined> {
  const { tokenizer } = target;
  if (tokenizer === 'none') return undefined;
  try {
    return await (tokenizer === 'endpoint'
      ? countAtProvider(services, target, exchange, waitMs)
      : countLocally(exchange, tokenizer));
  } catch (error) {
    if (error instanceof CallError) throw error;
    services.logger.warn(
      { provider: target.providerName, cause: (error as Error).name },
      'a prompt could not be counted',
    );
    return undefined;
  }
}
