import type { JsonNode } from '../../base/json/node.ts';
import { readThinkingBlock } from '../messages/thinking.ts';
import type { Emit, NeutralAnswer, StreamDecoder } from '../neutral/answer.ts';
import type { AssistantPart, Signature } from '../neutral/request.ts';
import { eventsOf, partCollector } from '../neutral/sequencer.ts';
import { GEMINI, splitToolId } from '../neutral/signatures.ts';
import { unreadable } from '../shared/failures.ts';
import { SseDecoder } from '../shared/stream-tracker.ts';
import { freshId } from '../shared/tools.ts';
import type { Watch } from './llama-cpp.ts';
import { DetailCollector } from './reasoning-details.ts';
import { ChatStreamTracker, finishOf, readChatFacts } from './stream-tracker.ts';

function geminiSignature(holder: JsonNode): Signature | undefined {
  const value = holder.get('extra_content').get('google').get('thought_signature').asString();
  return value ? { issuer: GEMINI, value } : undefined;
}

interface OpenCall {
  id: string;
  signature: Signature | undefined;
  /** Its place among the answer's calls, once it has been emitted. */
  index?: number;
}

/** Reads a whole message, or the deltas of one. */
class MessageReader {
  readonly #emit: Emit;
  /** The latest call under each of the provider's indexes. */
  readonly #calls = new Map<number, OpenCall>();
  readonly #details = new DetailCollector();
  #messageSignature: Signature | undefined;
  #callCount = 0;
  #hasText = false;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  read(message: JsonNode, whole: boolean): void {
    this.#readReasoning(message, whole);
    this.#readContent(message.get('content'), 'text');
    const refusal = message.get('refusal').asString();
    if (refusal) this.#emit({ type: 'text', text: refusal, isRefusal: true });
    for (const note of message.get('annotations').asArray()) this.#readCitation(note.get('url_citation'));
    for (const call of message.get('tool_calls').asArray()) this.#readCall(call, whole);
  }

  /** Perplexity lists its sources beside the choices. */
  readSources(answer: JsonNode): void {
    const results = answer.get('search_results').asArray();
    for (const source of results.length > 0 ? results : answer.get('citations').asArray()) this.#readCitation(source);
  }

  /** A signature can come last of all, after the text or the calls. */
  end(): void {
    this.#signReasoning(this.#hasText && this.#callCount === 0);
  }

  /** In a stream, a block repeats the text of the deltas before it. */
  #readReasoning(message: JsonNode, whole: boolean): void {
    this.#messageSignature = geminiSignature(message) ?? this.#messageSignature;
    const blocks = eventsOf(message.get('thinking_blocks').asArray().map(readThinkingBlock));
    for (const event of blocks) if (whole || event.type === 'signature') this.#emit(event);
    if (blocks.length > 0) return;
    const text = this.#details.add(message.get('reasoning_details'), whole);
    if (text) this.#emit({ type: 'reasoning', text });
    else this.#readContent(message.get('reasoning_content').optional() ?? message.get('reasoning'), 'reasoning');
  }

  #signReasoning(isClosing = false): void {
    const signature = this.#details.take() ?? this.#messageSignature;
    this.#messageSignature = undefined;
    if (signature) this.#emit({ type: 'signature', signature, ...(isClosing && { isClosing }) });
  }

  #readCitation(source: JsonNode): void {
    const url = source.asString() ?? source.get('url').asString();
    if (!url) return;
    const end = source.get('end_index').asNumber();
    // OpenRouter gives two zeros where it knows no place.
    const place = end ? { start: source.get('start_index').asNumber(), end } : {};
    const citation = { url, title: source.get('title').asString(), quote: source.get('content').asString(), ...place };
    this.#emit({ type: 'citation', citation });
  }

  /** Mistral sends lists of parts, with its thinking among them. */
  #readContent(content: JsonNode, type: 'text' | 'reasoning'): void {
    const text = content.asString();
    if (text && type === 'text' && !this.#hasText) {
      this.#signReasoning();
      this.#hasText = true;
    }
    if (text) this.#emit({ type, text });
    for (const part of content.asArray()) {
      this.#readContent(part.get('text'), type);
      this.#readContent(part.get('thinking'), 'reasoning');
    }
  }

  #readCall(delta: JsonNode, whole: boolean): void {
    const position = delta.get('index').asNumber() ?? 0;
    const id = delta.get('id').asString() ?? '';
    const name = delta.get('function').get('name').asString() ?? '';
    let call = this.#calls.get(position);
    // Ollama and Google have given every call the index 0, or none.
    const isUnindexed = !delta.get('index').present && call?.index !== undefined;
    const isNew = name !== '' && (id === '' ? isUnindexed : id !== call?.id);
    if (whole || call === undefined || isNew) {
      call = { id, signature: geminiSignature(delta) };
      this.#calls.set(position, call);
    }
    const written = delta.get('function').get('arguments');
    const text = written.present ? (written.asString() ?? written.raw()) : '';
    // Some servers send a call's id before its name, and a caller's dialect needs both at once.
    if (whole || name !== '' || text !== '') call.index ??= this.#announce(call, name);
    if (call.index !== undefined && written.present) this.#emit({ type: 'toolArguments', index: call.index, text });
  }

  #announce({ id, signature }: OpenCall, name: string): number {
    if (this.#callCount === 0) this.#signReasoning();
    const index = this.#callCount++;
    this.#emit({ type: 'toolCall', index, name, signature, ...splitToolId(id || freshId('call_')) });
    return index;
  }
}

export function readChatAnswer(body: JsonNode): NeutralAnswer {
  const facts = readChatFacts(body);
  const choice = body.get('choices').get(0);
  if (!choice.present) throw unreadable('its `choices` are empty');
  const parts: AssistantPart[] = [];
  const collector = partCollector(parts);
  const reader = new MessageReader((event) => collector.write(event));
  reader.read(choice.get('message'), true);
  reader.readSources(body);
  reader.end();
  collector.flush();
  return { parts, finish: finishOf(choice) ?? { reason: 'stop' }, facts };
}

export function chatDecoder(emit: Emit, watch?: Watch): StreamDecoder {
  const reader = new MessageReader(emit);
  const tracker = new ChatStreamTracker(1, true, { watch });
  return new SseDecoder(tracker, (chunk) => {
    reader.read(chunk.get('choices').get(0).get('delta'), false);
    // Perplexity repeats its sources in every chunk, and some servers end with a usage but no finish reason.
    if (tracker.finish) reader.readSources(chunk);
    if (tracker.finish || (chunk.get('usage').present && !chunk.get('choices').get(0).present)) reader.end();
  });
}
