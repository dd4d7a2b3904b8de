import { within } from '../../../base/waiting.ts';
import type { Handler, Services } from '../../../pipeline/call.ts';
import type { Entries, Entry } from '../entries.ts';
import { keyOf } from '../key.ts';
import type { Slot } from '../slot.ts';
import { embedderFor } from './embed.ts';
import type { Embedders } from './embedders.ts';
import { objectionTo } from './guards.ts';
import { questionOf } from './question.ts';
import { addSample } from './review.ts';
import type { Neighbour, Point, Vectors } from './vectors.ts';
import { factsOf } from './words.ts';

/** What was found for a question, and what to do once its request has an answer. */
export interface Search {
  hit?: Entry;
  /** How near the best stored question is, whether it is served or not. */
  similarity?: number;
  served(): Promise<void>;
  /** The request's own answer has been stored, and can now be found by others. */
  stored(): Promise<void>;
}

export class SemanticCache {
  readonly #services: Services;
  readonly #entries: Entries;
  readonly #embedders: Embedders;

  constructor(services: Services, entries: Entries, embedders: Embedders) {
    this.#services = services;
    this.#entries = entries;
    this.#embedders = embedders;
  }

  /** Undefined where the semantic cache has no part in the request. */
  async search(slot: Slot, next: Handler): Promise<Search | undefined> {
    const located = await this.#locate(slot, next);
    if (located === undefined) return undefined;
    const [vectors, point] = located;
    const [found, entry] = (await this.#nearest(slot, vectors, point)) ?? [];
    const isServing = slot.config.semantic?.mode === 'serve';
    const { labels } = slot.call;
    const sample = async (): Promise<void> => {
      if (found === undefined) return;
      const match = { ...found, question: point.question, requestId: labels.requestId, isServed: isServing };
      await this.#entries.attempt(slot, () => addSample(this.#services, match));
    };
    if (!isServing) await sample();
    return {
      hit: isServing ? entry : undefined,
      similarity: found?.similarity,
      served: sample,
      stored: () => this.#entries.attempt(slot, () => vectors.add(slot.id, point)),
    };
  }

  async #locate(
    { call, config: { semantic: config, wait }, isStoreDown }: Slot,
    next: Handler,
  ): Promise<[Vectors, Point] | undefined> {
    if (config === undefined || isStoreDown) return undefined;
    const question = questionOf(call.request, config.maxCharacters);
    const target = embedderFor(call, config);
    if (question === undefined || target === undefined) return undefined;
    const embedder = { model: call.alias.name, config, target };
    const embedded = await within(this.#embedders.vectorOf({ call, next }, embedder, question.text), wait);
    if (embedded === undefined) return undefined;
    const [{ id: space, vectors }, vector] = embedded;
    const { digests } = this.#services;
    // With the facts in the scope, a thousand questions about other orders cannot crowd out the one about this order.
    const scope = digests.of(
      'cache',
      JSON.stringify([keyOf(digests, call, question.span), space, factsOf(question.text)]),
    );
    return [vectors, { scope, space, vector, question: question.text }];
  }

  async #nearest(slot: Slot, vectors: Vectors, point: Point): Promise<[Neighbour, Entry] | undefined> {
    if (slot.maxAgeMs === 0) return undefined;
    const threshold = slot.config.semantic?.threshold ?? 1;
    for (const neighbour of (await this.#entries.attempt(slot, () => vectors.near(point, threshold))) ?? []) {
      if (objectionTo(neighbour.question, point.question) !== undefined) continue;
      const entry = await this.#entries.find(slot, neighbour.entry);
      if (entry !== undefined) return [neighbour, entry];
    }
    return undefined;
  }
}
