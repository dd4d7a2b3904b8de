import type { CacheConfig } from '../../config/schema/cache.ts';
import type { Handler, ModelCall, Services } from '../../pipeline/call.ts';
import { type CacheResult, newOutcome, type Outcome, streamOf } from '../../pipeline/outcome.ts';
import { errorAnswer } from '../../pipeline/refusals.ts';
import { captured, entryOf } from './capture.ts';
import { Entries, type Entry } from './entries.ts';
import { Evictor } from './evict.ts';
import { Flight, Flights } from './flights.ts';
import type { Embedders } from './semantic/embedders.ts';
import { type Search, SemanticCache } from './semantic/semantic.ts';
import { type Slot, slotOf } from './slot.ts';

const MISS: CacheResult = { status: 'miss' };

/** Answers a request from an identical earlier one or, where the alias opts in, from a similar one. */
export class Cache {
  readonly #services: Services;
  readonly #flights: Flights;
  readonly #semantic: SemanticCache;
  readonly #evictor: Evictor;

  constructor(services: Services, embedders: Embedders) {
    const entries = new Entries(services);
    this.#services = services;
    this.#flights = new Flights(entries);
    this.#semantic = new SemanticCache(services, entries, embedders);
    this.#evictor = new Evictor(services);
  }

  async handle(call: ModelCall, config: CacheConfig, next: Handler): Promise<Outcome> {
    const slot = slotOf(this.#services.digests, call, config);
    if (slot === undefined) return { ...(await next(call)), cache: MISS };
    try {
      return await this.#lookUp(slot, next);
    } catch (thrown) {
      return { ...newOutcome(call.meter, errorAnswer(this.#services, call, thrown)), cache: MISS };
    }
  }

  async #lookUp(slot: Slot, next: Handler): Promise<Outcome> {
    const { call } = slot;
    const taken = await this.#flights.take(slot);
    if (!(taken instanceof Flight)) return this.#serveHit(call, taken, { status: 'hit' });
    // A stream that nobody reads would never end the flight.
    call.incoming.cancellation.onCancel(() => taken.end());
    try {
      const search = await this.#semantic.search(slot, next);
      if (search?.hit === undefined) return await this.#fill(slot, taken, search, await next(call));
      taken.end();
      const outcome = await this.#serveHit(call, search.hit, { status: 'semantic-hit', similarity: search.similarity });
      await search.served();
      return outcome;
    } catch (error) {
      taken.end();
      throw error;
    }
  }

  /** Answers from an entry, once the hit is on record. */
  async #serveHit(call: ModelCall, { id, facts, body, storedAt }: Entry, result: CacheResult): Promise<Outcome> {
    const { digests, clock } = this.#services;
    const requestDigest = await digests.ofRequest(call.incoming.body);
    await call.meter.record(call.labels, {
      status: 'cached',
      savedMicros: facts.costMicros,
      replayedTokens: facts.tokens,
      requestDigest,
    });
    const ageSeconds = Math.max(0, Math.floor((clock() - storedAt) / 1_000));
    return {
      ...newOutcome(call.meter, facts.isStream ? { stream: streamOf([body]) } : { body }),
      cache: { ...result, entry: id, ageSeconds },
      notes: facts.headers,
    };
  }

  /** Passes a fresh answer on, and stores it once it is whole. */
  async #fill(slot: Slot, flight: Flight, search: Search | undefined, outcome: Outcome): Promise<Outcome> {
    const { answer } = outcome;
    const miss = { ...MISS, similarity: search?.similarity };
    if ('error' in answer) {
      flight.end();
      return { ...outcome, cache: miss };
    }
    const keep = async (body: Buffer | undefined): Promise<void> => {
      const entry = body && entryOf(slot, body, outcome, this.#services.clock);
      if (entry === undefined) return flight.end();
      if (!(await flight.fill(entry))) return;
      await search?.stored();
      this.#evictor.noteStored(slot.call.alias.name, slot.config, entry.body.length);
    };
    const cache = { ...miss, entry: slot.id };
    if ('stream' in answer) return { ...outcome, answer: { stream: captured(answer.stream, keep) }, cache };
    await keep(typeof answer.body === 'string' ? Buffer.from(answer.body) : answer.body);
    return { ...outcome, cache };
  }
}
