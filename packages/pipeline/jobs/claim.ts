import type { CellClient } from '../../cell-client/client.ts';
import { tenantCell } from '../../contracts/cell-ids.ts';
import type { JobAction, JobView } from '../../contracts/jobs.ts';
import type { Replies } from '../../contracts/replies.ts';
import { RENEWALS_PER_LEASE } from '../meter/lease.ts';
import { act } from './commands.ts';

/** Each claim has a holder's name of its own, so that two claims of one process exclude each other too. */
export interface ClaimTerms {
  holder: string;
  leaseMs: number;
}

/** Keeps one process's claim on a job, and the job as its cell last showed it. */
export class Claim {
  view: JobView;
  readonly #client: CellClient;
  readonly #terms: ClaimTerms;
  readonly #stopped = new AbortController();
  readonly #timer: NodeJS.Timeout;
  #last: Promise<unknown> = Promise.resolve();
  #renewedAt = performance.now();
  #isRenewing = false;
  #isHeld = true;

  constructor(client: CellClient, view: JobView, terms: ClaimTerms) {
    this.view = view;
    this.#client = client;
    this.#terms = terms;
    this.#timer = setInterval(() => void this.#renew(), terms.leaseMs / RENEWALS_PER_LEASE).unref();
  }

  get signal(): AbortSignal {
    return this.#stopped.signal;
  }

  get isHeld(): boolean {
    return this.#isHeld;
  }

  /** Asks the work to end. The claim is kept until it has. */
  interrupt(): void {
    this.#stopped.abort();
  }

  /** Changes the job if it is still at the version that this claim knows, and says whether it was. */
  change(actionAt: (version: number) => JobAction): Promise<boolean> {
    return this.#inOrder(async () => {
      if (!this.#isHeld) return false;
      const reply = await this.#act(actionAt(this.view.version));
      if (reply.outcome === 'job') this.view = reply.job;
      else this.#lose();
      return reply.outcome === 'job';
    });
  }

  /** It never rejects: a claim that cannot be given up runs out. */
  async leave(dueInMs: number): Promise<void> {
    this.end();
    await this.#inOrder(() => this.#act({ kind: 'leave', holder: this.#terms.holder, dueInMs })).catch(() => {});
  }

  /** Stops renewing. */
  end(): void {
    this.#isHeld = false;
    clearInterval(this.#timer);
  }

  #lose(): void {
    this.end();
    this.interrupt();
  }

  async #renew(): Promise<void> {
    if (this.#isRenewing) return;
    this.#isRenewing = true;
    try {
      await this.#inOrder(() => this.#claimAgain());
    } catch {
      // Another process may reach the log while this one cannot.
      if (performance.now() - this.#renewedAt > this.#terms.leaseMs) this.#lose();
    } finally {
      this.#isRenewing = false;
    }
  }

  /** A claim that ran out can be had again. Another version then shows that somebody had the job meanwhile. */
  async #claimAgain(): Promise<void> {
    if (!this.#isHeld) return;
    const reply = await this.#act({ kind: 'claim', ...this.#terms });
    if (reply.outcome === 'job' && reply.job.version === this.view.version) this.#renewedAt = performance.now();
    else this.#lose();
  }

  #act(action: JobAction): Promise<Replies['Job']> {
    return act(this.#client, tenantCell(this.view.tenant), this.view.id, action);
  }

  /** A renewal that crossed a move would take the move's version for another holder's. */
  #inOrder<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }
}
