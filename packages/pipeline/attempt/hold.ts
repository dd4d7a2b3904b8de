import { succeedsWithin } from '../../base/waiting.ts';
import type { CellClient } from '../../cell-client/client.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import { costMicros } from '../../pricing/cost.ts';

/** A lease is renewed this many times in its length, so that one lost renewal does not end it. */
const RENEWALS_PER_LEASE = 3;

/** An attempt's hold in one cell. */
export interface Stake {
  cell: string;
  id: string;
}

/** The money set aside for one attempt. Exactly one of `settle` and `release` ends it. */
export interface Hold {
  readonly outputLimit: number;
  /** The input that was held for. */
  readonly inputTokens: number;
  /** What `settle` will charge. */
  costOf(meter: MeteredUsage | undefined): number;
  /** Says whether the answer may complete. The settlement is retried in the background if it was not durable in time. */
  settle(ending: Ending, meter: MeteredUsage | undefined): Promise<boolean>;
  release(ending: Ending): Promise<unknown>;
}

export interface HoldTerms {
  outputLimit: number;
  inputTokens: number;
  heldMicros: number;
  leaseMs: number;
  /** The organisation's observed limit that would have refused. */
  wouldRefuse?: string;
  /** Answer even if the settlement is not yet durable. */
  allowsLogDown: boolean;
}

/** A hold that the cells granted: the tenant's first, then perhaps the organisation's. */
export class GrantedHold implements Hold {
  readonly outputLimit: number;
  readonly inputTokens: number;
  readonly #client: CellClient;
  readonly #stakes: Stake[];
  readonly #terms: HoldTerms;
  readonly #renewal: NodeJS.Timeout;

  constructor(client: CellClient, stakes: Stake[], terms: HoldTerms) {
    const { leaseMs } = terms;
    this.outputLimit = terms.outputLimit;
    this.inputTokens = terms.inputTokens;
    this.#client = client;
    this.#stakes = stakes;
    this.#terms = terms;
    this.#renewal = setInterval(() => {
      for (const { cell, id } of stakes)
        if (!client.isDown(cell)) client.post<'Extend'>(cell, { type: 'Extend', id, leaseMs });
    }, leaseMs / RENEWALS_PER_LEASE);
  }

  costOf(meter: MeteredUsage | undefined): number {
    const { heldMicros } = this.#terms;
    if (meter === undefined) return heldMicros;
    return Math.min(costMicros(meter.usage, meter.rates), meter.estimated ? heldMicros : Infinity);
  }

  async settle(ending: Ending, meter: MeteredUsage | undefined): Promise<boolean> {
    const { wouldRefuse, allowsLogDown } = this.#terms;
    const isDurable = await this.#end(({ cell, id }) =>
      this.#client.tell<'Settle'>(cell, { type: 'Settle', id, ending, meter, wouldRefuse }),
    );
    return isDurable || allowsLogDown;
  }

  release(ending: Ending): Promise<boolean> {
    return this.#end(({ cell, id }) => this.#client.tell<'Release'>(cell, { type: 'Release', id, ending }));
  }

  #end(send: (stake: Stake) => Promise<void>): Promise<boolean> {
    clearInterval(this.#renewal);
    const isHopeless = this.#terms.allowsLogDown && this.#stakes.some(({ cell }) => this.#client.isDown(cell));
    return succeedsWithin(Promise.all(this.#stakes.map(send)), isHopeless ? 0 : this.#client.waitMs);
  }
}
