import type { Cells } from '../../cell-client/cells.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { LineDemand } from '../../contracts/jobs.ts';
import { organisationHoldId } from '../../contracts/jobs.ts';
import type { Refusal } from '../../contracts/replies.ts';
import { LogUnavailableError } from '../../log/log.ts';
import type { Caller } from '../callers/caller.ts';
import type { HoldRequest } from './hold.ts';

/** With `job`, it asks about the hold of a batch. */
export type RoomRequest = Omit<HoldRequest, 'leaseMs' | 'recount'> & { job?: { largestLine?: LineDemand } };

/** Knows which cells one caller's calls must ask for room, and what their rules let those calls ask. */
export class Claims {
  readonly #cells: Pick<Cells, 'client' | 'directory'>;
  readonly #caller: Caller;

  constructor(cells: Pick<Cells, 'client' | 'directory'>, caller: Caller) {
    this.#cells = cells;
    this.#caller = caller;
  }

  /** The tenant's cell and, where it has limits, the organisation's. */
  cells(): string[] {
    const tenant = tenantCell(this.#caller.tenant);
    return this.#cells.directory.organisation()?.settings.limits.length ? [tenant, ORGANISATION_CELL] : [tenant];
  }

  /** Rules 1 charge for tokens and searches alone. */
  get chargesLines(): boolean {
    return this.cells().every((cell) => this.#metersUsage(cell));
  }

  /** Under rules 1, a stream is held like any other call. */
  demandFor(demand: Demand): Demand {
    if (demand.tokensPerSecond === undefined || this.chargesLines) return demand;
    const { tokensPerSecond: _pace, slice: _slice, ...older } = demand;
    return older;
  }

  mayWaitIn(cell: string, { mayWait }: HoldRequest): true | undefined {
    return (mayWait && this.#metersUsage(cell)) || undefined;
  }

  /** The id by which this cell knows the job's hold that a call draws on. */
  drawIn(cell: string, draw: string | undefined): string | undefined {
    return draw !== undefined && cell === ORGANISATION_CELL ? organisationHoldId(draw) : draw;
  }

  /** A refusal that waiting cannot cure comes first. */
  async lackOfRoom(request: RoomRequest): Promise<Refusal | undefined> {
    const answers = await Promise.all(this.cells().map((cell) => this.#lackOfRoomIn(cell, request)));
    const refusals = answers.filter((refusal) => refusal !== undefined);
    return refusals.find(({ code }) => code !== 'rate_limited') ?? refusals[0];
  }

  /** A cell that cannot say is taken to have room, so that the reservation finds out. */
  async #lackOfRoomIn(cell: string, { labels, demand, caps, draw, job }: RoomRequest): Promise<Refusal | undefined> {
    if (!this.#metersUsage(cell)) return undefined;
    try {
      const reply = await this.#cells.client.read(cell, {
        kind: 'room',
        labels,
        proof: this.#caller.proof,
        demand: this.demandFor(demand),
        caps: cell === ORGANISATION_CELL ? undefined : caps,
        draw: this.drawIn(cell, draw),
        job,
      });
      return reply.outcome === 'refused' ? reply.refusal : undefined;
    } catch (error) {
      if (error instanceof LogUnavailableError) return undefined;
      throw error;
    }
  }

  #metersUsage(cell: string): boolean {
    return this.#cells.client.rulesOf(cell).metersUsage;
  }
}
