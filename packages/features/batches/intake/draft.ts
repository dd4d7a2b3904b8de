import { gatewayError } from '../../../base/errors.ts';
import { endOfTurn } from '../../../base/waiting.ts';
import type { Limit } from '../../../contracts/limits.ts';
import type { Services } from '../../../pipeline/call.ts';
import { type Cancellation, CancelledError } from '../../../pipeline/cancellation.ts';
import type { Pipeline } from '../../../pipeline/pipeline.ts';
import type { AccountApi } from '../../../providers/accounts.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { Endpoint } from '../batch.ts';
import { type BatchStore, DRAFT_LIFE_MS } from '../store.ts';
import type { Source } from './source.ts';

/** Intake lets other calls run after this much work. */
const SLICE_MS = 4;

/** It must end before the sweep may take its lines. */
const MAX_INTAKE_MS = DRAFT_LIFE_MS / 2;

/** Shares the event loop with other calls, and ends an intake that is no longer wanted. */
export class Pacer {
  readonly #cancellation: Cancellation;
  readonly #startedAt = performance.now();
  #restedAt = this.#startedAt;

  constructor(cancellation: Cancellation) {
    this.#cancellation = cancellation;
  }

  async rest(): Promise<void> {
    if (performance.now() - this.#restedAt >= SLICE_MS) {
      await endOfTurn();
      this.#restedAt = performance.now();
    }
    if (this.#cancellation.isCancelled) throw new CancelledError();
    if (this.#restedAt - this.#startedAt < MAX_INTAKE_MS) return;
    const message = `Checking the batch took over ${MAX_INTAKE_MS / 60_000} minutes. Split it.`;
    throw gatewayError('request_timeout', message);
  }
}

/** A batch on its way in. */
export interface Draft {
  services: Services;
  pipeline: Pipeline;
  store: BatchStore;
  call: RouteCall;
  id: string;
  api: AccountApi;
  endpoint: Endpoint;
  source: Source;
  /** The headers of each line. */
  headers: Record<string, string>;
  /** Every limit of the key, its tenant and the organisation. */
  limits: Limit[];
  pacer: Pacer;
}
