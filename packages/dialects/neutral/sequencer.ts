import type { PartWriter } from '../dialect.ts';
import { unreadable } from '../shared/failures.ts';
import { isJsonObject } from '../shared/tools.ts';
import { type AnswerError, MAX_BODY_BYTES } from '../wire.ts';
import { type Finish, type NeutralAnswer, type StreamEvent, TEXT_BREAK } from './answer.ts';
import { CitationPlacer, hasCitations, withBoundedCitations } from './citations.ts';
import type { AssistantPart, Citation, TextPart, ToolCallPart } from './request.ts';

type PartSink = Pick<PartWriter, 'begin' | 'append' | 'end' | 'keepsText' | 'cite' | 'divide'>;

/* What each thing costs to keep and to write, beside its text. */
const PIECE_OVERHEAD_LENGTH = 16;
const DEFERRED_OVERHEAD_LENGTH = 256;

/** Each part takes several kilobytes to write, however little the provider sent for it. */
const MAX_PARTS = 20_000;

function tooManyParts(): AnswerError {
  return unreadable(`it has more than ${MAX_PARTS} parts`);
}

/** The length of every string in an event. */
function lengthOf(event: StreamEvent): number {
  if ('text' in event) return event.text.length;
  if (event.type === 'textBreak') return 0;
  if (event.type === 'citation') return JSON.stringify(event.citation).length;
  const signatureLength = event.signature ? event.signature.issuer.length + event.signature.value.length : 0;
  return signatureLength + (event.type === 'toolCall' ? event.id.length + event.name.length : 0);
}

/** Some providers report a plain stop after calling tools. */
export function finishAfter(finish: Finish, calledTools: boolean): Finish {
  return finish.reason === 'stop' && calledTools ? { reason: 'toolCalls' } : finish;
}

/** Turns events into parts that follow one another, though a provider may interleave the arguments of its calls. */
export class Sequencer {
  calledTools = false;
  readonly #sink: PartSink;
  #open: AssistantPart | undefined;
  #openIndex = -1;
  /** What came while the open call's arguments were unfinished, by call. */
  readonly #waiting = new Map<number | 'other', StreamEvent[]>();
  readonly #citations = new CitationPlacer();
  /** A break has come, and no text since. */
  #isAfterBreak = false;
  /** Whether the block that the sink has open holds a citation. */
  #isBlockCited = false;
  #closing = false;
  #isCut = false;
  #keptLength = 0;
  #parts = 0;

  constructor(sink: PartSink) {
    this.#sink = sink;
  }

  write(event: StreamEvent): string {
    if ('text' in event && event.text === '') return '';
    const open = this.#open;
    if (open?.type === 'toolCall') {
      if (event.type === 'toolArguments' && event.index === this.#openIndex) return this.#append(open, event.text);
      // Such an event leaves the call open, so parsing its arguments for each one would take quadratic time.
      if (event.type === 'toolArguments' && event.text.trim() === '' && this.#waiting.size === 0) return '';
      const endsCall = event.type !== 'textBreak' && event.type !== 'citation';
      const mustWait = (): boolean => this.#waiting.size > 0 || (endsCall && !isJsonObject(open.arguments));
      if (!this.#closing && mustWait()) return this.#defer(event);
    }
    switch (event.type) {
      case 'text':
        if (open?.type === 'text' && !open.isRefusal === !event.isRefusal) return this.#appendText(open, event.text);
        return this.#begin({ type: 'text', text: '', ...(event.isRefusal && { isRefusal: true }) }) + this.write(event);
      case 'textBreak':
        this.#citations.endBlock();
        this.#isAfterBreak = true;
        return '';
      case 'citation': {
        const part = this.#citations.place(event.citation);
        return part !== undefined && part === open ? this.#cite(event.citation) : '';
      }
      case 'reasoning':
        if (open?.type === event.type) return this.#append(open, event.text);
        return this.#begin({ type: event.type, text: '' }) + this.write(event);
      case 'signature': {
        const { signature, redacted } = event;
        this.#keep(lengthOf(event));
        if (open?.type !== 'reasoning' || redacted) {
          return this.#begin({ type: 'reasoning', text: '', signature, redacted }) + this.#end();
        }
        open.signature = signature;
        return this.#end();
      }
      case 'toolCall': {
        const { id, name, signature } = event;
        this.#keep(lengthOf(event));
        this.calledTools = true;
        this.#openIndex = event.index;
        return this.#begin({ type: 'toolCall', id, name, signature, arguments: '' });
      }
      case 'toolArguments':
        if (event.text.trim() === '') return '';
        throw unreadable('arguments came for a tool call that was not open');
    }
  }

  /** Writes what was waiting, and ends the last part. In an answer that `isCut`, parts may be unfinished. */
  flush({ isCut = false } = {}): string {
    this.#isCut = isCut;
    this.#closing = true;
    const waiting = [...this.#waiting.values()].flat();
    this.#waiting.clear();
    return waiting.map((event) => this.write(event)).join('') + this.#end(isCut);
  }

  #defer(event: StreamEvent): string {
    this.#keep(DEFERRED_OVERHEAD_LENGTH + lengthOf(event));
    const key = 'index' in event ? event.index : 'other';
    const events = this.#waiting.get(key) ?? [];
    events.push(event);
    this.#waiting.set(key, events);
    return '';
  }

  #begin(part: AssistantPart): string {
    if (++this.#parts > MAX_PARTS) throw tooManyParts();
    const ending = this.#end();
    this.#open = part;
    this.#isAfterBreak = false;
    this.#isBlockCited = false;
    return ending + this.#sink.begin(part);
  }

  #appendText(part: TextPart, text: string): string {
    // Anthropic refuses a blank block in a history, so white space stays with the block before it.
    const division = this.#isAfterBreak && text.trim() !== '' ? this.#beginBlock() : '';
    const cited = this.#citations.addText(part, text).map((citation) => this.#cite(citation));
    return division + cited.join('') + this.#append(part, text);
  }

  #beginBlock(): string {
    const isNeeded = this.#isBlockCited || this.#citations.isWaiting;
    this.#isAfterBreak = false;
    this.#isBlockCited = false;
    return isNeeded ? (this.#sink.divide?.() ?? '') : '';
  }

  #cite(citation: Citation): string {
    this.#isBlockCited = true;
    return this.#sink.cite?.(citation) ?? '';
  }

  #append(part: AssistantPart, text: string): string {
    if (part.type !== 'text' || this.#sink.keepsText) {
      this.#keep(PIECE_OVERHEAD_LENGTH + text.length);
      if (part.type === 'toolCall') part.arguments += text;
      else part.text += text;
    }
    return this.#sink.append(part, text);
  }

