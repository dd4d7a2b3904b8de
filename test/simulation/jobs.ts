// Long-lived work: vendors' batches, batches that run line by line, and background calls. The real job service runs them.
import { sleep } from '../../packages/base/waiting.ts';
import { partitionOf } from '../../packages/contracts/cell-ids.ts';
import type { Job, JobKind } from '../../packages/pipeline/jobs/job.ts';
import { PARTITIONS } from './broker.ts';
import type { Cluster, Gateway } from './cluster.ts';
import { PROOF } from './samples.ts';
import { RATES, TENANTS, USERS, type Workload } from './workload.ts';

const HOLD_RATES = { inputRate: RATES.input, outputRate: RATES.output };

/** A vendor's list does not always show which batch a dead process made. */
const LOST_SHARE = 0.3;

export interface Line {
  line: number;
  /** The number of its hold. */
  hold: number;
  user: string;
  held: { inputTokens: number; outputTokens: number };
  /** What the vendor did with it. A line that it never ran has no result. */
  result?: { usage?: { inputTokens: number; outputTokens: number }; costMicros?: number };
}

/** What really happened to one job, as its vendor saw it. */
export interface WitnessedJob {
  id: string;
  kind: 'vendor' | 'local' | 'background';
  tenant: string;
  lines: Line[];
  isPooled: boolean;
  /** The end of the tenant's `commands` at each submission. */
  submittedAt: number[];
  endsAt?: number;
  /** A process found it in `submitting`, and could not tell whether the vendor had it. */
  isLost?: boolean;
  /** For a local batch, each line that was started. */
  started: number[];
  isOpening: () => boolean;
}

function sumOf(lines: Line[], part: keyof Line['held']): number {
  return lines.reduce((sum, { held }) => sum + held[part], 0);
}

export class JobWorkload {
  readonly jobs = new Map<string, WitnessedJob>();
  readonly #cluster: Cluster;
  readonly #workload: Workload;

  constructor(cluster: Cluster, workload: Workload) {
    this.#cluster = cluster;
    this.#workload = workload;
  }

