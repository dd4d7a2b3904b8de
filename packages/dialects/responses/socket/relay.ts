import { gatewayError } from '../../../base/errors.ts';
import { JsonNode } from '../../../base/json/node.ts';
import { embed, type RawJson, writeJson } from '../../../base/json/write.ts';
import { SseReader } from '../../shared/sse.ts';
import { type Bytes, MAX_BODY_BYTES } from '../../wire.ts';
import { type Items, requiredInputOf, resendableOutput } from './items.ts';

const LAST_EVENTS = new Set<unknown>(['response.completed', 'response.incomplete', 'response.failed']);

/** An item is counted when it opens and when it is done, and the last event must hold all of them. */
const MAX_REMEMBERED_LENGTH = 2 * MAX_BODY_BYTES;

/** How a response ended. */
export interface Ending {
  /** Its last frames, which have not been handed out. */
  frames: RawJson[];
  hasFailed: boolean;
  isStored: boolean;
  output: Items;
  requiredInput: object[];
}

/** Turns the events of one streamed response into frames, and keeps what a later response needs of it. */
export class FrameRelay {
  /** Known from the first event on. */
  responseId: string | undefined;
  ending: Ending | undefined;
  readonly #previousId: string | undefined;
  readonly #reader = new SseReader(({ data }) => this.#take(data));
  readonly #frames: RawJson[] = [];
  /** Both are by the item's place in the output. */
  readonly #doneItems = new Map<unknown, JsonNode>();
  readonly #openItemIds = new Map<unknown, unknown>();
  #opening: object | undefined;
  #rememberedLength = 0;
  #nextNumber = 0;
  /** How many frames of the gateway's own have come between the stream's events. */
  #addedCount = 0;

  /** The provider may have been sent the history in place of `previousId`, but the caller expects to see it repeated. */
  constructor(previousId: string | undefined) {
    this.#previousId = previousId;
  }

  /** The frames of a chunk, apart from the response's last. */
  push(chunk: Bytes): RawJson[] {
    this.#reader.push(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
    return this.#frames.splice(0);
  }

  /** Writes an event of the gateway's own, with the next number of the response's sequence. */
  add(event: object): RawJson {
    this.#addedCount++;
    return writeJson({ ...event, sequence_number: this.#nextNumber++ });
  }

  /** Ends the response with the items that are whole. */
  interrupt(): Ending {
    const frames = [...this.#openItemIds].map(([output_index, item_id]) =>
      this.add({ type: 'response.output_item.interrupted', response_id: this.responseId, output_index, item_id }),
    );
    const output = [...this.#doneItems.values()];
    const response = {
      ...this.#opening,
      previous_response_id: this.#previousId ?? null,
      status: 'incomplete',
      incomplete_details: { reason: 'interrupted' },
      output: output.map((item) => embed(item.raw())),
    };
    frames.push(this.add({ type: 'response.incomplete', response }));
    return endingOf(frames, output, false, false);
  }

  #take(data: string): void {
    const event = JsonNode.tryParse(data);
    const type = event?.get('type').asString();
    // `response.failed` follows an `error` event, and a client on a socket would take the two for two responses' ends.
    if (event === undefined || type === undefined || type === 'error' || this.ending !== undefined) return;
    const frame = this.#frameOf(event, data);
    if (LAST_EVENTS.has(type)) this.#end(event, frame);
    else this.#frames.push(frame);
    if (type.startsWith('response.output_item.')) this.#rememberedLength += data.length;
    if (this.#rememberedLength > MAX_REMEMBERED_LENGTH)
      throw gatewayError('provider_stream_failed', "The provider's output is too long to remember.");
    this.#observe(type, event);
  }

  #frameOf(event: JsonNode, data: string): RawJson {
    const number = event.get('sequence_number');
    const previous = event.get('response').get('previous_response_id');
    const edits: [JsonNode, RawJson][] = [];
    if (typeof number.value === 'number') {
      this.#nextNumber = number.value + this.#addedCount + 1;
      if (this.#addedCount > 0) edits.push([number, String(this.#nextNumber - 1)]);
    }
    if (previous.value !== undefined && previous.value !== (this.#previousId ?? null))
      edits.push([previous, JSON.stringify(this.#previousId ?? null)]);
    const lastFirst = edits
      .map(([node, text]) => ({ ...node.span(), text }))
      .sort((one, other) => other.start - one.start);
    return lastFirst.reduce((frame, { start, end, text }) => frame.slice(0, start) + text + frame.slice(end), data);
  }

  #observe(type: string, event: JsonNode): void {
    const response = event.get('response');
    const place = event.get('output_index').value;
    if (this.responseId === undefined && response.present) {
      this.responseId = response.get('id').asString();
      this.#opening = response.value as object;
    }
    if (type === 'response.output_item.added') this.#openItemIds.set(place, event.get('item').get('id').value);
    if (type === 'response.output_item.done' && event.get('item').present) {
      this.#openItemIds.delete(place);
      this.#doneItems.set(place, event.get('item'));
    }
  }

  #end(event: JsonNode, frame: RawJson): void {
    const response = event.get('response');
    const listed = response.get('output').asArray();
    // Some servers leave the output out of the last event.
    const output = listed.length > 0 ? listed : [...this.#doneItems.values()];
    const hasFailed = event.get('type').value === 'response.failed';
    this.ending = endingOf([frame], output, response.get('store').value === true, hasFailed);
  }
}

function endingOf(frames: RawJson[], output: JsonNode[], isStored: boolean, hasFailed: boolean): Ending {
  return {
    frames,
    hasFailed,
    isStored,
    output: resendableOutput(output, isStored),
    requiredInput: requiredInputOf(output),
  };
}
