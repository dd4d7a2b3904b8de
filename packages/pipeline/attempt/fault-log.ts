import { LRUCache } from 'lru-cache';
import type { Logger } from '../../base/logger.ts';
import type { CallLabels } from '../../contracts/calls.ts';
import type { Target } from '../resolve/routes.ts';
import type { Failure, FailureCause } from './failure.ts';

/** The most lines in a minute for one cause at one target. */
const MAX_LINES = 20;
const MINUTE_MS = 60_000;
const MAX_KINDS = 1_000;

const LINES: Record<FailureCause, [level: 'warn' | 'error', message: string]> = {
  account: ['error', "a provider refuses the operator's account"],
  credentials: ['error', "a provider refuses the gateway's credentials"],
  no_token: ['error', "a provider's token cannot be obtained"],
  target: ['warn', 'a target cannot take a request'],
  rate_limit: ['warn', 'a target is rate limited'],
  outage: ['warn', 'a target failed'],
  connection: ['warn', 'a provider cannot be reached'],
  too_large: ['warn', "a target's answer is too large"],
  request: ['warn', "a provider's refusal of a request named the operator's account"],
};

/** A tenant gets none of the provider's words for these, which are about the operator's account. */
const UNSHOWN_CAUSES = new Set<FailureCause>(['account', 'credentials', 'rate_limit']);

/** The words that its tenant did not get. The rest may quote the prompt, as may an address. */
function withheldWords(original: string, shown: string): string {
  const shownWords = new Set(shown.split(/\s+/));
  return original
    .split(/\s+/)
    .filter((word) => !shownWords.has(word) && !word.includes('@'))
    .join(' ');
}

function reasonOf({ cause, detail, outcome, reported, withheld }: Failure): string | undefined {
  if (reported === undefined) return withheld ?? detail ?? outcome;
  const { message, original = message } = reported;
  if (UNSHOWN_CAUSES.has(cause)) return original;
  return withheldWords(original, message) || (cause === 'request' ? undefined : outcome);
}

/** Tells the operator why attempts fail, in the provider's own words, at a bounded rate. */
export class FaultLog {
  readonly #logger: Logger;
  readonly #counts = new LRUCache<string, number>({ max: MAX_KINDS, ttl: MINUTE_MS, noUpdateTTL: true });

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  write(
    { requestId, tenant }: CallLabels,
    { providerName: provider, target: { model } }: Target,
    failure: Failure,
  ): void {
    const { cause, outcome, reported } = failure;
    const reason = reasonOf(failure);
    const kind = `${provider} ${cause} ${model}`;
    const count = this.#counts.get(kind) ?? 0;
    if (reason === undefined || count >= MAX_LINES) return;
    this.#counts.set(kind, count + 1);
    const [level, message] = LINES[cause];
    this.#logger[level](
      { requestId, tenant, provider, providerModel: model, outcome, code: reported?.code, cause: reason },
      message,
    );
  }
}
