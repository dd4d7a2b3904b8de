import { errorLine, responseLine } from '../../../packages/contracts/batch.ts';
import { errorBody } from '../../../packages/dialects/index.ts';
import { isPaidLoss } from '../../../packages/pipeline/backlog/retryable-refusals.ts';
import { type Attempt, Scheduler } from '../../../packages/pipeline/backlog/scheduler.ts';
import type { RequestLine } from '../../worker/request-line.ts';
import { GatewayCaller, type Reply } from './gateway-caller.ts';
import { type InputRecord, recordsOf, summariseInput } from './input.ts';
import { isSuccess, Output } from './output.ts';
import { ProgressReporter } from './progress-reporter.ts';

const INTERRUPTED = 130;
/** npm passes on a Ctrl-C that this process has already had. */
const ECHOED_SIGNAL_MS = 500;

export interface BatchOptions {
  output: string;
  concurrency: number;
  maxWait: number;
  header?: Record<string, string>;
}

/** One pass over the input. */
class BatchRun {
  readonly #file: string;
  readonly #caller: GatewayCaller;
  readonly #output: Output;
  readonly #scheduler: Scheduler;
  readonly #progress: ProgressReporter;
  readonly #stopped = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  #fault: unknown;
  #interruptedAt: number | undefined;

  constructor(file: string, caller: GatewayCaller, output: Output, total: number, options: BatchOptions) {
    this.#file = file;
    this.#caller = caller;
    this.#output = output;
    this.#scheduler = new Scheduler({ concurrency: options.concurrency, maxOutageMs: options.maxWait * 1_000 });
    this.#progress = new ProgressReporter(total, () => this.#scheduler.refusals);
  }

  /** Gives the exit code. */
  async process(records: AsyncIterable<InputRecord>): Promise<number> {
    await this.#feed(records).catch((error) => this.#fail(error));
    await Promise.all(this.#running);
    this.#progress.end();
    if (this.#fault !== undefined) throw this.#fault;
    if (this.#interruptedAt !== undefined) return INTERRUPTED;
    return this.#progress.failed > 0 ? 1 : 0;
  }

  interrupt(): void {
    if (this.#interruptedAt === undefined) {
      this.#interruptedAt = performance.now();
      this.#progress.print('Finishing the calls that are running. Interrupt again to abandon them.');
      this.#stopped.abort();
    } else if (performance.now() - this.#interruptedAt > ECHOED_SIGNAL_MS) process.exit(INTERRUPTED);
  }

  #fail(error: unknown): void {
    this.#fault ??= error;
    this.#stopped.abort();
  }

  async #feed(records: AsyncIterable<InputRecord>): Promise<void> {
    const { signal } = this.#stopped;
    for await (const record of records) {
      await this.#scheduler.waitForRoom(signal);
      if (signal.aborted) return;
      this.#handleRecord(record);
    }
  }

  #handleRecord({ line, request }: InputRecord): void {
    const place = `${this.#file}:${line}`;
    if (request.customId !== null && this.#output.succeeded.has(request.customId)) {
      this.#progress.skipped++;
    } else if ('code' in request) {
      const { customId, code, message } = request;
      this.#output.write(
        errorLine(customId, { code, message: `Line ${line}: ${message}`, source: { file: this.#file, line } }),
      );
      this.#progress.reportFailure(place, message);
    } else if (request.validationError !== undefined) {
      const { customId, route, validationError } = request;
      this.#output.write(
        responseLine(customId, validationError.status, '', errorBody(route.operation.dialect, validationError)),
      );
      this.#progress.reportFailure(place, validationError.message);
    } else {
      const item = {
        model: request.model,
        sizeBytes: request.body.length,
        attempt: () => this.#attempt(place, request),
      };
      const running: Promise<unknown> = this.#scheduler
        .run(item, this.#stopped.signal)
        .catch((error) => this.#fail(error))
        .finally(() => this.#running.delete(running));
      this.#running.add(running);
    }
  }

  /** A gateway that stays out of reach ends the run, as no line could have a result. */
  async #attempt(place: string, request: RequestLine): Promise<Attempt> {
    try {
      const reply = await this.#caller.call(request.route.path, request.body, request.route);
      this.#progress.costMicros += reply.costMicros;
      return {
        isSuccess: isSuccess(reply.status),
        isBilled: isPaidLoss({
          code: reply.refusal?.code,
          trail: String(reply.headers['x-tollgate-trail']),
          modelCalls: Number(reply.headers['x-tollgate-model-calls']),
        }),
        refusal: reply.refusal,
        publish: async () => this.#publish(place, request, reply),
      };
    } catch (error) {
      return {
        isSuccess: false,
        refusal: { kind: 'outage', code: 'unreachable' },
        publish: async () => this.#fail(error),
      };
    }
  }

  #publish(place: string, { customId }: RequestLine, { status, requestId, body, cause }: Reply): void {
    this.#output.write(responseLine(customId, status, requestId, body));
    if (isSuccess(status)) this.#progress.succeeded++;
    else this.#progress.reportFailure(place, `${JSON.stringify(customId)} was answered ${status} ${cause}`.trim());
  }
}

/** Gives the exit code. */
export async function runBatch(file: string, options: BatchOptions): Promise<number> {
  const caller = new GatewayCaller(options.header);
  try {
    const input = await summariseInput(file);
    await caller.checkAccess();
    const output = await Output.open(options.output, file, input);
    const run = new BatchRun(file, caller, output, input.recordCount, options);
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => run.interrupt());
    return await run.process(recordsOf(file, input)).finally(() => output.close());
  } finally {
    await caller.close();
  }
}
