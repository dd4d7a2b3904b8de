import type { CallError } from '../../base/errors.ts';
import { errorEvent } from '../errors.ts';
import type { AnswerError, DialectName, WireTarget } from '../wire.ts';
import { asAnswerError } from './failures.ts';

/** What relays share: their state, and never throwing. */
export abstract class Relay {
  started = false;
  complete = false;
  failure: AnswerError | undefined;
  outputTokensSeen = 0;
  readonly #dialect: DialectName;
  readonly #target: WireTarget;

  constructor(dialect: DialectName, target: WireTarget) {
    this.#dialect = dialect;
    this.#target = target;
  }

  errorEvent(error: CallError): string {
    return errorEvent(this.#dialect, error);
  }

  /** Does nothing once the stream has ended, either way. */
  protected attempt(step: () => void): void {
    if (this.complete || this.failure) return;
    try {
      step();
    } catch (error) {
      this.failure = asAnswerError(error, this.#target);
    }
  }
}
