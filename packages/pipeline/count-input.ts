import { gatewayError } from '../base/errors.ts';
import { UnsupportedError } from '../dialects/wire.ts';
import { planExchange } from '../providers/plan.ts';
import type { ModelCall, Services } from './call.ts';
import { countClosely, countLocally } from './upstream/count.ts';

/** Answers `count_tokens` by the first target that can take the request. It is free, so it has no hold and no row. */
export async function countInput(services: Services, { request, targets, alias, tally }: ModelCall): Promise<number> {
  const reasons: string[] = [];
  for (const target of targets) {
    try {
      const exchange = planExchange(request, target);
      tally.headers['x-tollgate-provider'] = target.providerName;
      tally.headers['x-tollgate-model'] = target.target.model;
      const counted = await countClosely(services, target, exchange);
      if (counted !== undefined) return counted;
      tally.headers['x-tollgate-adjusted'] = 'estimated-count';
      return await countLocally(exchange, 'o200k_base').catch(() => exchange.inputTokenBound);
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error;
      reasons.push(error.message);
    }
  }
  throw gatewayError('invalid_request', `No target of "${alias.name}" can take this request: ${reasons.join('; ')}`);
}
