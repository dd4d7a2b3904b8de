import type { ModelCall, Services, WaitResult } from '../../../pipeline/call.ts';
import { counter, type Family, familyOf, gauge, secondsHistogram, Table } from './families.ts';

const WAIT_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600];

interface TenantWaits {
  waiting: number;
  results: Record<WaitResult | 'full', number>;
}

function newWaits(): TenantWaits {
  return { waiting: 0, results: { admitted: 0, refused: 0, cancelled: 0, full: 0 } };
}

/** What this process's queue holds, and how its waits have ended. */
export class Waits {
  readonly #tenants = new Table(['tenant'], newWaits);
  readonly #durations = secondsHistogram('queue_wait', 'The time that calls waited for room.', WAIT_BUCKETS);

  constructor(events: Services['events'], labelOf: (tenant: string) => string) {
    const rowOf = ({ labels }: ModelCall): TenantWaits => this.#tenants.at(labelOf(labels.tenant));
    events.on('waitStarted', (call) => rowOf(call).waiting++);
    events.on('queueFull', (call) => rowOf(call).results.full++);
    events.on('waitEnded', (call, result, waitedMs) => {
      const row = rowOf(call);
      row.waiting--;
      row.results[result]++;
      this.#durations.observe(waitedMs / 1_000);
    });
  }

  async families(): Promise<Family[]> {
    const waiting = this.#tenants.samples((row) => row.waiting);
    const results = this.#tenants.samplesBy('outcome', (row) => row.results);
    return [
      gauge('queued_calls', 'Calls that wait for room in this process.', waiting),
      counter('queue_waits', 'Waits for room, by how they ended.', results),
      await familyOf(this.#durations),
    ];
  }
}
