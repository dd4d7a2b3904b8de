import { type CallError, gatewayError } from '../../base/errors.ts';
import type { Usage } from '../../contracts/usage.ts';
import { errorEvent } from '../errors.ts';
import type { StreamProgress } from '../neutral/answer.ts';
import { DIALECTS } from '../registry.ts';
import type { AnswerError, Bytes, DialectName, WireTarget } from '../wire.ts';
import { asAnswerError } from './failures.ts';
import { SentEvents } from './sent-events.ts';

/** What relays share: their state, and never throwing. */
export abstract class Relay {
  started = false;
  complete = false;
  failure: AnswerError | undefined;
  /** Only a dialect whose error continues the stream needs it. */
  readonly #sent: SentEvents | undefined;
  readonly #dialect: DialectName;
  readonly #target: WireTarget;
  #wasCut = false;

  constructor(dialect: DialectName, target: WireTarget) {
    this.#dialect = dialect;
    this.#target = target;
    this.#sent = DIALECTS[dialect].chat?.opensBeforeError ? new SentEvents() : undefined;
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
    return errorEvent(this.#dialect, error, this.#sent);
  }

  /** Takes whole events on their way to the caller, and gives them back. */
  protected handOut<Chunk extends Bytes>(chunk: Chunk): Chunk {
    return this.#sent?.note(chunk) ?? chunk;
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
