import { closingQuote } from '../../base/json/scan.ts';
import { endedEarly, unreadable } from '../shared/failures.ts';
import { Relay } from '../shared/relay.ts';
import { NO_BYTES, parseEvent, SseFramer } from '../shared/sse.ts';
import { type EventRole, readEvent, type StreamTracker } from '../shared/stream-tracker.ts';
import { estimatedTokens } from '../shared/usage.ts';
import { type AnswerFacts, type DialectName, MAX_BODY_BYTES, type StreamRelay, type WireTarget } from '../wire.ts';

const EVENT_END = '\n\n';
const DONE_EVENT = Buffer.from('data: [DONE]\n\n');

/** Passes a stream on as it came. Only the first events, the last ones and errors are parsed. */
export class PassthroughRelay extends Relay implements StreamRelay {
  readonly #tracker: StreamTracker;
  readonly #framer = new SseFramer();
  #ready: Buffer[] = [];
  #held: Buffer[] = [];
  #heldBytes = 0;

  constructor(dialect: DialectName, target: WireTarget, tracker: StreamTracker) {
    super(dialect, target);
    this.#tracker = tracker;
  }

  get facts(): AnswerFacts {
    return this.#tracker.facts;
  }

  push(chunk: Buffer): Buffer {
    return this.#advance(() => this.#read(this.#framer.push(chunk)));
  }

  end(): Buffer {
    return this.#advance(() => {
      // Always parsed, since it may have been cut short.
      const rest = this.#framer.end();
      if (rest.length > 0) this.#readOne(rest);
      if (this.#tracker.finish === undefined) throw endedEarly();
      // Only Chat streams can be whole without their last event. Perplexity's are.
      if (!this.complete) this.#held.push(DONE_EVENT);
      this.complete = true;
    });
  }

  finish(): Buffer {
    return Buffer.concat(this.#held);
  }

  #advance(step: () => void): Buffer {
    this.attempt(step);
    const ready = this.#ready;
    this.#ready = [];
    return ready.length > 1 ? Buffer.concat(ready) : (ready[0] ?? NO_BYTES);
  }

  #read(events: Buffer): void {
    // In Latin-1 an offset into the text is an offset into the bytes.
    const text = events.toString('latin1');
    this.#estimateOutput(text);
    let at = 0;
    while (at < text.length && !this.complete) {
      const plainEnd = this.started && this.#held.length === 0 ? this.#nextNotableEvent(text, at) : at;
      if (plainEnd > at) this.#ready.push(events.subarray(at, plainEnd));
      if (plainEnd === text.length) return;
      const blank = text.indexOf(EVENT_END, plainEnd);
      at = blank === -1 ? text.length : blank + EVENT_END.length;
      this.#readOne(events.subarray(plainEnd, at));
    }
  }

  #nextNotableEvent(text: string, from: number): number {
    const { notable } = this.#tracker;
    notable.lastIndex = from;
    if (!notable.test(text)) return text.length;
    const blank = text.lastIndexOf(EVENT_END, notable.lastIndex - EVENT_END.length);
    return blank < from ? from : blank + EVENT_END.length;
  }

  #readOne(event: Buffer): void {
    const data = readEvent(this.#tracker, parseEvent(event.toString()));
    let role: EventRole = data ? this.#tracker.observe(data) : 'framing';
    if (this.#tracker.complete) {
      if (this.#tracker.finish === undefined) throw endedEarly();
      this.complete = true;
      role = 'closing';
    }
    if (role === 'unwanted') return;
    const flowing = this.started && this.#held.length === 0;
    this.#held.push(event);
    this.#heldBytes += event.length;
    if (role === 'content' || (role === 'framing' && flowing)) this.#release();
    else if (this.#heldBytes > 2 * MAX_BODY_BYTES) throw unreadable('too many of its events hold no content');
  }

  #release(): void {
    this.started = true;
    for (const event of this.#held) this.#ready.push(event);
    this.#held = [];
    this.#heldBytes = 0;
  }

  #estimateOutput(text: string): void {
    const { output } = this.#tracker;
    output.lastIndex = 0;
    while (output.test(text)) {
      const end = closingQuote(text, output.lastIndex - 1);
      this.outputTokensSeen += estimatedTokens(end - output.lastIndex);
      output.lastIndex = end;
    }
  }
}
