import { gatewayError } from '../../base/errors.ts';
import { succeedsWithin } from '../../base/waiting.ts';
import type { Cells } from '../../cell-client/cells.ts';
import type { CellClient } from '../../cell-client/client.ts';
import { type CallLabels, DEFERRED_ENDING, type Ending, type MeteredUsage } from '../../contracts/calls.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import type { Draft } from '../../contracts/commands.ts';
import type { Grant, Refusal, Refused } from '../../contracts/replies.ts';
import { LogUnavailableError } from '../../log/log.ts';
import type { Caller } from '../callers/caller.ts';
import { coarseOutputLimit } from '../coarse-limit.ts';
import type { RefusalLog } from '../floods/refusal-log.ts';
import type { FloodScreen } from '../floods/screen.ts';
import { errorOfRefusal, logUnavailable } from '../refusals.ts';
import { Claims } from './claims.ts';
import { countUnavailable, isInDoubt, recount } from './count-failure.ts';
import {
  type Allowances,
  type AttemptResult,
  type Caps,
  type Charge,
  costOfAttempt,
  type Hold,
  type HoldRequest,
  type Reservation,
  totalsOf,
  worstCaseOf,
} from './hold.ts';
import { type CellHold, Lease } from './lease.ts';
import { type GuardedStream, StreamGuard } from './stream-guard.ts';

/** Besides the first ask, there is one after a close count, and one after a clock that was behind. */
const MAX_ASKS = 3;

interface Floods {
  log: RefusalLog;
  screen: FloodScreen;
}

export interface MeterParts extends Pick<Cells, 'client' | 'directory'> {
  /** Without it, the only refusals on record are those of the cells, and they all are. */
  floods?: Floods;
}

/**
 * Keeps the books of one request: it reserves money before each attempt, renews and grows the hold, settles or releases
 * it, and records what needs no hold. It alone decides what happens while the log is down.
 */
export class Meter {
  /** What the limits on calls and tokens had left at the latest reservation. */
  readonly allowances: Allowances = {};
  readonly #claims: Claims;
  readonly #floods: MeterParts['floods'];
  readonly #client: CellClient;
  readonly #caller: Caller;
  readonly #charges: Charge[];
  readonly #isAuxiliary: boolean;
  /** Whether the ledger has, or will have, a row that explains how the request ended. */
  #isRecorded = false;

  /** With `parent`, it meters a call that only assists that request, such as the embedding of its question. */
  constructor(cells: MeterParts, caller: Caller, parent?: Meter) {
    this.#floods = parent === undefined ? cells.floods : parent.#floods;
    this.#claims = new Claims(cells, caller);
    this.#client = cells.client;
    this.#caller = caller;
    this.#charges = parent === undefined ? [] : parent.#charges;
    this.#isAuxiliary = parent !== undefined;
  }

  /** One for each attempt that has ended. The list grows until the request ends. */
  get charges(): readonly Charge[] {
    return this.#charges;
  }

  /** Whether the request's cells can charge for units, and for pictures among the input. */
  get chargesLines(): boolean {
    return this.#claims.chargesLines;
  }

