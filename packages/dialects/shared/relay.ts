import { type CallError, gatewayError } from '../../base/errors.ts';
import type { Usage } from '../../contracts/usage.ts';
import { errorEvent } from '../errors.ts';
import type { StreamProgress } from '../neutral/answer.ts';
import type { AnswerError, Bytes, DialectName, WireTarget } from '../wire.ts';
import { asAnswerError } from './failures.ts';
import { SentEvents } from './sent-events.ts';

/** What relays share: their state, and never throwing. */
export abstract class Relay {
  started = false;
  complete = false;
  failure: AnswerError | undefined;
  /** A relay notes here what it hands out. */
  protected readonly sent = new SentEvents();
  readonly #dialect: DialectName;
  readonly #target: WireTarget;
  #wasCut = false;

  constructor(dialect: DialectName, target: WireTarget) {
    this.#dialect = dialect;
    this.#target = target;
  }

  protected abstract get progress(): StreamProgress;

  abstract finish(): Bytes;

  /** The rest of a stream that is not complete. Undefined if the relay was not made ready for this. */
  protected abstract endEarly(usage: Usage): Bytes | undefined;

  get outputTokensSeen(): number {
    return this.progress.outputTokensSeen;
  }

  get summaryTokensSeen(): number {
    return this.progress.summaryTokensSeen;
  }

  get isAlive(): boolean {
    return this.progress.isAlive;
  }

  get hasFinished(): boolean {
    return this.complete || this.progress.announcedFinish !== undefined;
  }

  get mayHaveUsedTools(): boolean {
    return this.progress.mayHaveUsedTools;
  }

  cut(usage: Usage): Bytes {
    if (this.#wasCut) return '';
    let rest = this.complete ? this.finish() : undefined;
    this.attempt(() => {
      rest = this.endEarly(usage);
    });
    this.#wasCut = true;
    return rest ?? this.errorEvent(gatewayError('budget_exceeded', 'The budget ran out part-way through the answer.'));
  }

  errorEvent(error: CallError): string {
    return errorEvent(this.#dialect, error, this.sent);
  }

  /** Does nothing once the stream has ended, in any way. */
  protected attempt(step: () => void): void {
    if (this.complete || this.failure || this.#wasCut) return;
    try {
      step();
    } catch (error) {
      this.failure = asAnswerError(error, this.#target);
    }
  }
}