  kindsAt(gateway: Gateway): JobKind<unknown>[] {
    return [
      { name: 'vendor', step: (job) => this.#followVendor(job) },
      { name: 'background', step: (job) => this.#followVendor(job) },
      { name: 'local', step: (job) => this.#runNextLine(gateway, job) },
    ];
  }

  /** A caller starts a job. One that is refused, or meets a log that is down, gives up. */
  async start(gateway: Gateway): Promise<void> {
    let isOpening = true;
    const seen = this.#invent(gateway, () => isOpening && !gateway.process.isDead);
    const caller = { tenant: seen.tenant, key: this.#cluster.random.pick(['app', 'app', 'spare']), proof: PROOF };
    let job: Job<number> | undefined;
    try {
      job = await gateway.jobs.open(caller, seen.kind, seen.id, 0);
      const isHeld = await (seen.kind === 'background' ? this.#adopt(gateway, job, caller) : this.#hold(job, caller));
      if (isHeld) await (seen.kind === 'local' ? job.move('running') : this.#submit(gateway, job));
    } catch (error) {
      if (error.code === undefined) throw error;
    } finally {
      isOpening = false;
      job?.handOver();
    }
  }

  #invent({ directory }: Gateway, isOpening: () => boolean): WitnessedJob {
    const { random } = this.#cluster;
    const kind = random.pick(['vendor', 'vendor', 'vendor', 'local', 'background'] as const);
    const users = kind === 'vendor' && random.chance(0.5) ? USERS.slice(1) : [random.pick(USERS)];
    const count = { vendor: random.between(2, 12), local: random.between(2, 4), background: 1 }[kind];
    const lines = Array.from({ length: count }, (_, index) => {
      const hold = index % users.length;
      const held = { inputTokens: random.between(10, 200), outputTokens: random.pick([50, 150]) };
      // The numbers spread over several words of the cell's bitmap.
      return { line: index * 13, hold, user: users[hold], held };
    });
    const isPooled = directory.organisation()?.settings.limits.length > 0;
    const id = `job${this.jobs.size}`;
    const seen = { id, kind, tenant: random.pick(TENANTS), lines, isPooled, submittedAt: [], started: [], isOpening };
    this.jobs.set(id, seen);
    return seen;
  }

  async #hold(job: Job<number>, { tenant, key }): Promise<boolean> {
    const all = this.jobs.get(job.id).lines;
    for (const number of new Set(all.map(({ hold }) => hold))) {
      const lines = all.filter(({ hold }) => hold === number);
      const outputTokens = sumOf(lines, 'outputTokens');
      const sizes = { inputTokens: sumOf(lines, 'inputTokens'), outputTokens, minOutputTokens: outputTokens };
      const labels = { requestId: job.id, tenant, key, user: lines[0].user, model: 'smart' };
      await job.hold({ labels, demand: { ...sizes, choices: 1, ...HOLD_RATES }, calls: lines.length });
    }
    return true;
  }

  async #adopt(gateway: Gateway, job: Job<number>, { tenant, key }): Promise<boolean> {
    const [{ user, held }] = this.jobs.get(job.id).lines;
    const attempt = await gateway.build.reserve(gateway, {
      labels: { requestId: job.id, tenant, key, user, model: 'smart' },
      proof: PROOF,
      onLogDown: 'refuse',
      leaseMs: this.#cluster.leaseMs,
      inputTokens: held.inputTokens,
      outputLimit: held.outputTokens,
      maxOutputTokens: held.outputTokens,
      holdRates: HOLD_RATES,
    });
    await (attempt &&
      job.adopt(attempt.hold).catch(async (error) => {
        await attempt.release();
        throw error;
      }));
    return attempt !== undefined;
  }

  async #submit({ process }: Gateway, job: Job<number>): Promise<void> {
    const { random } = this.#cluster;
    if (!(await job.move('submitting'))) return;
    await sleep(random.between(1, 600));
    if (random.chance(0.1)) return job.close('release', { status: 'failed' });
    if (!process.isDead) this.#runAtVendor(this.jobs.get(job.id));
    await sleep(random.between(1, 600));
    await job.move('running');
  }

  #runAtVendor(seen: WitnessedJob): void {
    const { random, world, broker } = this.#cluster;
    seen.submittedAt.push(
      broker.partition('commands', partitionOf(`tenant:${seen.tenant}`, PARTITIONS)).records.length,
    );
    seen.endsAt = world.time + random.between(200, random.chance(0.7) ? 5_000 : 25_000);
    const isExpired = seen.kind === 'vendor' && random.chance(0.3);
    for (const line of seen.lines) {
      if (isExpired && random.chance(0.5)) continue;
      const used = (most: number): number => (random.chance(0.6) ? most : random.between(1, most));
      const usage = { inputTokens: used(line.held.inputTokens), outputTokens: used(line.held.outputTokens) };
      const costMicros = usage.inputTokens * RATES.input + usage.outputTokens * RATES.output;
      line.result = random.chance(0.9) ? { usage, costMicros } : {};
    }
  }

  async #followVendor(job: Job<unknown>): ReturnType<JobKind<unknown>['step']> {
    const { random, world } = this.#cluster;
    const seen = this.jobs.get(job.id);
    if (job.state === 'submitting' && (seen.endsAt === undefined || random.chance(LOST_SHARE))) {
      seen.isLost = true;
      await job.close('unconfirmed');
      return undefined;
    }
    if (job.state === 'submitting' && !(await job.move('running'))) return undefined;
    if (world.time < seen.endsAt) return { againInMs: random.between(1_000, 6_000) };
    if (job.state === 'running' && !(await job.move('settling'))) return undefined;
    await this.#settle(job, seen);
    await job.close('release', seen.lines.every(({ result }) => result) ? undefined : { status: 'aborted' });
    return undefined;
  }

  /** Each reading of the results comes in another order, in chunks that overlap. */
  async #settle(job: Job<unknown>, { lines }: WitnessedJob): Promise<void> {
    const { random } = this.#cluster;
    const ranked = lines.filter(({ result }) => result).map((line) => ({ line, rank: random.next() }));
    const left = ranked.sort((one, other) => one.rank - other.rank).map(({ line }) => line);
    const sent: Line[] = [];
    while (left.length > 0) {
      sent.push(...left.splice(0, random.between(1, 6)));
      const chunk = [...sent.slice(-random.between(6, 9)), random.pick(sent)];
      for (const number of new Set(chunk.map(({ hold }) => hold))) {
        const settled = chunk
          .filter(({ hold }) => hold === number)
          .map(({ line, held, result: { usage } }) => ({
            line,
            held: line % 3 === 0 ? undefined : held,
            ending: { status: usage ? 'ok' : 'failed' },
            meter: usage && { usage, rates: RATES, estimated: false },
          }));
        await job.settleLines(number, settled);
      }
      await sleep(random.between(1, 500));
    }
  }

  /** The job's data counts the lines that were started, so that none runs twice. */
  async #runNextLine(gateway: Gateway, job: Job<unknown>): ReturnType<JobKind<unknown>['step']> {
    const seen = this.jobs.get(job.id);
    for (let next = job.data as number; next < seen.lines.length; next++) {
      if (job.signal.aborted || !(await job.move('running', next + 1))) return { againInMs: 0 };
      const { user, held } = seen.lines[next];
      seen.started.push(next);
      const line = { user, inputTokens: held.inputTokens, outputLimit: held.outputTokens, draw: `${job.id}.0` };
      const { contactedAt, costMicros } = await this.#workload.call(gateway, seen.tenant, 'app', line);
      if (contactedAt !== undefined && costMicros === undefined)
        await this.#workload.call(gateway, seen.tenant, 'app', line);
    }
    await job.close('release');
    return undefined;
  }
}
