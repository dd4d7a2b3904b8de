import type { JsonNode } from '../../base/json/node.ts';
import { readThinkingBlock } from '../messages/thinking.ts';
import type { Emit, NeutralAnswer, StreamDecoder } from '../neutral/answer.ts';
import type { AssistantPart } from '../neutral/request.ts';
import { eventsOf, partCollector } from '../neutral/sequencer.ts';
import { splitToolId } from '../neutral/signatures.ts';
import { unreadable } from '../shared/failures.ts';
import { SseDecoder } from '../shared/stream-tracker.ts';
import { freshId } from '../shared/tools.ts';
import { ChatStreamTracker, finishOf, readChatFacts } from './stream-tracker.ts';

/** Reads a whole message, or the deltas of one. */
class MessageReader {
  readonly #emit: Emit;
  /** The latest call under each of the provider's indexes. */
  readonly #calls = new Map<number, { index: number; id: string }>();
  #callCount = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  read(message: JsonNode, whole: boolean): void {
    this.#readReasoning(message, whole);
    this.#readContent(message.get('content'), 'text');
    this.#readContent(message.get('refusal'), 'text');
    for (const call of message.get('tool_calls').asArray()) this.#readCall(call, whole);
  }

  /** In a stream, a block repeats the text of the deltas before it. */
  #readReasoning(message: JsonNode, whole: boolean): void {
    const blocks = eventsOf(message.get('thinking_blocks').asArray().map(readThinkingBlock));
    if (blocks.length === 0)
      this.#readContent(message.get('reasoning_content').optional() ?? message.get('reasoning'), 'reasoning');
    for (const event of blocks) if (whole || event.type === 'signature') this.#emit(event);
  }

  /** Mistral sends lists of parts, with its thinking among them. */
  #readContent(content: JsonNode, type: 'text' | 'reasoning'): void {
    const text = content.asString();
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
    const isNew = name !== '' && (id === '' ? !delta.get('index').present : id !== call?.id);
    if (whole || call === undefined || isNew) {
      call = { index: this.#callCount++, id };
      this.#calls.set(position, call);
      const google = delta.get('extra_content').get('google').get('thought_signature').asString();
      const signature = google ? { issuer: 'gemini', value: google } : undefined;
      this.#emit({ type: 'toolCall', index: call.index, name, signature, ...splitToolId(id || freshId('call_')) });
    }
    const written = delta.get('function').get('arguments');
    if (written.present)
      this.#emit({ type: 'toolArguments', index: call.index, text: written.asString() ?? written.raw() });
  }
}

export function readChatAnswer(body: JsonNode): NeutralAnswer {
  const facts = readChatFacts(body);
  const choice = body.get('choices').get(0);
  if (!choice.present) throw unreadable('its `choices` are empty');
  const parts: AssistantPart[] = [];
  const collector = partCollector(parts);
  new MessageReader((event) => collector.write(event)).read(choice.get('message'), true);
  collector.flush();
  return { parts, finish: finishOf(choice) ?? { reason: 'stop' }, facts };
}

export function chatDecoder(emit: Emit): StreamDecoder {
  const reader = new MessageReader(emit);
  return new SseDecoder(new ChatStreamTracker(1, true), (chunk) =>
    reader.read(chunk.get('choices').get(0).get('delta'), false),
  );
}
