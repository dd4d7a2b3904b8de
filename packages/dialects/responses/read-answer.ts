import type { JsonNode } from '../../base/json/node.ts';
import { unlessEmpty } from '../../base/json/write.ts';
import { type Emit, type NeutralAnswer, type StreamDecoder, TEXT_BREAK } from '../neutral/answer.ts';
import type { AssistantPart, TextPart, ToolCallPart } from '../neutral/request.ts';
import { SseDecoder } from '../shared/stream-tracker.ts';
import { readAnnotation } from './annotations.ts';
import { readResponsesFacts } from './facts.ts';
import { readCallItem, readReasoningItem } from './items.ts';
import { finishOf, ResponsesStreamTracker } from './stream-tracker.ts';

function readContentPart(part: JsonNode): TextPart | [] {
  if (part.get('type').value === 'refusal')
    return { type: 'text', text: part.get('refusal').string(), isRefusal: true };
  const text = part.asString() ?? part.get('text').asString();
  if (text === undefined) return [];
  return { type: 'text', text, citations: unlessEmpty(part.get('annotations').asArray().map(readAnnotation)) };
}

function readMessage(content: JsonNode): TextPart[] {
  return (content.asString() === undefined ? content.asArray() : [content]).flatMap(readContentPart);
}

/** Nothing for the work of a provider-run tool. */
function readItem(item: JsonNode): AssistantPart[] {
  switch (item.get('type').value) {
    case 'message':
      return readMessage(item.get('content'));
    case 'reasoning':
      return [readReasoningItem(item)];
    case 'function_call':
      return [readCallItem(item)];
    case 'custom_tool_call': {
      const call = readCallItem(item);
      // Wrapped in JSON, half of the input would pass for a whole call.
      const isUnfinished = item.get('status').value === 'incomplete';
      return [isUnfinished ? { ...call, arguments: item.get('input').asString() ?? '' } : call];
    }
    default:
      return [];
  }
}

export function readResponsesAnswer(body: JsonNode): NeutralAnswer {
  const facts = readResponsesFacts(body);
  return { parts: body.get('output').asArray().flatMap(readItem), finish: finishOf(body), facts };
}

class ItemReader {
  readonly #emit: Emit;
  /** The function calls under way, by their place in the output. */
  readonly #calls = new Map<number | undefined, { index: number; streamed: boolean }>();
  #callCount = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  read(event: JsonNode): void {
    const item = event.get('item');
    const place = event.get('output_index').asNumber();
    switch (event.get('type').value) {
      case 'response.output_text.delta':
        this.#emit({ type: 'text', text: event.get('delta').string() });
        break;
      case 'response.refusal.delta':
        this.#emit({ type: 'text', text: event.get('delta').string(), isRefusal: true });
        break;
      case 'response.content_part.added':
        this.#emit(TEXT_BREAK);
        break;
      case 'response.output_text.annotation.added':
        this.#cite([event.get('annotation')]);
        break;
      case 'response.reasoning_summary_text.delta':
      case 'response.reasoning_text.delta':
        this.#emit({ type: 'reasoning', text: event.get('delta').string() });
        break;
      case 'response.output_item.added':
        if (item.get('type').value === 'message') this.#emit(TEXT_BREAK);
        if (item.get('type').value !== 'function_call') break;
        this.#calls.set(place, { index: this.#beginCall(readCallItem(item)), streamed: false });
        break;
      case 'response.function_call_arguments.delta':
        this.#readArguments(place, event.get('delta').string());
        break;
      case 'response.output_item.done':
        // Some servers give annotations only here. Those that have come already count once.
        this.#cite(item.get('content').asArray().at(-1)?.get('annotations').asArray() ?? []);
        for (const part of readItem(item)) this.#readWhole(place, part);
    }
  }

  #cite(annotations: JsonNode[]): void {
    for (const each of annotations) if (each.present) this.#emit({ type: 'citation', citation: readAnnotation(each) });
  }

  #beginCall({ id, name, signature }: ToolCallPart): number {
    const index = this.#callCount++;
    this.#emit({ type: 'toolCall', index, id, name, signature });
    return index;
  }

  #readArguments(place: number | undefined, text: string): void {
    const call = this.#calls.get(place);
    if (call === undefined || text === '') return;
    call.streamed = true;
    this.#emit({ type: 'toolArguments', index: call.index, text });
  }

  #readWhole(place: number | undefined, part: AssistantPart): void {
    if (part.type === 'reasoning' && part.signature) {
      this.#emit({ type: 'signature', signature: part.signature, redacted: part.redacted });
    }
    if (part.type !== 'toolCall') return;
    const call = this.#calls.get(place) ?? { index: this.#beginCall(part), streamed: false };
    this.#calls.delete(place);
    if (!call.streamed) this.#emit({ type: 'toolArguments', index: call.index, text: part.arguments });
  }
}

export function responsesDecoder(emit: Emit): StreamDecoder {
  const reader = new ItemReader(emit);
  return new SseDecoder(new ResponsesStreamTracker(), (event) => reader.read(event));
}
