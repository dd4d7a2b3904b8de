import type { CallError } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { succeedsWithin } from '../../packages/base/waiting.ts';
import type { IntakeConfig } from '../../packages/config/schema/intakes.ts';
import type { TopicSource } from '../../packages/contracts/batch.ts';
import type { ConsumedRecord } from '../../packages/kafka/partition-reader.ts';
import type { KafkaOptions } from '../../packages/log/kafka/options.ts';
import {
  isPaidLoss,
  type RetryableRefusal,
  retryableRefusalOf,
} from '../../packages/pipeline/backlog/retryable-refusals.ts';
import { type Attempt, type Item, Scheduler } from '../../packages/pipeline/backlog/scheduler.ts';
import { type Answered, callWhole, turnAway } from '../../packages/pipeline/backlog/whole-call.ts';
import type { Services } from '../../packages/pipeline/call.ts';
import { intakeCaller } from '../../packages/pipeline/callers/caller.ts';
import { Cancellation } from '../../packages/pipeline/cancellation.ts';
import { addressedBody } from '../../packages/pipeline/operations/gemini.ts';
import type { Pipeline } from '../../packages/pipeline/pipeline.ts';
import { BudgetWatch } from './budget-watch.ts';
import { IntakeConsumer } from './consumer.ts';
import type { CrashGuard } from './crash-guard.ts';
import type { Floor } from './floor.ts';
import type { RecordHandler } from './partition-assignment.ts';
import { type BadLine, type RequestLine, readRequestLine } from './request-line.ts';
import { ResultPublisher, requestHeaders } from './results.ts';
import { skimLine } from './skim-line.ts';
import { withSoundAsJson } from './sound.ts';

/** How long cancelled calls may take to settle, after the drain's time is up. */
const CANCEL_WAIT_MS = 5_000;
/** No model has this name, so records that are yet to be read wait behind no model's refusal. */
const UNREAD = '\n';
const CRASH_MESSAGE =
  'Workers stopped while they worked on this record, the last time with no other record running. It is not tried again.';

type HeaderValues = Record<string, string>;

export interface IntakeParts {
  services: Services;
  pipeline: Pipeline;
  kafka: KafkaOptions;
  logger: Logger;
  floor: Floor;
}

function readRecord({ value, decodeError }: ConsumedRecord, headers: HeaderValues | undefined): RequestLine | BadLine {
  if (decodeError !== undefined) {
    return {
      customId: null,
      code: 'unreadable_batch',
      message: `The record's batch cannot be decoded: ${decodeError}.`,
    };
  }
  const line = readRequestLine(value);
  return headers
    ? line
    : { customId: line.customId, code: 'invalid_record', message: "The record's headers are too long." };
}

function errorItem(publish: () => Promise<void>): Item {
  return { model: '', sizeBytes: 0, attempt: async () => ({ isSuccess: false, publish }) };
}

/**
 * Publishing could be what kills, so a watched record does it under the note of its attempt. As a step of its own, a
 * paid answer would wait for a commit, and be lost if the partition were withdrawn meanwhile.
 */
function guarded(item: Item, offset: number, guard: CrashGuard): Item {
  const attemptAndPublish = async (): Promise<Attempt> => {
    const attempt = await item.attempt();
    if (!guard.isWatched(offset)) return attempt;
    // Only the scheduler knows whether a refusal is the result.
    if (attempt.refusal) return { ...attempt, publish: () => guard.run(offset, 'publish', attempt.publish) };
    await attempt.publish();
    return { ...attempt, publish: async () => {} };
  };
  return { ...item, attempt: () => guard.run(offset, 'attempt', attemptAndPublish) };
}

/** One topic of requests, served through the pipeline under one key. */
export class Intake {
  readonly config: IntakeConfig;
  readonly #services: Services;
  readonly #pipeline: Pipeline;
  readonly #scheduler: Scheduler;
  readonly #watch: BudgetWatch;
  readonly #consumer: IntakeConsumer;
  readonly #calls = new Set<Cancellation>();

  constructor({ services, pipeline, kafka, logger, floor }: IntakeParts, config: IntakeConfig) {
    const onPause = ({ kind, code, limit }: RetryableRefusal): void =>
      logger[kind === 'rate' ? 'debug' : 'warn'](
        { topic: config.topic, code, limit: limit?.id },
        'an intake is waiting',
      );
    this.config = config;
    this.#services = services;
    this.#pipeline = pipeline;
    this.#scheduler = new Scheduler({ concurrency: config.concurrency, onPause });
    this.#watch = new BudgetWatch(services, config, this.#scheduler);
    const handler: RecordHandler = {
      floor,
      waitForRoom: (withdrawn) => this.#scheduler.waitForRoom(withdrawn),
      handle: (record, source, withdrawn, guard) => this.#handle(record, source, withdrawn, guard),
    };
    this.#consumer = new IntakeConsumer(kafka, config, handler, logger);
  }

  get isReady(): boolean {
    return this.#consumer.isReady;
  }

  lag(): Promise<number> {
    return this.#consumer.lag();
  }

  /** A new configuration may have lifted any refusal. */
  wake(): void {
    this.#scheduler.wake(() => true);
  }

