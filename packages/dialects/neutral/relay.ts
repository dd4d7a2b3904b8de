import type { Usage } from '../../contracts/usage.ts';
import type { ProviderCall } from '../provider.ts';
import { endedEarly, unreadable } from '../shared/failures.ts';
import { Relay } from '../shared/relay.ts';
import type { AnswerFacts, DialectName, StreamRelay, WireTarget } from '../wire.ts';
import type { StreamDecoder, StreamProgress } from './answer.ts';
import type { StreamWriter } from './stream-writer.ts';

/** Each piece of output becomes an event, which takes about a kilobyte of memory until it is sent. */
const MAX_READY_PIECES = 100_000;

/** Reads a provider's stream and writes it in another dialect. */
export class TranslatingRelay extends Relay implements StreamRelay {
  readonly #writer: StreamWriter;
  readonly #decoder: StreamDecoder;
  #ready = '';
  #readyPieces = 0;
  #closing = '';

  constructor(dialect: DialectName, target: WireTarget, call: ProviderCall, writer: StreamWriter) {
    super(dialect, target);
    this.#writer = writer;
    const facts = (): AnswerFacts => this.facts;
    this.#decoder = call.decoder((event) => {
      if (++this.#readyPieces > MAX_READY_PIECES)
        throw unreadable(`one event has more than ${MAX_READY_PIECES} pieces`);
      this.#ready += writer.write(event, facts);
    });
  }

  get facts(): AnswerFacts {
    return this.#decoder.facts;
  }

  push(chunk: Buffer): string {
    return this.#advance(() => {
      this.#decoder.push(chunk);
      if (this.#decoder.complete) this.#close();
    });
  }

  end(): string {
    return this.#advance(() => {
      this.#decoder.end();
      this.#close();
    });
  }

  finish(): string {
    return this.#closing;
  }

  protected get progress(): StreamProgress {
    return this.#decoder.progress;
  }

  protected endEarly(usage: Usage): string {
    const facts = { ...this.facts, usage };
    const finish = this.progress.announcedFinish;
    return finish ? this.#writer.close(finish, facts) : this.#writer.cut(facts);
  }

  #close(): void {
    const { finish, facts } = this.#decoder;
    if (finish === undefined) throw endedEarly();
    this.#closing = this.#writer.close(finish, facts);
    this.complete = true;
  }

  #advance(step: () => void): string {
    this.attempt(step);
    const ready = this.#ready;
    this.#ready = '';
    this.#readyPieces = 0;
    this.started ||= ready !== '';
    return this.handOut(ready);
  }
}
