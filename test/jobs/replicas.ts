/** One real log with its decider, and any number of processes' job services on it. */
import { pino } from 'pino';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type Cells, connectCells } from '../../packages/cell-client/cells.ts';
import { publishConfig } from '../../packages/cell-client/publish-config.ts';
import { configSchema } from '../../packages/config/schema/config.ts';
import { tenantCell } from '../../packages/contracts/cell-ids.ts';
import type { Command } from '../../packages/contracts/commands.ts';
import { openEmbeddedLog } from '../../packages/log/embedded/index.ts';
import { type Log, LogUnavailableError } from '../../packages/log/log.ts';
import { intakeCaller } from '../../packages/pipeline/callers/caller.ts';
import type { Job, JobKind } from '../../packages/pipeline/jobs/job.ts';
import { JobService } from '../../packages/pipeline/jobs/jobs.ts';
import { liveConfig } from '../../packages/pipeline/resolve/live-config.ts';
import { type Decider, startDecider } from '../../services/decider/index.ts';
import { testClock } from '../support/clock.ts';
import { tempFolder } from '../support/processes.ts';
import { until } from '../support/waiting.ts';

const WAIT_MS = 30_000;
const silent = pino({ level: 'silent' });

export interface Replica {
  jobs: JobService;
  cells: Cells;
  /** The commands that have reached the log. */
  sent: Command[];
  output: string[];
  /** While this gives true for a command, the log does not take it. */
  isCutOff(command: Command): boolean;
  open<Data>(tenant: string, kind: string, data?: Data): Promise<Job<Data>>;
}

export class Replicas {
  /** It is stopped, so a claim runs out only when a test says so. */
  readonly clock = testClock('2026-03-01T12:00:00Z');
  readonly #config;
  #log!: Log;
  #cells!: Cells;
  #decider!: Decider;
  #opened = 0;

  /** Each tenant has a key `app`, and a dollar. */
  constructor(tenants: string[], settings: object) {
    const settingsOf = (name: string): object => ({
      keys: { app: { secret: `sk-test-${name}-0123456789abcdef` } },
      limits: [{ window: 'total', usd: 1 }],
      onLogDown: 'allow',
    });
    const named = Object.fromEntries(tenants.map((name) => [name, settingsOf(name)]));
    this.#config = configSchema.parse({ tenants: named, holdLease: '1s', ...settings });
    beforeAll(async () => {
      const { now } = this.clock;
      this.#log = await openEmbeddedLog({ dataDir: tempFolder(), partitions: 2, logger: silent, clock: now });
      this.#cells = await connectCells(this.#log, silent, WAIT_MS, now);
      this.#decider = await startDecider({ log: this.#log, logger: silent, now, switchRules: 'always' });
      await until('the rules', () => this.#cells.directory.list('rules').length === 2);
      await publishConfig(this.#cells, this.#config, true);
    });
    afterAll(async () => {
      await this.#decider.stop();
      await Promise.all([this.#cells.client.close(), this.#cells.directory.close()]);
      await this.#log.close();
    });
  }

  /** It ends with the test. */
  async start(kinds: JobKind<never>[] = [], waitMs = WAIT_MS): Promise<Replica> {
    const append: Log['append'] = (topic, partition, records, ...rest) => {
      const command = JSON.parse(records[0]?.value ?? '');
      if (replica.isCutOff(command)) return Promise.reject(new LogUnavailableError('cut off'));
      replica.sent.push(command);
      return this.#log.append(topic, partition, records, ...rest);
    };
    const log = new Proxy(this.#log, {
      get(target, name) {
        const value = name === 'append' ? append : Reflect.get(target, name);
        return typeof value === 'function' ? value.bind(target) : value;
      },
    });
    const output: string[] = [];
    const logger = pino({}, { write: (line) => void output.push(line) });
    const cells = await connectCells(log, logger, waitMs, this.clock.now);
    const jobs = new JobService(cells, liveConfig(this.#config, this.clock.now), logger);
    const open: Replica['open'] = (tenant, kind, data) =>
      jobs.open(intakeCaller(cells, tenant, 'app'), kind, `job-${this.#opened++}`, data ?? ({} as never));
    const replica: Replica = { jobs, cells, sent: [], output, isCutOff: () => false, open };
    jobs.start(kinds);
    onTestFinished(async () => {
      await Promise.all([cells.client.close(), cells.directory.close()]);
      await jobs.stop();
    });
    return replica;
  }

  /** A tenant's budget, or without one the organisation's. */
  async budget(tenant?: string): Promise<{ spent: number; held: number }> {
    const cell = tenant === undefined ? 'organisation' : tenantCell(tenant);
    const reply = await this.#cells.client.read<'budgets'>(cell, { kind: 'budgets', top: 1 });
    const { spent = 0, held = 0 } = (reply.outcome === 'figures' && reply.figures[0]) || {};
    return { spent, held };
  }
}
