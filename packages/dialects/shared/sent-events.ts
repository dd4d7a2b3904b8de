import { JsonNode } from '../../base/json/node.ts';
import type { Bytes } from '../wire.ts';
import { parseEvent } from './sse.ts';

function dataOf(chunk: Bytes): string[] {
  return chunk
    .toString()
    .split('\n\n')
    .map((event) => parseEvent(event).data)
    .filter((data) => data.trim() !== '');
}

/** Remembers how a caller's stream began and how far it has come, for an error to continue from. It parses only then. */
export class SentEvents {
  #firstChunk: Bytes = '';
  #lastChunk: Bytes = '';

  /** Takes whole events on their way out, and gives them back. */
  note<Chunk extends Bytes>(chunk: Chunk): Chunk {
    if (!chunk.includes('data:')) return chunk;
    // It may repeat much of a large request, so it is kept as bytes, outside the heap.
    if (this.#firstChunk.length === 0) this.#firstChunk = typeof chunk === 'string' ? Buffer.from(chunk) : chunk;
    this.#lastChunk = chunk;
    return chunk;
  }

  /** The first event that has this field. */
  opening(field: string): JsonNode | undefined {
    for (const data of dataOf(this.#firstChunk)) {
      const event = JsonNode.tryParse(data);
      if (event?.get(field).present) return event;
    }
    return undefined;
  }

  latest(): JsonNode | undefined {
    return JsonNode.tryParse(dataOf(this.#lastChunk).at(-1) ?? '');
  }
}
