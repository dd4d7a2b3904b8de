import { CallError } from '../../../base/errors.ts';
import { pause } from '../../../base/waiting.ts';
import { selectSettingsVersion } from '../../../cell-client/directory-store.ts';
import { jobHoldId } from '../../../contracts/jobs.ts';
import { type RetryableRefusal, retryableRefusalOf } from '../../../pipeline/backlog/retryable-refusals.ts';
import { type Attempt, Scheduler } from '../../../pipeline/backlog/scheduler.ts';
import { type Answered, callWhole } from '../../../pipeline/backlog/whole-call.ts';
import type { Services } from '../../../pipeline/call.ts';
import type { Caller } from '../../../pipeline/callers/caller.ts';
import { Cancellation } from '../../../pipeline/cancellation.ts';
import { OPERATIONS } from '../../../pipeline/operations/index.ts';
import type { Pipeline } from '../../../pipeline/pipeline.ts';
import type { Batch, PlannedLine } from '../batch.ts';
import type { LineStore } from '../lines.ts';
import { callerOf } from './caller.ts';
import { BATCH_WINDOW_MS, type BatchForm, requestIdOf } from './form.ts';
import { erased, interrupted, MAX_ANSWER_BYTES, tooLarge } from './line-errors.ts';
import type { ProgressStore, StopReason } from './progress.ts';
import type { LineResult, Results } from './results.ts';

/** Several batches run at once, so each reads less ahead than an intake does. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** After an outage this long, a failure is the line's result, until a line succeeds again. */
const MAX_OUTAGE_MS = 3_600_000;

const WATCH_INTERVAL_MS = 500;
const STORE_AGAIN_MS = 500;

const NOT_RUN: Attempt = { isSuccess: false, publish: async () => {} };

export interface RunParts {
  services: Services;
  pipeline: Pipeline;
  lines: LineStore;
  progress: ProgressStore;
  results: Results;
  form: BatchForm;
}

/** The refusal, if waiting may lift it and another try would not pay for the line twice. */
function refusalToWaitOut({ error, charges }: Answered): RetryableRefusal | undefined {
  if (error === undefined || charges.some(({ isBilled, isAuxiliary }) => isBilled && !isAuxiliary)) return undefined;
  // The batch was held, so its budget has been lowered. Waiting would keep the rest of it held for a day.
  return error.code === 'budget_exceeded' ? undefined : retryableRefusalOf(error);
}

/** One process's turn at the lines of a batch that have not been started. */
export class Run {
  readonly #parts: RunParts;
  readonly #batch: Batch;
  readonly #scheduler: Scheduler;
  readonly #calls = new Set<Cancellation>();
  /** No more lines start after this. */
  readonly #withdrawn = new AbortController();
  readonly #cutOff = new AbortController();
  readonly #errors: unknown[] = [];

