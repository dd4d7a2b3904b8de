import type { Logger } from '../../base/logger.ts';
import { Outage } from '../../base/outage.ts';
import { pause, succeedsWithin } from '../../base/waiting.ts';
import type { Cells } from '../../cell-client/cells.ts';
import { tenantCell } from '../../contracts/cell-ids.ts';
import { type DueJob, type JobView, MAX_DUE_JOBS } from '../../contracts/jobs.ts';
import { Claim, type ClaimTerms } from './claim.ts';
import { ClaimedJob } from './claimed-job.ts';
import { act, readJob } from './commands.ts';
import type { JobKind } from './job.ts';
import { Lane, type RunningStep } from './lane.ts';
import { Stepper } from './step.ts';

const SCANS_PER_LEASE = 3;

/** How long steps may take to end after the drain's time is up. */
const CUT_OFF_WAIT_MS = 5_000;

export interface RunnerParts extends Cells {
  logger: Logger;
  leaseMs(): number;
}

/** Finds the jobs that are due, claims them, and runs their steps. It never claims a kind that it was not given. */
export class Runner {
  readonly #parts: RunnerParts;
  readonly #lanes = new Map<string, { lane: Lane; stepper: Stepper }>();
  readonly #steps = new Set<Promise<void>>();
  readonly #stopped = new AbortController();
  readonly #outage: Outage;

  constructor(parts: RunnerParts, kinds: JobKind<unknown>[]) {
    this.#parts = parts;
    this.#outage = new Outage(parts.logger, 'looking for jobs');
    for (const kind of kinds)
      this.#lanes.set(kind.name, { lane: new Lane(kind), stepper: new Stepper(kind, parts.logger, parts.clock) });
    if (kinds.length > 0) void this.#keepScanning();
  }

  /** Takes a job that is known to be due, without waiting for a scan. */
  notice(job: DueJob): void {
    this.#lanes.get(job.kind)?.lane.addDue(job, performance.now());
    this.#startSteps();
  }

  /** Steps a job now, whether or not it is due. Undefined means that this process cannot just now. */
  hurry(job: DueJob): Promise<void> | undefined {
    const { lane, stepper } = this.#lanes.get(job.kind) ?? {};
    if (this.#isStopping || !lane?.canHurry || lane.running.has(job.id)) return undefined;
    return this.#start(lane, stepper as Stepper, job);
  }

  /** Lets running steps end for `waitMs`. Each job is then due at once, for another process. */
  async stop(waitMs: number): Promise<void> {
    this.#stopped.abort();
    const lanes = [...this.#lanes.values()].map(({ lane }) => lane);
    for (const lane of lanes) for (const step of lane.running.values()) step.interrupt();
    const ended = Promise.all(this.#steps);
    if (await succeedsWithin(ended, waitMs)) return;
    for (const { kind } of lanes) kind.cutOff?.();
    await succeedsWithin(ended, CUT_OFF_WAIT_MS);
  }

  get #isStopping(): boolean {
    return this.#stopped.signal.aborted;
  }

  async #keepScanning(): Promise<void> {
    while (!this.#isStopping) {
      await this.#scan();
      await pause(this.#parts.leaseMs() / SCANS_PER_LEASE, this.#stopped.signal);
    }
  }

  /** Asks only the partitions that have ever had a job. */
  async #scan(): Promise<void> {
    const { client, directory } = this.#parts;
    const partitions = directory.list('jobs');
    if (partitions.length === 0) return;
    const kinds = [...this.#lanes.keys()];
    const asked = await Promise.allSettled(
      partitions.map(({ partition }) => client.dueJobs(partition, MAX_DUE_JOBS, kinds)),
    );
    const failure = asked.find((each) => each.status === 'rejected');
    if (failure === undefined) this.#outage.ended();
    else if (!this.#isStopping) this.#outage.failed(failure.reason);
    const due = asked.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    const now = performance.now();
    for (const [name, { lane }] of this.#lanes) {
      const own = due.filter(({ kind }) => kind === name);
      lane.setDue(own, now);
    }
    this.#startSteps();
    for (const { lane } of this.#lanes.values()) lane.endTurns(now);
  }

  #startSteps(): void {
    if (this.#isStopping) return;
    const now = performance.now();
    for (const { lane, stepper } of this.#lanes.values()) {
      for (let job = lane.next(now); job !== undefined; job = lane.next(now)) void this.#start(lane, stepper, job);
    }
  }

  #start(lane: Lane, stepper: Stepper, job: DueJob): Promise<void> {
    let claim: Claim | undefined;
    const running: RunningStep = {
      tenant: job.tenant,
      startedAt: performance.now(),
      isEnding: false,
      interrupt() {
        running.isEnding = true;
        claim?.interrupt();
      },
    };
    const run = async (): Promise<void> => {
      claim = await this.#claim(job);
      if (claim === undefined) return;
      await (running.isEnding ? claim.leave(0) : this.#step(stepper, claim));
    };
    lane.start(job.id, running);
    const step = run().finally(() => {
      lane.running.delete(job.id);
      this.#steps.delete(step);
      this.#startSteps();
    });
    this.#steps.add(step);
    return step;
  }

  /** Undefined if another process was first, the job has closed, or the log is down. */
  async #claim({ tenant, id }: DueJob): Promise<Claim | undefined> {
    const { client, leaseMs } = this.#parts;
    const terms: ClaimTerms = { holder: client.newId(), leaseMs: leaseMs() };
    const reply = await act(client, tenantCell(tenant), id, { kind: 'claim', ...terms }).catch(() => undefined);
    return reply?.outcome === 'job' ? new Claim(client, reply.job, terms) : undefined;
  }

  /** The claim is given up between steps, since each renewal is a record that is kept for ever. */
  async #step(stepper: Stepper, claim: Claim): Promise<void> {
    const job = new ClaimedJob(this.#parts, claim);
    const againInMs = await stepper.step(job);
    if (job.isClosed) return;
    await claim.leave(againInMs);
    // A longer pause need not end on time, and is left to the regular scans.
    if (againInMs < this.#parts.leaseMs()) setTimeout(() => void this.#resume(claim.view), againInMs).unref();
  }

  /** A newer version means that another process has had the job since, and has set its own pause. */
  async #resume({ tenant, id, version }: JobView): Promise<void> {
    if (this.#isStopping) return;
    const job = await readJob(this.#parts.client, tenant, id).catch(() => undefined);
    if (job?.version === version) this.notice(job);
  }
}