  /** Lets running calls finish for `drainWait`. Those that it then cancels are left for the next owner. */
  async stop(): Promise<void> {
    this.#watch.stop();
    const released = this.#consumer.release();
    if (!(await succeedsWithin(released, this.#services.current.config.drainWait))) {
      for (const call of this.#calls) call.cutOff();
      await succeedsWithin(released, CANCEL_WAIT_MS);
    }
    await this.#consumer.close();
  }

  #handle(record: ConsumedRecord, source: TopicSource, withdrawn: AbortSignal, guard: CrashGuard): Promise<boolean> {
    if (guard.isCulprit(record.offset)) return this.#scheduler.run(this.#culpritItem(record, source, guard), withdrawn);
    if (!guard.needsTurn(record.offset)) return this.#scheduler.run(this.#itemOf(record, source, guard), withdrawn);
    return this.#readInTurn(record, source, withdrawn, guard).then(
      (item) => item !== undefined && this.#scheduler.run(item, withdrawn),
    );
  }

  /** Reading a record could be what kills. As items of their own, many reads share the commit that notes them. */
  async #readInTurn(
    record: ConsumedRecord,
    source: TopicSource,
    withdrawn: AbortSignal,
    guard: CrashGuard,
  ): Promise<Item | undefined> {
    let item: Item | undefined;
    const attempt = async (): Promise<Attempt> => {
      item = await guard.run(record.offset, 'read', async () => this.#itemOf(record, source, guard));
      return { isSuccess: true, publish: async () => {} };
    };
    await this.#scheduler.run({ model: UNREAD, sizeBytes: record.value.length, attempt }, withdrawn);
    return item;
  }

  #culpritItem({ value }: ConsumedRecord, source: TopicSource, guard: CrashGuard): Item {
    this.#services.logger.error({ ...source }, 'a record kept stopping its workers, and gets an error');
    const publisher = new ResultPublisher(this.#consumer.results, source, {});
    const publish = (mayRead: boolean): Promise<void> => {
      const customId = mayRead ? skimLine(value).customId : null;
      return publisher.publishError({ customId, code: 'crashed_worker', message: CRASH_MESSAGE });
    };
    return { ...errorItem(() => guard.report(source.offset, publish)), sizeBytes: value.length };
  }

  #itemOf(record: ConsumedRecord, source: TopicSource, guard: CrashGuard): Item {
    const sent = requestHeaders(record.headers);
    const line = readRecord(record, sent);
    const headers = sent ?? {};
    const publisher = new ResultPublisher(this.#consumer.results, source, headers);
    const item =
      'code' in line ? errorItem(() => publisher.publishError(line)) : this.#callItem(line, headers, publisher);
    return guarded(item, source.offset, guard);
  }

  #callItem(line: RequestLine, headers: HeaderValues, publisher: ResultPublisher): Item {
    return {
      model: line.model,
      user: headers['x-tollgate-user'],
      sizeBytes: line.body.length,
      attempt: () => this.#attempt(line, headers, publisher),
    };
  }

  async #attempt(line: RequestLine, headers: HeaderValues, publisher: ResultPublisher): Promise<Attempt> {
    const cancellation = new Cancellation();
    const version = this.#watch.settingsVersion;
    this.#calls.add(cancellation);
    const { outgoing, error, trail, modelCalls } = await this.#call(line, headers, publisher.requestId, cancellation);
    this.#calls.delete(cancellation);
    const isSuccess = error === undefined;
    if (!isSuccess && cancellation.isCancelled) throw new Error('The call was cancelled');
    // Another attempt would run the gateway's tools again.
    const mayHaveRunTools = 'x-tollgate-tools' in headers && modelCalls > 0;
    const refusal = mayHaveRunTools ? undefined : this.#retryableRefusalOf(error);
    // The change that would have ended the wait came while the refusal was on its way.
    if (refusal?.kind === 'budget' && version !== this.#watch.settingsVersion) refusal.retryAfterMs = 0;
    const isBilled = isPaidLoss({ code: error?.code, trail, modelCalls });
    return { isSuccess, isBilled, refusal, publish: publisher.prepareAnswer(line, outgoing) };
  }

  async #call(
    line: RequestLine,
    headers: HeaderValues,
    requestId: string,
    cancellation: Cancellation,
  ): Promise<Answered> {
    const services = this.#services;
    const { operation, address, isSpeech } = line.route;
    try {
      const caller = intakeCaller(services, this.config.tenant, this.config.key);
      if (line.validationError !== undefined) throw line.validationError;
      const body = address ? addressedBody(line.body, address.alias, address.method) : line.body;
      return await callWhole(
        this.#pipeline,
        { requestId, operation, caller, body, headers, cancellation },
        isSpeech ? (outcome) => withSoundAsJson(outcome, cancellation) : undefined,
      );
    } catch (thrown) {
      return turnAway(services, { requestId, tenant: this.config.tenant, dialect: operation.dialect }, thrown);
    }
  }

  #retryableRefusalOf(error: CallError | undefined): RetryableRefusal | undefined {
    if (error === undefined) return undefined;
    const { tenant, key, onBudgetExceeded } = this.config;
    // A key that is yet to be made, or to reach this process, must not turn the whole backlog into errors.
    if (!this.#services.directory.key(tenant, key)?.settings) return { kind: 'budget', code: error.code };
    const refusal = retryableRefusalOf(error);
    return refusal?.kind === 'budget' && onBudgetExceeded === 'fail' ? undefined : refusal;
  }
}
