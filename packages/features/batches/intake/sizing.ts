/** Works out what one line may use at its target. */
import type { CallLabels } from '../../../contracts/calls.ts';
import type { Demand } from '../../../contracts/commands.ts';
import { type Exchange, UnsupportedError } from '../../../dialects/wire.ts';
import { holdRequestOf } from '../../../pipeline/attempt/hold-request.ts';
import type { ModelCall, Services } from '../../../pipeline/call.ts';
import { limitPerChoice } from '../../../pipeline/meter/choice-groups.ts';
import type { Target } from '../../../pipeline/resolve/routes.ts';
import { shownId } from '../../../pipeline/resolve/shown-id.ts';
import { countTokens } from '../../../pricing/index.ts';
import { planExchange } from '../../../providers/plan.ts';
import { invalid } from './source.ts';

/**
 * Only their vendors can count for Claude and Gemini, and a batch must not reach its vendor before it is held. So the
 * count of another tokenizer is multiplied by this.
 */
const FOREIGN_TOKENIZER_FACTOR = 2;

/** No price has a band for long contexts below this, so the cheap bound of a smaller line cannot raise its rates. */
const COUNTED_AT_ONCE_TOKENS = 100_000;

export interface SizedLine {
  call: ModelCall;
  target: Target;
  exchange: Exchange;
  labels: CallLabels;
  demand: Demand;
  /** For each choice, or 0 on a route that has no output limit. */
  outputLimit: number;
}

/** A close count of a prompt, without what its provider has stored. It is the cheap bound where no count can be had. */
export async function countedInput(tenant: string, { tokenizer }: Target, exchange: Exchange): Promise<number> {
  const bound = exchange.inputTokenBound;
  if (tokenizer === 'none' || exchange.ceiling !== undefined) return bound;
  const { texts, otherTokens } = exchange.countable();
  const isForeign = tokenizer === 'endpoint';
  const tokens = await countTokens(texts, isForeign ? 'o200k_base' : tokenizer, tenant).catch(() => Infinity);
  return Math.min(bound, tokens * (isForeign ? FOREIGN_TOKENIZER_FACTOR : 1) + otherTokens);
}

async function sizeAt(services: Services, call: ModelCall, target: Target): Promise<SizedLine> {
  const { request, incoming, storedTokens = 0 } = call;
  const { operation, caller } = incoming;
  const exchange = planExchange(request, target);
  let { labels, demand } = holdRequestOf(services, call, target, exchange);
  if (demand.canRecount && demand.inputTokens > COUNTED_AT_ONCE_TOKENS) {
    const countedTokens = (await countedInput(caller.tenant, target, exchange)) + storedTokens;
    demand = operation.demand({ request, caller, target, exchange, task: operation.task, storedTokens, countedTokens });
  }
  return {
    call,
    target,
    exchange,
    labels,
    demand,
    outputLimit: limitPerChoice({ outputLimit: demand.outputTokens }, request),
  };
}

/** Sizes the line at the first of `targets` that can express it. Throws `CallError`. */
export async function sizeLine(services: Services, call: ModelCall, targets: Target[]): Promise<SizedLine> {
  const causes: string[] = [];
  for (const target of targets) {
    try {
      return await sizeAt(services, call, target);
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error;
      causes.push(`${shownId(target.id)}: ${error.message}`);
    }
  }
  throw invalid(`No target of "${call.alias.name}" can take this request: ${causes.join('; ')}.`);
}
