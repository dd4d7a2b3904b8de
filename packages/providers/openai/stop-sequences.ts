/** Applies stop sequences to the answer of a model that takes none. The provider still writes, and bills, all of it. */
import type { Emit, Finish, NeutralAnswer, StreamDecoder, StreamEvent } from '../../dialects/neutral/answer.ts';
import type { ProviderCall } from '../../dialects/provider.ts';
import { UnsupportedError } from '../../dialects/wire.ts';

const MAX_SEQUENCES = 16;
const MAX_SEQUENCE_LENGTH = 256;

interface Match {
  at: number;
  sequence: string;
}

/** The sequence that a model would have finished writing first. */
function firstMatch(text: string, sequences: string[]): Match | undefined {
  const matches = sequences.map((sequence) => ({ at: text.indexOf(sequence), sequence })).filter(({ at }) => at >= 0);
  return matches.sort((one, other) => one.at + one.sequence.length - other.at - other.sequence.length)[0];
}

function cutAnswer(answer: NeutralAnswer, sequences: string[]): NeutralAnswer {
  for (const [index, part] of answer.parts.entries()) {
    const match = part.type === 'text' ? firstMatch(part.text, sequences) : undefined;
    if (part.type !== 'text' || match === undefined) continue;
    const citations = part.citations?.filter(({ end = 0 }) => end <= match.at);
    const parts = [...answer.parts.slice(0, index), { ...part, text: part.text.slice(0, match.at), citations }];
    return { ...answer, parts, finish: { reason: 'stop', stopSequence: match.sequence } };
  }
  return answer;
}

/** Keeps back the text that may be the start of a sequence, and drops everything from a whole one on. */
class StreamCutter {
  finish: Finish | undefined;
  readonly #emit: Emit;
  readonly #sequences: string[];
  #held = '';

  constructor(emit: Emit, sequences: string[]) {
    this.#emit = emit;
    this.#sequences = sequences;
  }

  write(event: StreamEvent): void {
    if (this.finish) return;
    if (event.type !== 'text' || event.isRefusal) {
      if (event.type !== 'citation') this.flush();
      this.#emit(event);
      return;
    }
    const text = this.#held + event.text;
    const match = firstMatch(text, this.#sequences);
    const end = match?.at ?? this.#possibleStart(text);
    this.#held = match ? '' : text.slice(end);
    this.finish = match && { reason: 'stop', stopSequence: match.sequence };
    if (end > 0) this.#emit({ type: 'text', text: text.slice(0, end) });
  }

  flush(): void {
    if (this.#held !== '') this.#emit({ type: 'text', text: this.#held });
    this.#held = '';
  }

  #possibleStart(text: string): number {
    for (let at = Math.max(0, text.length - MAX_SEQUENCE_LENGTH); at < text.length; at++) {
      const tail = text.slice(at);
      // On a long near match, V8 compares two strings many times as fast as it runs `startsWith`.
      if (this.#sequences.some((sequence) => sequence.slice(0, tail.length) === tail)) return at;
    }
    return text.length;
  }
}

/** The provider's stream is read to its end, since its usage comes there. */
function cuttingDecoder(call: ProviderCall, emit: Emit, sequences: string[]): StreamDecoder {
  const cutter = new StreamCutter(emit, sequences);
  const decoder = call.decoder((event) => cutter.write(event));
  return {
    push(chunk) {
      decoder.push(chunk);
      if (decoder.finish) cutter.flush();
    },
    end() {
      decoder.end();
      cutter.flush();
    },
    get finish() {
      return decoder.finish && (cutter.finish ?? decoder.finish);
    },
    get complete() {
      return decoder.complete;
    },
    get facts() {
      return decoder.facts;
    },
    progress: decoder.progress,
  };
}

export function withStopSequences(call: ProviderCall, stop: string[]): ProviderCall {
  const sequences = stop.filter((sequence) => sequence !== '');
  if (sequences.length === 0) return call;
  if (sequences.length > MAX_SEQUENCES || sequences.some(({ length }) => length > MAX_SEQUENCE_LENGTH)) {
    throw new UnsupportedError(
      `this model takes at most ${MAX_SEQUENCES} stop sequences of ${MAX_SEQUENCE_LENGTH} characters`,
    );
  }
  return {
    ...call,
    readAnswer: (body) => cutAnswer(call.readAnswer(body), sequences),
    decoder: (emit) => cuttingDecoder(call, emit, sequences),
  };
}
