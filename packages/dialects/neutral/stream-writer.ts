import type { PartWriter } from '../dialect.ts';
import type { AnswerFacts } from '../wire.ts';
import type { Finish, StreamEvent } from './answer.ts';
import { finishAfter, Sequencer } from './sequencer.ts';

/** Writes neutral events as one stream of a caller's dialect. Each method gives the text to send. */
export class StreamWriter {
  /** The opening event has been written, which happens with the first content. */
  opened = false;
  readonly #writer: PartWriter;
  readonly #sequencer: Sequencer;

  constructor(writer: PartWriter) {
    this.#writer = writer;
    this.#sequencer = new Sequencer(writer);
  }

  /** `facts` are those known so far, for the opening event. */
  write(event: StreamEvent, facts: () => AnswerFacts): string {
    if ('text' in event && event.text === '') return '';
    if (event.type === 'signature' && event.isClosing && this.#writer.endsWithText) return '';
    // These are no content, and a call can move to another target until its stream has opened.
    if (event.type === 'textBreak' || event.type === 'citation') return this.#sequencer.write(event);
    return (this.opened ? '' : this.#open(facts())) + this.#sequencer.write(event);
  }

  close(finish: Finish, facts: AnswerFacts): string {
    this.#writer.expect?.(finish);
    const rest = (this.opened ? '' : this.#open(facts)) + this.#sequencer.flush();
    return rest + this.#writer.close(finishAfter(finish, this.#sequencer.calledTools), facts);
  }

  /** Ends the stream as at an output limit, and marks what was still being written. */
  cut(facts: AnswerFacts): string {
    const rest = (this.opened ? '' : this.#open(facts)) + this.#sequencer.flush({ isCut: true });
    return rest + this.#writer.close({ reason: 'length' }, facts);
  }

  #open(facts: AnswerFacts): string {
    this.opened = true;
    return this.#writer.open(facts);
  }
}
