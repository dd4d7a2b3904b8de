import { LRUCache } from 'lru-cache';
import type { Cells } from '../../cell-client/cells.ts';
import { tenantCell } from '../../contracts/cell-ids.ts';
import type { Refusal } from '../../contracts/replies.ts';
import type { Caller } from '../callers/caller.ts';
import type { Claims } from '../meter/claims.ts';
import { isInDoubt, recount } from '../meter/count-failure.ts';
import type { HoldRequest, Reservation } from '../meter/hold.ts';
import { countsOneRequest } from '../queue/coverage.ts';
import { nameOf, type RefusalLog } from './refusal-log.ts';
import { ReserveWindow } from './reserve-window.ts';

/** A flooding key's question gets the same refusal for this long, without the cell being asked. */
const REMEMBER_MS = 250;
const MAX_REMEMBERED = 10_000;

/** An exhausted budget is shown to its cell again after this long. */
const EXHAUSTION_MS = 3_600_000;

/** A call that has found its window full this often goes on regardless. */
const MAX_WINDOW_WAITS = 16;

/** What is spent stands in the way, and not other calls' holds, which may end at any moment. */
function isSpent({ limit, needed = 0 }: Refusal): boolean {
  return limit !== undefined && limit.spent + needed > limit.limit;
}

/** Names the budget, if its cell would raise an alert on seeing this refusal. */
function exhaustionOf(tenant: string, refusal: Refusal): string | undefined {
  const { limit, needed = 0 } = refusal;
  if (limit === undefined || !isSpent(refusal) || needed > limit.limit || countsOneRequest(limit)) return undefined;
  return JSON.stringify([tenant, limit.id, limit.subject, limit.limit, limit.window && limit.resetsAt]);
}

/**
 * A cell keeps for ever each Reserve that it refuses. So a flooding key's calls are screened first, by questions that
 * leave no record. Only the cell's answer to the very same question refuses a call.
 */
export class FloodScreen {
  readonly #cells: Pick<Cells, 'client' | 'directory'>;
  readonly #log: RefusalLog;
  readonly #refusals = new LRUCache<string, Refusal>({ max: MAX_REMEMBERED, ttl: REMEMBER_MS });
  readonly #exhaustions = new LRUCache<string, true>({ max: MAX_REMEMBERED, ttl: EXHAUSTION_MS });
  readonly #windows = new LRUCache<string, ReserveWindow>({ max: MAX_REMEMBERED });
  /** These have their rows from the allowance already. */
  readonly #allowed = new WeakSet<HoldRequest>();

  constructor(cells: Pick<Cells, 'client' | 'directory'>, log: RefusalLog) {
    this.#cells = cells;
    this.#log = log;
  }

  /** Gives a refusal that has no row and is to get none, or else what `reserve` gives. */
  async reserve(
    caller: Caller,
    claims: Claims,
    request: HoldRequest,
    reserve: () => Promise<Reservation>,
  ): Promise<Reservation | Refusal> {
    const window = this.#windowOf(caller);
    for (let waits = 0; ; waits++) {
      const refusal = await this.#ask(caller, claims, request);
      if (refusal !== undefined) return this.#getsRow(caller, request, refusal) ? reserve() : refusal;
      if (!this.#canAsk(caller)) return reserve();
      if (!window.isFull || waits === MAX_WINDOW_WAITS) return window.run(reserve);
      await window.nextEnd();
    }
  }

  /** Takes note of a refusal that a cell has recorded. Under rules 1, these are all that there is to go by. */
  learn(caller: Caller, request: HoldRequest, refusal: Refusal): void {
    if (!this.#allowed.delete(request)) this.#log.noteRow(caller, refusal.code);
    if (this.#log.isFlooding(caller)) this.#remember(this.#questionOf(caller, request), caller, refusal);
  }

  /** The row is taken now, or every call that asks before the cell has written it would get one too. */
  #getsRow(caller: Caller, request: HoldRequest, refusal: Refusal): boolean {
    if (isInDoubt(request, refusal) || (request.mayWait && refusal.code === 'rate_limited')) return false;
    const exhaustion = exhaustionOf(caller.tenant, refusal);
    if (exhaustion !== undefined && !this.#exhaustions.has(exhaustion)) {
      this.#exhaustions.set(exhaustion, true);
      return true;
    }
    if (!this.#log.takeRow(caller, refusal.code)) return false;
    this.#allowed.add(request);
    return true;
  }

  #windowOf(caller: Caller): ReserveWindow {
    const window = this.#windows.get(nameOf(caller)) ?? new ReserveWindow();
    this.#windows.set(nameOf(caller), window);
    return window;
  }

  /** Under rules 1, a cell cannot be asked without a record. */
  #canAsk({ tenant }: Caller): boolean {
    return this.#cells.client.rulesOf(tenantCell(tenant)).metersUsage;
  }

  /** A Reserve that is sent back for a close count leaves a record too, so that count is made here. */
  async #ask(caller: Caller, claims: Claims, request: HoldRequest): Promise<Refusal | undefined> {
    const { demand } = request;
    const known = this.#remembered(caller, request);
    if (known !== undefined) return known;
    const asItIs = await this.#lackOfRoom(caller, claims, { ...request, demand: { ...demand, canRecount: false } });
    if (asItIs === undefined || !demand.canRecount) return asItIs;
    const atAnySize = await this.#lackOfRoom(caller, claims, request);
    if (atAnySize !== undefined) return atAnySize;
    await recount(request);
    return this.#lackOfRoom(caller, claims, request);
  }

  async #lackOfRoom(caller: Caller, claims: Claims, request: HoldRequest): Promise<Refusal | undefined> {
    const known = this.#remembered(caller, request);
    if (known !== undefined) return known;
    const question = this.#questionOf(caller, request);
    const refusal = await claims.lackOfRoom(request);
    if (refusal !== undefined) this.#remember(question, caller, refusal);
    return refusal;
  }

  /** The queue times its own questions, and needs each answer to be new. */
  #remembered(caller: Caller, request: HoldRequest): Refusal | undefined {
    return request.mayWait ? undefined : this.#refusals.get(this.#questionOf(caller, request));
  }

  #remember(question: string, caller: Caller, refusal: Refusal): void {
    const { limit } = refusal;
    if (limit !== undefined && (countsOneRequest(limit) || (this.#canAsk(caller) && !isSpent(refusal)))) return;
    const ttl = Math.max(1, Math.min(REMEMBER_MS, Math.floor(refusal.retryAfterMs ?? Infinity)));
    this.#refusals.set(question, refusal, { ttl });
  }

  /** It has all that a cell decides by, and changes with the settings, so that a raised limit applies at once. */
  #questionOf({ tenant, key, proof }: Caller, { labels, demand, caps, draw }: HoldRequest): string {
    const { directory } = this.#cells;
    const entries = [directory.tenant(tenant), directory.key(tenant, key), directory.organisation()];
    const { requestId: _requestId, tags: _tags, client: _client, ...subjects } = labels;
    return JSON.stringify([entries.map((entry) => entry?.version), proof, subjects, demand, caps, draw]);
  }
}
