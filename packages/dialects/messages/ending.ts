import type { JsonNode } from '../../base/json/node.ts';
import type { Usage } from '../../contracts/usage.ts';
import { wrapSignature } from '../neutral/signatures.ts';
import type { EmptyStream, StreamEnding } from '../passthrough/ending.ts';
import { namedEvent } from '../shared/sse.ts';
import { isEmptyText } from './stream-tracker.ts';
import { writeClosingEvents } from './write-answer.ts';

interface OpenBlock {
  index: unknown;
  type: string;
  isSigned: boolean;
}

function endBlock({ index, type, isSigned }: OpenBlock): string {
  // Anthropic leaves a half-written call open too. Clients take the stop as leave to run it.
  if (type.endsWith('tool_use')) return '';
  const stop = namedEvent('content_block_stop', { index });
  if (type !== 'thinking' || isSigned) return stop;
  // Anthropic refuses a history with unsigned thinking. The gateway takes out a block with this mark.
  const delta = { type: 'signature_delta', signature: wrapSignature(undefined) };
  return namedEvent('content_block_delta', { index, delta }) + stop;
}

export class MessagesEnding implements StreamEnding {
  readonly #emptyStream: EmptyStream;
  #message: unknown;
  #open: OpenBlock | undefined;
  #hasContent = false;
  #hasStopReason = false;

  constructor(emptyStream: EmptyStream) {
    this.#emptyStream = emptyStream;
  }

  observe(event: JsonNode): void {
    switch (event.get('type').value) {
      case 'message_start':
        this.#message = event.get('message').value;
        break;
      case 'content_block_start': {
        const block = event.get('content_block');
        const type = block.get('type').asString() ?? '';
        this.#open = { index: event.get('index').value, type, isSigned: Boolean(block.get('signature').value) };
        this.#hasContent ||= !isEmptyText(block);
        break;
      }
      case 'content_block_delta':
        this.#hasContent = true;
        if (this.#open && event.get('delta').get('signature').value) this.#open.isSigned = true;
        break;
      case 'content_block_stop':
        this.#open = undefined;
        break;
      case 'message_delta':
        this.#hasStopReason ||= event.get('delta').get('stop_reason').present;
    }
  }

  write(usage: Usage, unsent: string): string {
    if (this.#hasStopReason) return unsent + namedEvent('message_stop', {});
    const closing = writeClosingEvents({ reason: 'length' }, usage);
    if (this.#hasContent) return unsent + (this.#open ? endBlock(this.#open) : '') + closing;
    // Nothing has been sent. An empty text block is left out, since Anthropic refuses one in a history.
    return this.#message ? namedEvent('message_start', { message: this.#message }) + closing : this.#emptyStream(usage);
  }
}
