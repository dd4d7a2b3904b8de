import { gatewayError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { sleep, succeedsWithin, within } from '../../base/waiting.ts';
import type { Cells } from '../../cell-client/cells.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import { jobIdSchema } from '../../contracts/jobs.ts';
import type { Refusal } from '../../contracts/replies.ts';
import type { Caller } from '../callers/caller.ts';
import { errorOfRefusal } from '../refusals.ts';
import type { LiveConfig } from '../resolve/live-config.ts';
import { Claim, type ClaimTerms } from './claim.ts';
import { ClaimedJob } from './claimed-job.ts';
import { act, readJob } from './commands.ts';
import type { Job, JobKind, Jobs, JobView } from './job.ts';
import { Runner, type RunnerParts } from './runner.ts';

/** A claim lasts as long as a hold's lease, within these bounds. The upper one is how long a crash delays a job. */
const MIN_LEASE_MS = 1_000;
const MAX_LEASE_MS = 10_000;

const FIRST_LOOK_MS = 25;
const MAX_LOOK_MS = 500;

/** How long a stopping process tries to give up its claims, which run out anyway. */
const LEAVE_WAIT_MS = 1_000;

function whyNotOpened(refusal: Refusal): Error {
  if (refusal.code === 'conflict') return gatewayError('conflict', 'This work has already been started.');
  if (refusal.code !== 'overloaded') return errorOfRefusal(refusal);
  const message =
    'This tenant has too many batches and background responses running. Wait for one to end, or cancel one.';
  return gatewayError('overloaded', message, { retryAfterSeconds: 60 });
}

/** Opens jobs and, once it is started, carries on those of any process. */
export class JobService implements Jobs {
  readonly #parts: RunnerParts;
  readonly #current: LiveConfig;
  /** The claims of the requests that opened jobs, until they have been given up. */
  readonly #opened = new Set<Claim>();
  #runner: Runner | undefined;
  #drained: Promise<void> | undefined;

  constructor(cells: Cells, current: LiveConfig, logger: Logger) {
    const leaseMs = (): number => Math.min(Math.max(current.config.holdLease, MIN_LEASE_MS), MAX_LEASE_MS);
    this.#parts = { ...cells, logger, leaseMs };
    this.#current = current;
  }

  start(kinds: JobKind<unknown>[]): void {
    if (this.#drained === undefined) this.#runner = new Runner(this.#parts, kinds);
  }

  /** Takes no more jobs, and lets running steps end. Requests can still open jobs, for other processes to carry on. */
  drain(): Promise<void> {
    this.#drained ??= this.#runner?.stop(this.#current.config.drainWait) ?? Promise.resolve();
    return this.#drained;
  }

  /** Call it after the last request, while the log is open. */
  async stop(): Promise<void> {
    await this.drain();
    await succeedsWithin(Promise.all([...this.#opened].map((claim) => claim.leave(0))), LEAVE_WAIT_MS);
  }

  checkRules({ tenant }: Caller): void {
    if ([tenantCell(tenant), ORGANISATION_CELL].every((cell) => this.#parts.client.rulesOf(cell).keepsJobs)) return;
    const message = 'Work that outlives its request needs `tollgate upgrade`, which an operator has yet to run.';
    throw gatewayError('conflict', message, { shouldRetry: false });
  }

  async open<Data>(caller: Caller, kind: string, id: string, data: Data): Promise<Job<Data>> {
    this.checkRules(caller);
    const { client, leaseMs } = this.#parts;
    const cell = tenantCell(caller.tenant);
    const terms: ClaimTerms = { holder: client.newId(), leaseMs: leaseMs() };
    const opening = { jobKind: kind, data: JSON.stringify(data), caller: { key: caller.key, proof: caller.proof } };
    const reply = await act(client, cell, id, { kind: 'open', ...opening, ...terms });
    if (reply.outcome !== 'job') throw whyNotOpened(reply.outcome === 'refused' ? reply.refusal : { code: 'stale' });
    const claim = new Claim(client, reply.job, terms);
    const job: ClaimedJob<Data> = new ClaimedJob(this.#parts, claim, {
      caller,
      onHandOver: () => void this.#handOver(job, claim),
    });
    this.#opened.add(claim);
    return job;
  }

  async find<Data>(tenant: string, id: string): Promise<JobView<Data> | undefined> {
    const view = this.#mayExist(tenant, id) ? await readJob(this.#parts.client, tenant, id) : undefined;
    return view && { ...view, data: JSON.parse(view.data) };
  }

  async hurry(tenant: string, id: string, waitMs: number): Promise<boolean> {
    if (!this.#mayExist(tenant, id)) return true;
    const closed = this.#stepAndWatch(tenant, id, performance.now() + waitMs).catch(() => false);
    return (await within(closed, waitMs)) ?? false;
  }

  /** Under rules 1 the question would get no answer, and the tenant's partition would be taken to be down. */
  #mayExist(tenant: string, id: string): boolean {
    return jobIdSchema.safeParse(id).success && this.#parts.client.rulesOf(tenantCell(tenant)).keepsJobs;
  }

  async #handOver(job: ClaimedJob<unknown>, claim: Claim): Promise<void> {
    if (!job.isClosed) {
      await claim.leave(0);
      this.#runner?.notice(claim.view);
    }
    this.#opened.delete(claim);
  }

  /** A step that is already running may have begun too early to see what the caller has seen, so one more follows it. */
  async #stepAndWatch(tenant: string, id: string, until: number): Promise<boolean> {
    const { client, clock } = this.#parts;
    let step: Promise<void> | undefined;
    for (let lookMs = FIRST_LOOK_MS; ; lookMs = Math.min(2 * lookMs, MAX_LOOK_MS)) {
      const view = await readJob(client, tenant, id);
      if (view === undefined) return true;
      const isFree = view.holder === undefined || view.dueAt <= clock();
      const started = step === undefined && isFree ? this.#runner?.hurry(view) : undefined;
      step ??= started;
      if (performance.now() >= until) return false;
      await (started ?? sleep(lookMs));
    }
  }
}
