import type { JsonNode } from '../../base/json/node.ts';
import { type Emit, type NeutralAnswer, type StreamDecoder, TEXT_BREAK } from '../neutral/answer.ts';
import type { AssistantPart } from '../neutral/request.ts';
import { eventsOf } from '../neutral/sequencer.ts';
import { unwrapSignature } from '../neutral/signatures.ts';
import { SseDecoder } from '../shared/stream-tracker.ts';
import { readCitation } from './citations.ts';
import { readMessagesFacts } from './facts.ts';
import { readAssistantBlock } from './read-request.ts';
import { finishOf } from './stop-reasons.ts';
import { MessagesStreamTracker } from './stream-tracker.ts';
import { ANTHROPIC } from './thinking.ts';

function readBlock(block: JsonNode): AssistantPart | undefined {
  const part = readAssistantBlock(block);
  const citations = block.get('citations').asArray();
  return part?.type === 'text' && citations.length > 0 ? { ...part, citations: citations.map(readCitation) } : part;
}

export function readMessagesAnswer(body: JsonNode): NeutralAnswer {
  const facts = readMessagesFacts(body);
  const parts = body
    .get('content')
    .asArray()
    .flatMap((block) => readBlock(block) ?? []);
  return { parts, finish: finishOf(body), facts };
}

class BlockReader {
  readonly #emit: Emit;
  /** The number of each open call, by its block. A server tool's block has none. */
  readonly #calls = new Map<number | undefined, number>();
  #callCount = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  read(event: JsonNode): void {
    const type = event.get('type').value;
    if (type === 'content_block_delta') this.#readDelta(event);
    else if (type === 'content_block_start') this.#readStart(event);
    else if (type === 'content_block_stop') this.#calls.delete(event.get('index').asNumber());
  }

  #readStart(event: JsonNode): void {
    const block = event.get('content_block');
    const part = readBlock(block);
    if (part?.type === 'text') this.#emit(TEXT_BREAK);
    if (part?.type !== 'toolCall') {
      for (const opening of eventsOf(part ? [part] : [])) this.#emit(opening);
      return;
    }
    const index = this.#callCount++;
    this.#calls.set(event.get('index').asNumber(), index);
    this.#emit({ type: 'toolCall', index, id: part.id, name: part.name, signature: part.signature });
    if (block.get('input').keys().length > 0) this.#emit({ type: 'toolArguments', index, text: part.arguments });
  }

  #readDelta(event: JsonNode): void {
    const delta = event.get('delta');
    switch (delta.get('type').value) {
      case 'text_delta':
        this.#emit({ type: 'text', text: delta.get('text').string() });
        break;
      case 'citations_delta':
        this.#emit({ type: 'citation', citation: readCitation(delta.get('citation').object()) });
        break;
      case 'thinking_delta':
        this.#emit({ type: 'reasoning', text: delta.get('thinking').string() });
        break;
      case 'signature_delta': {
        const signature = unwrapSignature(delta.get('signature').string(), ANTHROPIC);
        if (signature) this.#emit({ type: 'signature', signature });
        break;
      }
      case 'input_json_delta': {
        const index = this.#calls.get(event.get('index').asNumber());
        if (index !== undefined) this.#emit({ type: 'toolArguments', index, text: delta.get('partial_json').string() });
      }
    }
  }
}

export function messagesDecoder(emit: Emit): StreamDecoder {
  const reader = new BlockReader(emit);
  return new SseDecoder(new MessagesStreamTracker(), (event) => reader.read(event));
}
