import { JsonNode } from '../../base/json/node.ts';
import {
  type Emit,
  type Finish,
  type StreamDecoder,
  StreamProgress,
  TEXT_BREAK,
} from '../../dialects/neutral/answer.ts';
import type { AnswerFacts } from '../../dialects/wire.ts';
import { streamError } from './failures.ts';
import { issuerOf } from './families.ts';
import { type Frame, FrameReader } from './frames.ts';
import { readCall, readCitation, readFinish } from './read-answer.ts';
import { readFacts } from './usage.ts';

/** Claude shows a summary of its reasoning, and Nova a placeholder. Other models show all of it. */
const SUMMARISING_ISSUERS = new Set([issuerOf('claude'), issuerOf('nova')]);

export class BedrockDecoder implements StreamDecoder {
  facts: AnswerFacts = {};
  readonly progress = new StreamProgress();
  readonly #emit: Emit;
  readonly #issuer: string;
  readonly #frames = new FrameReader();
  /** The open tool calls' positions among the calls, by their positions among the blocks. */
  readonly #openCalls = new Map<number | undefined, number>();
  #calls = 0;
  #textBlock: number | undefined;
  #sawMetadata = false;

  constructor(emit: Emit, issuer: string) {
    this.#emit = emit;
    this.#issuer = issuer;
  }

  get finish(): Finish | undefined {
    return this.progress.announcedFinish;
  }

  /** Usage comes after `messageStop`. */
  get complete(): boolean {
    return this.finish !== undefined && this.#sawMetadata;
  }

  push(chunk: Buffer): void {
    for (const frame of this.#frames.push(chunk)) {
      this.#read(frame);
      if (this.complete) return;
    }
  }

  /** Only whole frames count, so nothing is left to read. */
  end(): void {}

  #read(frame: Frame): void {
    const type = frame.header(':event-type');
    if (type === undefined) throw streamError(frame);
    const event = JsonNode.parse(frame.payload);
    const block = event.get('contentBlockIndex').asNumber();
    this.progress.isAlive ||= type.startsWith('contentBlock');
    if (type === 'contentBlockDelta') this.#readDelta(block, event.get('delta'));
    else if (type === 'contentBlockStart') this.#readStart(block, event.get('start'));
    else if (type === 'contentBlockStop') this.#openCalls.delete(block);
    else if (type === 'messageStop') this.progress.announcedFinish = readFinish(event);
    else if (type === 'metadata') {
      this.facts = readFacts(event);
      this.#sawMetadata = true;
    }
  }

  #readStart(block: number | undefined, start: JsonNode): void {
    const call = readCall(start.get('toolUse'));
    this.progress.mayHaveUsedTools ||= !call && start.get('toolUse').present;
    if (!call) return;
    const index = this.#calls++;
    this.#openCalls.set(block, index);
    this.#emit({ type: 'toolCall', index, ...call });
  }

  #readDelta(block: number | undefined, delta: JsonNode): void {
    const text = delta.get('text').asString();
    const index = this.#openCalls.get(block);
    const input = delta.get('toolUse').get('input').asString();
    this.progress.countOutput(text ?? input);
    if (text !== undefined) this.#readText(block, text);
    else if (delta.get('citation').present) this.#readCitation(block, delta.get('citation'));
    else if (index === undefined) this.#readReasoning(delta.get('reasoningContent'));
    else this.#emit({ type: 'toolArguments', index, text: input ?? '' });
  }

  #enterText(block: number | undefined): void {
    if (this.#textBlock !== undefined && block !== this.#textBlock) this.#emit(TEXT_BREAK);
    this.#textBlock = block;
  }

  #readText(block: number | undefined, text: string): void {
    this.#enterText(block);
    this.#emit({ type: 'text', text });
  }

  /** A web page is cited after the text that it supports, even from another block. */
  #readCitation(block: number | undefined, citation: JsonNode): void {
    if (!citation.get('location').get('web').present) this.#enterText(block);
    this.#emit({ type: 'citation', citation: readCitation(citation) });
  }

  #readReasoning(content: JsonNode): void {
    const text = content.get('text').asString();
    if (SUMMARISING_ISSUERS.has(this.#issuer)) this.progress.countSummary(text);
    else this.progress.countOutput(text);
    if (text) this.#emit({ type: 'reasoning', text });
    const redacted = content.get('redactedContent').asString();
    const value = redacted ?? content.get('signature').asString();
    if (value)
      this.#emit({ type: 'signature', signature: { issuer: this.#issuer, value }, redacted: Boolean(redacted) });
  }
}
