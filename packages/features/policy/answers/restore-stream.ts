import { JsonNode } from '../../../base/json/node.ts';
import type { OutputReader } from '../../../dialects/dialect.ts';
import { outputReaderOf } from '../../../dialects/registry.ts';
import type { Delta } from '../../../dialects/shared/outputs.ts';
import { EVENT_END, parseEvent, SseFramer } from '../../../dialects/shared/sse.ts';
import type { Bytes, DialectName } from '../../../dialects/wire.ts';
import { unfinishedPlaceholder, type Vault } from '../../placeholders.ts';
import { restoreJson } from '../../restore-answer.ts';
import { edited } from '../edits.ts';
import { bufferOf } from './outputs.ts';

/** How much may queue behind a piece that could start a placeholder, before that is taken for plain text. */
const MAX_HELD_LENGTH = 256 * 1024;

interface Piece {
  delta: Delta;
  text: string;
  /** Its end, while the next piece may make that a placeholder. */
  tail: string;
}

interface HeldEvent {
  written: string;
  name: string | undefined;
  /** Absent unless the event is JSON. */
  data: string | undefined;
  pieces: Piece[];
}

/**
 * Restores placeholders that a stream cuts into pieces. An event that ends in the start of one waits for the next
 * piece, and hands that start on to it. So no event is added, dropped or reordered, in any dialect.
 */
export class StreamRestorer {
  readonly #reader: OutputReader | undefined;
  readonly #vault: Vault;
  readonly #isStructured: boolean;
  readonly #framer = new SseFramer();
  /** The pieces with a tail, by block and channel. */
  readonly #waiting = new Map<string, Piece>();
  #held: HeldEvent[] = [];
  #heldLength = 0;

  constructor(dialect: DialectName, vault: Vault, isStructured: boolean) {
    this.#reader = outputReaderOf(dialect);
    this.#vault = vault;
    this.#isStructured = isStructured;
  }

  /** What can be sent now, perhaps nothing. */
  push(chunk: Bytes): Bytes {
    const events = this.#framer.push(bufferOf(chunk));
    // It can fill later, from a tool's result.
    if (this.#vault.isEmpty) return events;
    this.#hold(events);
    if (this.#heldLength > MAX_HELD_LENGTH) this.#stopWaiting();
    return this.#release();
  }

  end(): string {
    this.#hold(this.#framer.end());
    this.#stopWaiting();
    return this.#release();
  }

  #hold(events: Buffer): void {
    for (const written of events.toString().split(EVENT_END).slice(0, -1)) {
      const { name, data } = parseEvent(written);
      const event = JsonNode.tryParse(data);
      const { deltas = [], ended = [] } = (event && this.#reader?.contentOf(event)) ?? {};
      const restorable = deltas.filter(({ type, node }) => type !== 'reasoning' && node.asString());
      this.#held.push({ written, name, data: event && data, pieces: restorable.map((delta) => this.#join(delta)) });
      this.#heldLength += written.length;
      for (const block of ended) this.#stopWaiting(block);
    }
  }

  #join(delta: Delta): Piece {
    const key = `${delta.block} ${delta.channel}`;
    const before = this.#waiting.get(key);
    const text = (before?.tail ?? '') + delta.node.string();
    if (before !== undefined) {
      before.text = before.text.slice(0, -before.tail.length);
      before.tail = '';
    }
    const piece = { delta, text, tail: unfinishedPlaceholder(text) };
    if (piece.tail === '') this.#waiting.delete(key);
    else this.#waiting.set(key, piece);
    return piece;
  }

  #stopWaiting(block?: string): void {
    for (const [key, piece] of this.#waiting) {
      if (block !== undefined && piece.delta.block !== block) continue;
      piece.tail = '';
      this.#waiting.delete(key);
    }
  }

  #release(): string {
    const firstWaiting = this.#held.findIndex(({ pieces }) => pieces.some(({ tail }) => tail !== ''));
    const ready = this.#held.splice(0, firstWaiting === -1 ? this.#held.length : firstWaiting);
    for (const { written } of ready) this.#heldLength -= written.length;
    return ready.map((event) => this.#write(event) + EVENT_END).join('');
  }

  #write({ written, name, data, pieces }: HeldEvent): string {
    if (data === undefined) return written;
    const edits = pieces
      .filter(({ delta, text }) => text !== delta.node.value)
      .map(({ delta, text }) => ({ ...delta.node.span(), text: JSON.stringify(text) }))
      .sort((one, other) => one.start - other.start);
    const restored = restoreJson(edited(data, edits), this.#vault, this.#isStructured);
    if (restored === data) return written;
    return `${name === undefined ? '' : `event: ${name}\n`}data: ${restored.replaceAll('\n', '\ndata: ')}`;
  }
}
