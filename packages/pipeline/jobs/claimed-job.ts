import type { Cells } from '../../cell-client/cells.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { JobEnd, JobHoldView, JobState, SettledLine, WorkingState } from '../../contracts/jobs.ts';
import type { Caller } from '../callers/caller.ts';
import type { Hold } from '../meter/hold.ts';
import { logUnavailable } from '../refusals.ts';
import type { Claim } from './claim.ts';
import { finish, settleLines } from './commands.ts';
import { adoptFor, type HoldPlace, reserveFor } from './holds.ts';
import type { Job, JobHoldRequest } from './job.ts';

/** What only the request that opened a job has. */
export interface Opener {
  caller: Caller;
  onHandOver(): void;
}

/** A job, for as long as one claim on it lasts. */
export class ClaimedJob<Data> implements Job<Data> {
  readonly id: string;
  readonly tenant: string;
  readonly kind: string;
  readonly openedAt: number;
  isClosed = false;
  readonly #cells: Cells;
  readonly #claim: Claim;
  #opener: Opener | undefined;
  #nextHold = 0;

  constructor(cells: Cells, claim: Claim, opener?: Opener) {
    this.id = claim.view.id;
    this.tenant = claim.view.tenant;
    this.kind = claim.view.kind;
    this.openedAt = claim.view.openedAt;
    this.#cells = cells;
    this.#claim = claim;
    this.#opener = opener;
  }

  get state(): JobState {
    return this.#claim.view.state;
  }

  get data(): Data {
    return JSON.parse(this.#claim.view.data);
  }

  get holds(): readonly JobHoldView[] {
    return this.#claim.view.holds;
  }

  get signal(): AbortSignal {
    return this.#claim.signal;
  }

  async hold(request: JobHoldRequest): Promise<number> {
    try {
      return this.#add(await reserveFor(this.#cells, this.#nextPlace(), request));
    } catch (error) {
      // If this fails too, the claim runs out, and whoever finds the job in `holding` closes it.
      await this.close('release').catch(() => this.#claim.end());
      throw error;
    }
  }

  async adopt(hold: Hold): Promise<number> {
    return this.#add(await adoptFor(this.#cells, this.#nextPlace(), hold));
  }

  move(state: WorkingState, data?: Data): Promise<boolean> {
    const text = data === undefined ? undefined : JSON.stringify(data);
    return this.#claim.change((version) => ({ kind: 'move', version, state, data: text }));
  }

  async settleLines(number: number, lines: readonly SettledLine[], requestId?: string): Promise<void> {
    const hold = this.holds.find((each) => each.number === number);
    // A hold that is no longer listed has had all its lines.
    if (hold !== undefined) await settleLines(this.#cells.client, { tenant: this.tenant, hold, requestId }, lines);
  }

  settle(hold: number, ending: Ending, meter: MeteredUsage | undefined): Promise<void> {
    return this.settleLines(hold, [{ line: 0, ending, meter }]);
  }

  async close(rest: JobEnd['rest'], ending?: Ending, requestId?: string): Promise<void> {
    const claim = this.#claim;
    const end: JobEnd = { rest, ending: ending ?? { status: rest === 'release' ? 'ok' : 'unconfirmed' }, requestId };
    if (this.isClosed) return;
    if (this.state !== 'closing' && !(await claim.change((version) => ({ kind: 'close', version, end })))) return;
    // Whoever began to close the job has fixed how it ends.
    await finish(this.#cells.client, claim.view, claim.view.end ?? end);
    this.isClosed = true;
    claim.end();
  }

  handOver(): void {
    this.#opener?.onHandOver();
    this.#opener = undefined;
  }

  #nextPlace(): HoldPlace {
    if (this.#opener === undefined) throw new Error('Only the request that opened a job can give it holds');
    if (!this.#claim.isHeld) throw logUnavailable();
    return { caller: this.#opener.caller, job: this.id, number: this.#nextHold++ };
  }

  #add(hold: JobHoldView): number {
    const { view } = this.#claim;
    if (!view.holds.some(({ id }) => id === hold.id)) this.#claim.view = { ...view, holds: [...view.holds, hold] };
    return hold.number;
  }
}
