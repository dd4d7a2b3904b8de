import type { JsonNode } from '../../base/json/node.ts';
import { secondsOf } from '../../dialects/realtime/settings.ts';
import { NO_TOKENS, sumOf, type Tokens } from '../../dialects/realtime/usage.ts';
import { imageTokensAt } from '../../dialects/shared/image-tokens.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';

/** These hold for a model whose profile does not say. OpenAI's own bill 10, and put up to 300 before the prompt. */
const AUDIO_TOKENS_PER_SECOND = 32;
const PREAMBLE_TOKENS = 512;
/** The model's speech takes this many times the tokens of the caller's. */
const SPOKEN_FACTOR = 2;
/** What marks where an item begins and ends. */
const ITEM_FRAMING: Tokens = { text: 16, audio: 2, image: 0 };

function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? '');
}

function isReference(node: JsonNode): boolean {
  return node.get('type').value === 'item_reference';
}

/**
 * A bound on the conversation that the vendor keeps, and bills again with each response. A token of text takes at
 * least a byte. The bound never falls, since only the vendor knows what a deletion or a truncation has freed.
 */
export class Conversation {
  readonly #target: Target;
  #tokens = NO_TOKENS;

  constructor(target: Target) {
    this.#target = target;
  }

  get tokens(): Tokens {
    return this.#tokens;
  }

  add(item: Tokens): void {
    this.#tokens = sumOf(this.#tokens, item, ITEM_FRAMING);
  }

  /** Where a response has read more than its bound, the next one will too. */
  correct(bound: Tokens, read: Tokens): void {
    const excess = (kind: keyof Tokens): number => Math.max(read[kind] - bound[kind], 0);
    this.#tokens = sumOf(this.#tokens, { text: excess('text'), audio: excess('audio'), image: excess('image') });
  }

  heard(seconds: number): Tokens {
    const perSecond = this.#target.profile.audioTokensPerSecond ?? AUDIO_TOKENS_PER_SECOND;
    return { ...NO_TOKENS, audio: Math.ceil(seconds * perSecond) };
  }

  spoken(seconds: number): Tokens {
    return this.heard(seconds * SPOKEN_FACTOR);
  }

  /** Sound that the vendor has not committed yet may become an item for each turn that fits in it. */
  uncommitted(seconds: number, turnsPerSecond: number): Tokens {
    const items = Math.ceil(seconds * turnsPerSecond);
    const framing = { text: ITEM_FRAMING.text * items, audio: ITEM_FRAMING.audio * items, image: 0 };
    return sumOf(this.heard(seconds), framing);
  }

  /** What stands before the conversation. A vendor may add a response's own `options` to those of the session. */
  preamble(session: JsonNode, options: JsonNode): Tokens {
    const sizeOf = (name: string): number => bytesOf(options.get(name).value) + bytesOf(session.get(name).value);
    const fixed = this.#target.profile.preambleTokens ?? PREAMBLE_TOKENS;
    return { ...NO_TOKENS, text: fixed + sizeOf('instructions') + sizeOf('tools') };
  }

  /** An item that the caller wrote. A reference may stand for any part of `referable`. */
  item(item: JsonNode, bytesPerSecond: number, referable = this.#tokens): Tokens {
    let tokens = sumOf({ ...NO_TOKENS, text: bytesOf(item.value) }, isReference(item) ? referable : NO_TOKENS);
    for (const part of item.get('content').asArray()) {
      const audio = part.get('audio').asString() ?? '';
      const picture = part.get('image_url').asString() ?? '';
      const seconds = secondsOf(audio, bytesPerSecond);
      tokens = sumOf(
        tokens,
        item.get('role').value === 'assistant' ? this.spoken(seconds) : this.heard(seconds),
        isReference(part) ? referable : NO_TOKENS,
        { text: -audio.length - picture.length, audio: 0, image: picture ? imageTokensAt(this.#target) : 0 },
      );
    }
    return tokens;
  }
}
