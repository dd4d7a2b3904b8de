import type { Selection, Subscription } from '@xstate/store';
import { selectSettingsVersion } from '../../packages/cell-client/directory-store.ts';
import type { IntakeConfig } from '../../packages/config/schema/intakes.ts';
import { tenantCell } from '../../packages/contracts/cell-ids.ts';
import { INTAKE_PROOF } from '../../packages/contracts/commands.ts';
import type { LimitRow } from '../../packages/contracts/limits.ts';
import { isNarrowLimit, type RetryableRefusal } from '../../packages/pipeline/backlog/retryable-refusals.ts';
import type { Scheduler } from '../../packages/pipeline/backlog/scheduler.ts';
import type { Services } from '../../packages/pipeline/call.ts';

const READ_INTERVAL_MS = 2_000;

function leftOf({ limit, spent }: LimitRow): number {
  return limit - spent;
}

/** Wakes an intake that waits for a budget, when its settings change or its figures improve. It leaves no record. */
export class BudgetWatch {
  readonly #services: Services;
  readonly #config: IntakeConfig;
  readonly #scheduler: Scheduler;
  readonly #settingsVersion: Selection<string>;
  readonly #subscription: Subscription;
  readonly #timer = setInterval(() => void this.#readFigures(), READ_INTERVAL_MS);
  #isReading = false;

  constructor(services: Services, config: IntakeConfig, scheduler: Scheduler) {
    this.#services = services;
    this.#config = config;
    this.#scheduler = scheduler;
    this.#settingsVersion = services.directory.select((state) =>
      selectSettingsVersion(state, config.tenant, config.key),
    );
    this.#subscription = this.#settingsVersion.subscribe(() => scheduler.wake(({ kind }) => kind !== 'outage'));
  }

  /** This text changes with the settings of the intake's key, its tenant and the organisation. */
  get settingsVersion(): string {
    return this.#settingsVersion.get();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#subscription.unsubscribe();
  }

  /** A credit, or a late correction, frees money and changes no setting. */
  async #readFigures(): Promise<void> {
    const isShared = ({ kind, limit }: RetryableRefusal): boolean => kind === 'budget' && !isNarrowLimit(limit);
    if (this.#isReading || !this.#scheduler.refusals.some(isShared)) return;
    const { tenant, key } = this.#config;
    const query = { kind: 'limits', labels: { requestId: 'intake', tenant, key }, proof: INTAKE_PROOF } as const;
    const waiting = new Set(this.#scheduler.refusals.filter(isShared));
    this.#isReading = true;
    const reply = await this.#services.client.read<'limits'>(tenantCell(tenant), query).catch(() => undefined);
    this.#isReading = false;
    if (reply?.outcome !== 'figures') return;
    const hasGrown = (before: LimitRow | undefined): boolean =>
      reply.figures.some((row) => row.id === before?.id && row.scope === before.scope && leftOf(row) > leftOf(before));
    this.#scheduler.wake((refusal) => waiting.has(refusal) && hasGrown(refusal.limit));
  }
}