  constructor(parts: RunParts, batch: Batch) {
    this.#parts = parts;
    this.#batch = batch;
    this.#scheduler = new Scheduler({
      concurrency: parts.services.current.config.localBatchConcurrency,
      maxHeldBytes: MAX_HELD_BYTES,
      maxOutageMs: MAX_OUTAGE_MS,
    });
  }

  /** Resolves when no line is left or the signal has come, and every line that it started has its result. */
  async run(signal: AbortSignal): Promise<void> {
    const { tenant, caller } = this.#batch;
    const withdraw = (): void => this.#withdrawn.abort();
    const settings = this.#parts.services.directory.select((state) => selectSettingsVersion(state, tenant, caller.key));
    const subscription = settings.subscribe(() => this.#scheduler.wake(({ kind }) => kind !== 'outage'));
    if (signal.aborted) withdraw();
    signal.addEventListener('abort', withdraw);
    const running = new Set<Promise<unknown>>();
    const watching = this.#watch().catch((error) => this.#fail(error));
    await this.#feed(running).catch((error) => this.#fail(error));
    await Promise.all(running);
    withdraw();
    await watching;
    subscription.unsubscribe();
    if (this.#errors.length > 0) throw this.#errors[0];
  }

  cutOff(): void {
    this.#cutOff.abort();
    for (const call of this.#calls) call.cutOff();
  }

  #fail(error: unknown): void {
    this.#errors.push(error);
    this.#withdrawn.abort();
  }

  get #hasExpired(): boolean {
    return this.#parts.services.clock() >= this.#batch.createdAt + BATCH_WINDOW_MS;
  }

  async #stop(reason: StopReason): Promise<Attempt> {
    this.#withdrawn.abort();
    await this.#parts.progress.stop(this.#batch.id, reason);
    return NOT_RUN;
  }

  /** Ends the waits of a batch that has expired, or that has been cancelled through any replica. */
  async #watch(): Promise<void> {
    const { signal } = this.#withdrawn;
    while (!signal.aborted) {
      if (this.#hasExpired) await this.#stop('expired');
      else if ((await this.#parts.progress.get(this.#batch.id))?.stopReason !== null) this.#withdrawn.abort();
      await pause(WATCH_INTERVAL_MS, signal);
    }
  }

  async *#unstartedLines(): AsyncIterable<PlannedLine> {
    const { lines, results } = this.#parts;
    for (let from = await results.firstUnstarted(); ; ) {
      const page = await lines.page(this.#batch.id, from);
      if (page.length === 0) return;
      const started = await results.startedAmong(from, page.length);
      yield* page.filter(({ index }) => !started.has(index));
      from += page.length;
    }
  }

  async #feed(running: Set<Promise<unknown>>): Promise<void> {
    const { signal } = this.#withdrawn;
    for await (const line of this.#unstartedLines()) {
      await this.#scheduler.waitForRoom(signal);
      if (signal.aborted) return;
      const model = this.#batch.holds[line.hold]?.labels.model ?? '';
      const item = { model, user: line.user, sizeBytes: line.body.length, attempt: () => this.#attempt(line) };
      const ran: Promise<unknown> = this.#scheduler
        .run(item, signal)
        .catch((error) => this.#fail(error))
        .finally(() => running.delete(ran));
      running.add(ran);
    }
  }

  async #attempt(line: PlannedLine): Promise<Attempt> {
    const { services, results, form } = this.#parts;
    if (this.#hasExpired) return this.#stop('expired');
    const caller = await callerOf(services, this.#batch, line);
    if (caller === undefined) return this.#stop('revoked');
    const state = await results.start(line.index);
    if (state === 'refused') return NOT_RUN;
    if (state === 'erased') {
      const result = { isSuccess: false, text: form.failed(this.#batch, line, erased()), usage: [] };
      return { isSuccess: false, publish: () => this.#store(() => results.keep(line.index, result)) };
    }
    return this.#attemptOf(line, await this.#call(line, caller));
  }

  async #call(line: PlannedLine, caller: Caller): Promise<Answered> {
    const { endpoint, headers, jobId } = this.#batch;
    const cancellation = new Cancellation();
    if (this.#cutOff.signal.aborted) cancellation.cutOff();
    this.#calls.add(cancellation);
    return callWhole(this.#parts.pipeline, {
      requestId: requestIdOf(this.#batch, line),
      operation: OPERATIONS[endpoint],
      caller,
      body: line.body,
      headers,
      cancellation,
      draw: jobHoldId(jobId, line.hold),
    }).finally(() => this.#calls.delete(cancellation));
  }

  async #attemptOf(line: PlannedLine, answered: Answered): Promise<Attempt> {
    const { results } = this.#parts;
    const result = this.#resultOf(line, answered);
    const keep = (): Promise<void> => this.#store(() => results.keep(line.index, result));
    const refusal = refusalToWaitOut(answered);
    const isLeftForLater = answered.error !== undefined && this.#cutOff.signal.aborted && answered.modelCalls === 0;
    if (refusal === undefined && !isLeftForLater) return { isSuccess: result.isSuccess, publish: keep };
    await this.#store(() => results.undoStart(line.index));
    if (isLeftForLater) return NOT_RUN;
    // The scheduler publishes a refusal only when it gives the line up.
    const publish = async (): Promise<void> => {
      if ((await results.start(line.index)) !== 'refused') await keep();
    };
    return { isSuccess: false, refusal, publish };
  }

  #resultOf(line: PlannedLine, { outgoing: { status, body }, error, charges }: Answered): LineResult {
    const { form } = this.#parts;
    const usage = charges.flatMap(({ used, isAuxiliary }) => (used && !isAuxiliary ? [used.usage] : []));
    const wasCutOff = error !== undefined && this.#cutOff.signal.aborted;
    const fault = wasCutOff ? interrupted() : body.length > MAX_ANSWER_BYTES ? tooLarge() : undefined;
    if (fault !== undefined) return { isSuccess: false, text: form.failed(this.#batch, line, fault), usage };
    return { isSuccess: error === undefined, text: form.answered(this.#batch, line, status, body), usage };
  }

  /** An answer that has been paid for waits in memory while the database is away, until the process must stop. */
  async #store(write: () => Promise<void>): Promise<void> {
    for (;;) {
      try {
        return await write();
      } catch (error) {
        const isOutage = error instanceof CallError && error.code === 'ledger_unavailable';
        if (!isOutage || this.#cutOff.signal.aborted) throw error;
        await pause(STORE_AGAIN_MS, this.#cutOff.signal);
      }
    }
  }
}
