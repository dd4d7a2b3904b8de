import type { CellClient } from '../../cell-client/client.ts';
import type { CallLabels, Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { Demand } from '../../contracts/commands.ts';
import { costMicros } from '../../pricing/cost.ts';
import type { Hold, Stake } from './hold.ts';

/** Stands in for a hold while the log is down and the tenant allows that. The call is recorded once the log returns. */
export class Unheld implements Hold {
  readonly outputLimit: number;
  readonly inputTokens: number;
  readonly #client: CellClient;
  readonly #stakes: Stake[];
  readonly #labels: CallLabels;
  readonly #worstCase: MeteredUsage;

  constructor(client: CellClient, stakes: Stake[], labels: CallLabels, demand: Demand) {
    const { inputTokens, outputTokens, choices, inputRate: input, outputRate: output } = demand;
    this.outputLimit = outputTokens;
    this.inputTokens = inputTokens;
    this.#client = client;
    this.#stakes = stakes;
    this.#labels = labels;
    this.#worstCase = {
      usage: { inputTokens, outputTokens: outputTokens * choices },
      rates: { input, output },
      estimated: true,
    };
  }

  costOf(meter: MeteredUsage = this.#worstCase): number {
    return costMicros(meter.usage, meter.rates);
  }

  async settle(ending: Ending, meter: MeteredUsage = this.#worstCase): Promise<boolean> {
    this.#record(ending, meter);
    return true;
  }

  async release(ending: Ending): Promise<void> {
    this.#record(ending, undefined);
  }

  #record(ending: Ending, meter: MeteredUsage | undefined): void {
    for (const { cell, id } of this.#stakes) {
      // Not `post`: a call that was let in is never dropped. Admission stops when the backlog is full.
      this.#client.tell<'Record'>(cell, { type: 'Record', id, labels: this.#labels, ending, meter }).catch(() => {});
    }
  }
}
