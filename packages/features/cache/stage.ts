import type { CacheConfig } from '../../config/schema/cache.ts';
import type { Answer, AttemptReport, Handler, ModelCall, Services, Stage, Tally } from '../../pipeline/call.ts';
import { captured, entryOf } from './capture.ts';
import { Entries } from './entries.ts';
import { Evictor } from './evict.ts';
import { Flight, Flights } from './flights.ts';
import { serveHit } from './hit.ts';
import { type Search, SemanticCache } from './semantic/semantic.ts';
import { type Slot, slotOf } from './slot.ts';

class Cache {
  readonly #services: Services;
  readonly #next: Handler;
  readonly #flights: Flights;
  readonly #semantic: SemanticCache;
  readonly #evictor: Evictor;
  /** Of each request whose answer may be stored: what a later hit saves. */
  readonly #attempts = new WeakMap<Tally, AttemptReport[]>();

  constructor(services: Services, next: Handler) {
    const entries = new Entries(services);
    this.#services = services;
    this.#next = next;
    this.#flights = new Flights(entries);
    this.#semantic = new SemanticCache(services, entries, next);
    this.#evictor = new Evictor(services);
    services.events.on('attemptEnded', (report) => this.#attempts.get(report.call.tally)?.push(report));
  }

  async handle(call: ModelCall, config: CacheConfig): Promise<Answer> {
    call.tally.headers['x-tollgate-cache'] = 'miss';
    const slot = slotOf(this.#services.digests, call, config);
    if (slot === undefined) return this.#next(call);
    const taken = await this.#flights.take(slot);
    if (!(taken instanceof Flight)) return serveHit(this.#services, call, taken, 'hit');
    // A stream that nobody reads would never end it.
    call.incoming.cancellation.onCancel(() => taken.end());
    try {
      const search = await this.#semantic.search(slot);
      if (search?.hit === undefined) return await this.#fetch(slot, taken, search);
      taken.end();
      const answer = await serveHit(this.#services, call, search.hit, 'semantic-hit');
      await search.served();
      return answer;
    } catch (error) {
      taken.end();
      throw error;
    }
  }

  async #fetch(slot: Slot, flight: Flight, search: Search | undefined): Promise<Answer> {
    const { call } = slot;
    const attempts: AttemptReport[] = [];
    this.#attempts.set(call.tally, attempts);
    const keep = async (body: Buffer | undefined): Promise<void> => {
      const entry = body && entryOf(slot, body, attempts);
      if (entry === undefined) return flight.end();
      if (!(await flight.fill(entry))) return;
      await search?.stored();
      this.#evictor.noteStored(call.alias.name, slot.config, entry.body.length);
    };
    const answer = await this.#next(call);
    call.tally.headers['x-tollgate-cache-entry'] = slot.id;
    if ('stream' in answer) return { ...answer, stream: captured(answer.stream, keep) };
    await keep(typeof answer.body === 'string' ? Buffer.from(answer.body) : answer.body);
    return answer;
  }
}

/** Answers a request from an identical or, where the alias opts in, a similar earlier one. */
export const cache: Stage = (services, next) => {
  let instance: Cache | undefined;
  return (call) => {
    const config = call.alias.config.cache;
    if (config === undefined) return next(call);
    instance ??= new Cache(services, next);
    return instance.handle(call, config);
  };
};