  /** Takes a hold in the tenant's cell and, where it has limits, the organisation's. Throws if the log is down and the call may not go on. */
  reserve(request: HoldRequest): Promise<Reservation> {
    const floods = this.#floods;
    return floods?.log.isFlooding(this.#caller) ? this.#screen(floods, request) : this.#reserve(request);
  }

  /** For work that a provider has begun unasked. Nothing is set aside, and `settle` charges whatever it used. */
  withoutHold(request: HoldRequest): Hold {
    return {
      ...this.#holdFor(request),
      cells: this.#claims.cells().map((cell) => ({ cell, id: this.#client.newId() })),
    };
  }

  /** What a reservation would be refused for just now, if anything. It leaves no record, and never throws for the log. */
  lackOfRoom(request: HoldRequest): Promise<Refusal | undefined> {
    return this.#claims.lackOfRoom(request);
  }

  /** Keeps a stream within its hold from now on. Close the guard when the stream ends. */
  guard({ lease, demand, outputLimit }: Hold, stream: GuardedStream): StreamGuard | undefined {
    if (lease === undefined || demand.tokensPerSecond === undefined) return undefined;
    return new StreamGuard({ lease, demand, outputLimit }, stream, this.#allowsLogDown);
  }

  /** Charges the attempt, and says whether its answer may complete. A settlement that is late is retried in the background. */
  async settle(hold: Hold, result: AttemptResult): Promise<boolean> {
    const { ending, used } = result;
    const chargesLines =
      used?.extraLines === undefined || this.#client.rulesOf(tenantCell(hold.labels.tenant)).metersUsage;
    this.#addCharge(result, true, costOfAttempt(hold, chargesLines ? used : { ...used, extraLines: undefined }));
    if (hold.lease === undefined) return this.#recordUnreserved(hold, ending, used ?? worstCaseOf(hold));
    const { wouldRefuse } = hold.lease;
    const isDurable = await this.#endLease(hold, ({ cell, id }) =>
      this.#client.tell<'Settle'>(cell, { type: 'Settle', id, ending, meter: used, wouldRefuse }),
    );
    return isDurable || this.#allowsLogDown;
  }

  /** Ends the hold of an attempt that the provider did not bill. */
  async release(hold: Hold, result: AttemptResult): Promise<void> {
    const { ending } = result;
    this.#addCharge(result, false, 0);
    if (hold.lease === undefined) this.#recordUnreserved(hold, ending, undefined);
    else
      await this.#endLease(hold, ({ cell, id }) => this.#client.tell<'Release'>(cell, { type: 'Release', id, ending }));
  }

  /** Records an answer that cost nothing. The cell checks the key again, so a stale directory gets nobody an answer. */
  async record(labels: CallLabels, ending: Ending): Promise<void> {
    const cell = tenantCell(labels.tenant);
    const draft: Draft<'Record'> = { type: 'Record', id: this.#client.newId(), labels, ending };
    try {
      const reply = await this.#client.ask<'Record'>(cell, { ...draft, proof: this.#caller.proof });
      this.#isRecorded = true;
      if (reply.outcome === 'refused') throw errorOfRefusal(reply.refusal);
    } catch (error) {
      if (!(error instanceof LogUnavailableError && this.#mayGoOnWithoutLog())) throw error;
      this.#isRecorded = true;
      this.#client.post<'Record'>(cell, draft);
    }
  }

  /** Records a refusal, unless the ledger already explains the request. */
  recordRefusal(labels: CallLabels, errorCode: string): void {
    if (!this.#isRecorded) this.#floods?.log.record(labels, errorCode);
  }

  /** Says that the caller gets nothing for the calls made so far, which only a refusal's own row can explain. */
  expectRefusal(): void {
    this.#isRecorded = false;
  }

  /** Puts a fact on record, such as a tool's run, and says whether the request may go on. */
  async note(kind: string, details: Draft<'Note'>['details']): Promise<boolean> {
    const cell = tenantCell(this.#caller.tenant);
    const noted = this.#client.tell<'Note'>(cell, { type: 'Note', kind, details });
    const isDurable = await succeedsWithin(noted, this.#client.isDown(cell) ? 0 : this.#client.waitMs);
    return isDurable || this.#allowsLogDown;
  }

  /** The cell enforces a request's caps. This check ends a loop that `onLogDown: allow` lets run without the cell. */
  checkCaps({ calls = Infinity, micros = Infinity }: Caps = {}): void {
    const slack = this.#client.isDown(tenantCell(this.#caller.tenant)) ? 0 : 1;
    const { modelCalls, costMicros } = totalsOf(this.#charges);
    const cap = modelCalls >= calls + slack ? 'max-model-calls' : costMicros >= micros + slack ? 'max-cost' : undefined;
    if (cap !== undefined) throw gatewayError('budget_exceeded', `This request has used up the limit "${cap}".`);
  }

  get #allowsLogDown(): boolean {
    return this.#caller.tenantSettings.onLogDown === 'allow';
  }

  /** Throws for a suspended tenant, whom the cell would have refused. */
  #mayGoOnWithoutLog(): boolean {
    if (!this.#allowsLogDown || this.#client.isBacklogFull) return false;
    if (this.#caller.tenantSettings.suspended) throw errorOfRefusal({ code: 'tenant_suspended' });
    return true;
  }

  #holdFor({ labels, demand }: HoldRequest): Hold {
    return {
      labels,
      demand: this.#claims.demandFor(demand),
      outputLimit: demand.outputTokens,
      cells: [],
      lease: undefined,
    };
  }

  async #reserve(request: HoldRequest): Promise<Reservation> {
    const cells = this.#claims.cells();
    const hold = this.#holdFor(request);
    const grants: Grant[] = [];
    try {
      for (const cell of cells) {
        const reply = await this.#reserveIn(cell, request, hold, grants[0]?.outputLimit);
        if (reply.outcome === 'refused') return await this.#refusedBy(cell, request, hold, reply.refusal);
        grants.push(reply);
        hold.outputLimit =
          cell === ORGANISATION_CELL
            ? coarseOutputLimit(reply.outputLimit, hold.outputLimit, hold.demand)
            : reply.outputLimit;
      }
    } catch (error) {
      if (!(error instanceof LogUnavailableError)) throw error;
      return this.#admitUnreserved(hold, cells);
    }
    return this.#startLease(hold, request.leaseMs, grants);
  }

  /** Refuses a flooding key's call without a record, if the cells would refuse it. */
  async #screen({ log, screen }: Floods, request: HoldRequest): Promise<Reservation> {
    const result = await screen.reserve(this.#caller, this.#claims, request, () => this.#reserve(request));
    if ('outcome' in result) return result;
    const hold = this.#holdFor(request);
    if (isInDoubt(request, result)) return this.#refuseUncounted(hold);
    const reservation = await this.#refuse(hold, result, request.mayWait);
    if (reservation.outcome === 'refused') log.count(request.labels, result.code);
    return reservation;
  }

  async #refusedBy(cell: string, request: HoldRequest, hold: Hold, refusal: Refusal): Promise<Reservation> {
    if (isInDoubt(request, refusal)) return this.#refuseUncounted(hold);
    const reservation = await this.#refuse(hold, refusal, this.#claims.mayWaitIn(cell, request));
    if (reservation.outcome === 'refused') this.#floods?.screen.learn(this.#caller, request, refusal);
    return reservation;
  }

  /** `outputTokens` is what an earlier cell granted, which this one need not exceed. */
  async #reserveIn(
    cell: string,
    request: HoldRequest,
    hold: Hold,
    outputTokens: number | undefined,
  ): Promise<Grant | Refused> {
    const client = this.#client;
    for (let asks = 0; asks < MAX_ASKS && !client.isDown(cell); asks++) {
      const id = client.newId();
      // It is listed before the reply comes, since a Reserve that is never answered may still take a hold.
      hold.cells.push({ cell, id });
      const reply = await client.ask<'Reserve'>(cell, {
        type: 'Reserve',
        id,
        labels: hold.labels,
        proof: this.#caller.proof,
        demand: outputTokens === undefined ? hold.demand : { ...hold.demand, outputTokens },
        leaseMs: request.leaseMs,
        caps: cell === ORGANISATION_CELL ? undefined : request.caps,
        mayWait: this.#claims.mayWaitIn(cell, request),
        draw: this.#claims.drawIn(cell, request.draw),
      });
      if (reply.outcome === 'granted') return reply;
      hold.cells.pop();
      if (reply.outcome === 'recount') {
        await recount(request);
        hold.demand = this.#claims.demandFor(request.demand);
        // A Reserve would put the refusal in the ledger, and raise the alert of an exhausted budget.
        const refusal = request.hasFailedCount ? await this.lackOfRoom(request) : undefined;
        if (refusal !== undefined && isInDoubt(request, refusal)) return { outcome: 'refused', refusal };
      } else if (reply.refusal.code !== 'stale') return reply;
      else {
        // An earlier copy of a stale Reserve may have taken a hold, which has expired and been charged.
        const ending: Ending = { status: 'refused', errorCode: 'budget_unavailable' };
        client.post<'Release'>(cell, { type: 'Release', id, ending });
      }
    }
    throw new LogUnavailableError(`${cell} does not answer`);
  }

  #startLease(hold: Hold, leaseMs: number, grants: Grant[]): Reservation {
    this.#isRecorded = true;
    this.allowances.requests = grants[0]?.calls ?? this.allowances.requests;
    this.allowances.tokens = grants[0]?.tokens ?? this.allowances.tokens;
    hold.lease = new Lease(this.#client, hold.cells, grants, leaseMs);
    return { outcome: 'admitted', hold };
  }

  /** Says whether every cell's command became durable in time. */
  #endLease({ cells, lease }: Hold, send: (held: CellHold) => Promise<void>): Promise<boolean> {
    lease?.end();
    const isHopeless = this.#allowsLogDown && cells.some(({ cell }) => this.#client.isDown(cell));
    return succeedsWithin(Promise.all(cells.map(send)), isHopeless ? 0 : this.#client.waitMs);
  }

  async #refuse(hold: Hold, refusal: Refusal, mayWait = false): Promise<Reservation> {
    const { limit } = refusal;
    const isDeferred = mayWait && refusal.code === 'rate_limited';
    this.#isRecorded ||= !isDeferred;
    if (limit !== undefined && limit.unit !== 'micros' && limit.scope !== 'organisation') {
      const remaining = Math.max(0, limit.limit - limit.spent - limit.held);
      const allowance = { limit: limit.limit, remaining, resetMs: refusal.retryAfterMs };
      this.allowances[limit.unit === 'calls' ? 'requests' : 'tokens'] = allowance;
    }
    const errorCode = isDeferred ? DEFERRED_ENDING.errorCode : refusal.code;
    if (hold.cells.length > 0) await succeedsWithin(this.#undo(hold, errorCode, limit?.id), this.#client.waitMs);
    const error = errorOfRefusal(refusal, { demand: hold.demand, settings: this.#caller.tenantSettings });
    return { outcome: isDeferred ? 'deferred' : 'refused', refusal, error };
  }

  /** Another target may have a count of its own, so the refusal is this provider's alone. */
  async #refuseUncounted(hold: Hold): Promise<Reservation> {
    const refusal: Refusal = { code: 'overloaded', provider: hold.labels.provider };
    this.#isRecorded ||= hold.cells.length > 0;
    if (hold.cells.length > 0) await succeedsWithin(this.#undo(hold, refusal.code), this.#client.waitMs);
    return { outcome: 'refused', refusal, error: countUnavailable() };
  }

  #undo({ cells }: Hold, errorCode: string, limitId?: string): Promise<unknown> {
    const ending: Ending = { status: 'refused', errorCode };
    return Promise.all(
      cells.map(({ cell, id }) => this.#client.tell<'Release'>(cell, { type: 'Release', id, ending, limitId })),
    );
  }

  #admitUnreserved(hold: Hold, cells: string[]): Reservation {
    const mayGoOn = this.#mayGoOnWithoutLog();
    this.#isRecorded = true;
    if (!mayGoOn) {
      // An unanswered Reserve may still arrive, and must not leave a hold.
      this.#undo(hold, 'budget_unavailable').catch(() => {});
      throw logUnavailable();
    }
    hold.cells = cells.map((cell, index) => hold.cells[index] ?? { cell, id: this.#client.newId() });
    return { outcome: 'admitted', hold };
  }

  #recordUnreserved({ cells, labels }: Hold, ending: Ending, used: MeteredUsage | undefined): true {
    for (const { cell, id } of cells) {
      // `post` may drop a command, and a call that was let in must never be lost. Admission stops when the backlog is full.
      this.#client.tell<'Record'>(cell, { type: 'Record', id, labels, ending, meter: used }).catch(() => {});
    }
    return true;
  }

  #addCharge({ ending, used, providerMs }: AttemptResult, isBilled: boolean, costMicros: number): void {
    this.#charges.push({ ending, used, providerMs, isBilled, costMicros, isAuxiliary: this.#isAuxiliary });
  }
}
