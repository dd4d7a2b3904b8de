import { isRecord, type JsonNode } from '../../base/json/node.ts';
import { embed, type RawJson } from '../../base/json/write.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { EmptyStream, StreamEnding } from '../passthrough/ending.ts';
import { unreadable } from '../shared/failures.ts';
import { namedEvent, onOneLine } from '../shared/sse.ts';
import { MAX_BODY_BYTES } from '../wire.ts';
import { OpenItem } from './open-item.ts';
import { writeOutcome } from './write-answer.ts';

/** Output is counted as it streams and again in its whole item, and an answer's last event must hold all of it. */
const MAX_REMEMBERED_LENGTH = 2 * MAX_BODY_BYTES;
/** What one delta costs to keep, beside its text. */
const DELTA_OVERHEAD_LENGTH = 32;
/** What one parsed value costs to keep. Three bytes of an event can make an object. */
const VALUE_OVERHEAD_LENGTH = 64;

const ITEM_EVENT = /^response\.(.+)\.(added|delta|done)$/;

function countValues(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 1;
  return Object.values(value).reduce((sum: number, inner) => sum + countValues(inner), 1);
}

export class ResponsesEnding implements StreamEnding {
  readonly #emptyStream: EmptyStream;
  /** By their place in the output. An item that is done is kept as the provider gave it. */
  readonly #items = new Map<number, OpenItem | RawJson>();
  #response: object | undefined;
  #sequenceNumber = -1;
  #rememberedLength = 0;

  constructor(emptyStream: EmptyStream) {
    this.#emptyStream = emptyStream;
  }

  observe(event: JsonNode): void {
    this.#sequenceNumber = event.get('sequence_number').asNumber() ?? this.#sequenceNumber + 1;
    const response = event.get('response').value;
    if (isRecord(response)) this.#response = response;
    const [, kind, stage] = ITEM_EVENT.exec(event.get('type').asString() ?? '') ?? [];
    const place = event.get('output_index').asNumber();
    if (kind === undefined || stage === undefined || place === undefined) return;
    if (kind === 'output_item') {
      const item = event.get('item');
      if (stage === 'done') this.#remember(VALUE_OVERHEAD_LENGTH + event.raw().length);
      else this.#rememberParsed(event);
      this.#items.set(place, stage === 'done' ? (onOneLine(item) ?? 'null') : new OpenItem(item));
      return;
    }
    const item = this.#items.get(place);
    if (!(item instanceof OpenItem)) return;
    if (stage === 'added') this.#rememberParsed(event);
    this.#remember(DELTA_OVERHEAD_LENGTH + item.observe(kind, stage, event));
  }

  write(usage: Usage, unsent: string): string {
    if (this.#response === undefined && this.#items.size === 0) return this.#emptyStream(usage);
    let text = unsent;
    const output = [...this.#items].map(([place, known]) => {
      if (!(known instanceof OpenItem)) return embed(known) as object;
      const { item, events } = known.cut();
      events.push(['output_item.done', { item }]);
      for (const [name, fields] of events) text += this.#event(name, { output_index: place, ...fields });
      return item;
    });
    const response = { ...this.#response, ...writeOutcome(output, { reason: 'length' }, { usage }) };
    return text + this.#event('incomplete', { response });
  }

  #event(name: string, fields: object): string {
    return namedEvent(`response.${name}`, { sequence_number: ++this.#sequenceNumber, ...fields });
  }

  #rememberParsed(event: JsonNode): void {
    this.#remember(event.raw().length + VALUE_OVERHEAD_LENGTH * countValues(event.value));
  }

  #remember(length: number): void {
    this.#rememberedLength += length;
    if (this.#rememberedLength > MAX_REMEMBERED_LENGTH) throw unreadable('its output is too long to remember');
  }
}
