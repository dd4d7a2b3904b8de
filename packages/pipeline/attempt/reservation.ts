import { cleanLabel } from '../../base/text.ts';
import { succeedsWithin } from '../../base/waiting.ts';
import type { CallLabels, Ending } from '../../contracts/calls.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { Grant, Refusal, Refused } from '../../contracts/replies.ts';
import type { Exchange } from '../../dialects/wire.ts';
import { LogUnavailableError } from '../../log/log.ts';
import type { ModelCall, Services } from '../call.ts';
import { errorOfRefusal, logUnavailable, setAllowance } from '../refusals.ts';
import type { Target } from '../resolve/routes.ts';
import { countClosely } from '../upstream/count.ts';
import { demandOf } from './demand.ts';
import { GrantedHold, type Hold, type Stake } from './hold.ts';
import { Unheld } from './unheld.ts';

/** One more for a close count, and one for a clock that was behind. */
const MAX_ASKS = 3;

/** Takes one attempt's hold from its tenant's cell and, where there are such limits, the organisation's. */
export class Reservation {
  readonly #services: Services;
  readonly #call: ModelCall;
  readonly #target: Target;
  readonly #exchange: Exchange;
  readonly #labels: CallLabels;
  /** Every Reserve that has, or may have, taken a hold. */
  readonly #stakes: Stake[] = [];
  #demand: Demand;

  constructor(services: Services, call: ModelCall, target: Target, exchange: Exchange) {
    const { serviceTier } = call.request.priceFactors;
    this.#services = services;
    this.#call = call;
    this.#target = target;
    this.#exchange = exchange;
    this.#demand = demandOf(call, target, exchange);
    // Adding fields to a leading spread gives each object a hidden class of its own, which slows all that read it.
    this.#labels = Object.assign({}, call.labels, {
      provider: target.providerName,
      providerModel: target.target.model,
      serviceTierAsked: serviceTier && cleanLabel(serviceTier),
    });
  }

  /** The hold, or a cell's refusal, which is then in the ledger. Throws when the log is down. */
  async take(): Promise<Hold | Refusal> {
    const cells = [tenantCell(this.#labels.tenant)];
    if (this.#services.directory.organisation()?.settings.limits.length) cells.push(ORGANISATION_CELL);
    const grants: Grant[] = [];
    try {
      for (const cell of cells) {
        const reply = await this.#reserveIn(cell, grants[0]?.outputLimit);
        if (reply.outcome === 'refused') return await this.#refused(reply.refusal);
        grants.push(reply);
      }
    } catch (error) {
      if (!(error instanceof LogUnavailableError)) throw error;
      return this.#withoutLog(cells, grants[0]);
    }
    return this.#granted(grants[0] as Grant, grants[1]);
  }

  get #allowsLogDown(): boolean {
    return this.#call.incoming.caller.tenantSettings.onLogDown === 'allow';
  }

  async #reserveIn(cell: string, mostOutput: number | undefined): Promise<Grant | Refused> {
    const { client } = this.#services;
    const { incoming, routes, caps } = this.#call;
    for (let asks = 0; asks < MAX_ASKS; asks++) {
      if (client.isDown(cell)) break;
      const id = client.newId();
      this.#stakes.push({ cell, id });
      const reply = await client.ask<'Reserve'>(cell, {
        type: 'Reserve',
        id,
        labels: this.#labels,
        proof: incoming.caller.proof,
        demand: mostOutput === undefined ? this.#demand : { ...this.#demand, outputTokens: mostOutput },
        leaseMs: routes.config.holdLease,
        caps: cell === ORGANISATION_CELL ? undefined : caps,
      });
      if (reply.outcome === 'granted') return reply;
      this.#stakes.pop();
      if (reply.outcome === 'recount') await this.#recount();
      else if (reply.refusal.code !== 'stale') return reply;
      // Its first copy may have taken a hold, which has expired and been charged.
      else
        client.post<'Release'>(cell, {
          type: 'Release',
          id,
          ending: { status: 'refused', errorCode: 'budget_unavailable' },
        });
    }
    throw new LogUnavailableError(`${cell} does not answer`);
  }

  async #recount(): Promise<void> {
    // A provider may refuse to count what it would answer.
    const counted = await countClosely(this.#services, this.#target, this.#exchange).catch(() => undefined);
    this.#demand = demandOf(this.#call, this.#target, this.#exchange, counted ?? this.#demand.inputTokens);
  }

  #granted(tenant: Grant, organisation: Grant | undefined): Hold {
    const { tally, routes } = this.#call;
    tally.isRecorded = true;
    setAllowance(tally.headers, 'requests', tenant.calls);
    setAllowance(tally.headers, 'tokens', tenant.tokens);
    return new GrantedHold(this.#services.client, this.#stakes, {
      outputLimit: (organisation ?? tenant).outputLimit,
      inputTokens: this.#demand.inputTokens,
      heldMicros: tenant.heldMicros,
      leaseMs: routes.config.holdLease,
      wouldRefuse: organisation?.wouldRefuse,
      allowsLogDown: this.#allowsLogDown,
    });
  }

  #releaseAll(errorCode: string, limitId?: string): Promise<unknown> {
    const ending: Ending = { status: 'refused', errorCode };
    const { client } = this.#services;
    return Promise.all(
      this.#stakes.map(({ cell, id }) => client.tell<'Release'>(cell, { type: 'Release', id, ending, limitId })),
    );
  }

  async #refused(refusal: Refusal): Promise<Refusal> {
    const { limit } = refusal;
    this.#call.tally.isRecorded = true;
    if (limit !== undefined && limit.unit !== 'micros') {
      const remaining = Math.max(0, limit.limit - limit.spent - limit.held);
      const allowance = { limit: limit.limit, remaining, resetMs: refusal.retryAfterMs };
      setAllowance(this.#call.tally.headers, limit.unit === 'calls' ? 'requests' : 'tokens', allowance);
    }
    if (this.#stakes.length > 0)
      await succeedsWithin(this.#releaseAll(refusal.code, limit?.id), this.#services.client.waitMs);
    return refusal;
  }

  #withoutLog(cells: string[], tenantGrant: Grant | undefined): Hold {
    const { client } = this.#services;
    const { tally, incoming } = this.#call;
    if (!this.#allowsLogDown || client.isBacklogFull) {
      // An unanswered Reserve may still arrive, and must not leave a hold.
      this.#releaseAll('budget_unavailable').catch(() => {});
      tally.isRecorded = true;
      throw logUnavailable();
    }
    if (incoming.caller.tenantSettings.suspended) throw errorOfRefusal({ code: 'tenant_suspended' });
    tally.isRecorded = true;
    const stakes = cells.map((cell, index) => this.#stakes[index] ?? { cell, id: client.newId() });
    const outputTokens = tenantGrant?.outputLimit ?? this.#demand.outputTokens;
    return new Unheld(client, stakes, this.#labels, { ...this.#demand, outputTokens });
  }
}