  #end(isLastOfCut = false): string {
    const part = this.#open;
    if (part === undefined) return '';
    this.#open = undefined;
    if (part.type !== 'toolCall') return this.#sink.end(part, isLastOfCut);
    if (this.#isCut) return this.#sink.end(part, !isJsonObject(part.arguments));
    return this.#fillEmptyArguments(part) + this.#sink.end(part, false);
  }

  #fillEmptyArguments(call: ToolCallPart): string {
    return call.arguments.trim() === '' ? this.#append(call, '{}') : '';
  }

  #keep(length: number): void {
    this.#keptLength += length;
    if (this.#keptLength > MAX_BODY_BYTES) throw unreadable(`it is longer than ${MAX_BODY_BYTES} characters`);
  }
}

/** Collects events into whole parts. */
export function partCollector(parts: AssistantPart[]): Sequencer {
  const end = (part: AssistantPart): string => {
    parts.push(part);
    return '';
  };
  return new Sequencer({ keepsText: true, begin: () => '', append: () => '', end });
}

function eventsOfText({ text, isRefusal, citations = [] }: TextPart): StreamEvent[] {
  const cited = citations.map((citation): StreamEvent => ({ type: 'citation', citation }));
  return [...cited, { type: 'text', text, ...(isRefusal && { isRefusal }) }];
}

/** The events that would stream these parts. */
export function eventsOf(parts: AssistantPart[]): StreamEvent[] {
  const breaks = hasCitations(parts) ? [TEXT_BREAK] : [];
  let calls = 0;
  return parts.flatMap((part): StreamEvent[] => {
    if (part.type === 'text') return [...breaks, ...eventsOfText(part)];
    const { signature } = part;
    if (part.type === 'reasoning') {
      const text: StreamEvent = { type: 'reasoning', text: part.text };
      return signature ? [text, { type: 'signature', signature, redacted: part.redacted }] : [text];
    }
    const index = calls++;
    return [
      { type: 'toolCall', index, id: part.id, name: part.name, signature },
      { type: 'toolArguments', index, text: part.arguments },
    ];
  });
}

/** Drops empty text and surplus citations, fills in empty arguments, and makes the finish reason agree with the parts. */
export function tidy({ parts, finish, facts }: NeutralAnswer): NeutralAnswer {
  if (parts.length > MAX_PARTS) throw tooManyParts();
  const kept = parts.flatMap((part): AssistantPart[] => {
    if (part.type === 'toolCall') return [part.arguments.trim() === '' ? { ...part, arguments: '{}' } : part];
    return part.text !== '' || (part.type === 'reasoning' && part.signature) ? [part] : [];
  });
  return {
    parts: withBoundedCitations(kept),
    finish: finishAfter(
      finish,
      kept.some(({ type }) => type === 'toolCall'),
    ),
    facts,
  };
}
