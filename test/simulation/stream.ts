import type { Attempt } from './attempt.ts';
import type { Random } from './random.ts';
import type { Process, World } from './world.ts';

/** One stream at the simulated provider, which produces at its pace until it is done or its connection closes. */
export class ProviderStream {
  /** Why its gateway closed the connection, if it did: `left`, `spent` or `unleased`. */
  cause: string | undefined;
  /** How many times it showed output after a silence. The token that it shows then is counted twice. */
  silences = 0;
  readonly tokensPerSecond: number;
  readonly #world: World;
  readonly #process: Process;
  readonly #totalTokens: number;
  readonly #startedAt: number;
  #closedAt = Infinity;
  #wasFrozen = false;

  constructor(world: World, process: Process, tokensPerSecond: number, totalTokens: number) {
    this.#world = world;
    this.#process = process;
    this.tokensPerSecond = tokensPerSecond;
    this.#totalTokens = totalTokens;
    this.#startedAt = world.time;
  }

  /** A gateway's death closes its connections, and a freeze does not. */
  get producedTokens(): number {
    const endedAt = Math.min(this.#world.time, this.#closedAt, this.#process.diedAt);
    return Math.min(this.#totalTokens, Math.floor(((endedAt - this.#startedAt) * this.tokensPerSecond) / 1_000));
  }

  get wasFrozen(): boolean {
    return this.#closedAt === Infinity ? this.#process.frozenUntil > this.#startedAt : this.#wasFrozen;
  }

  /** Runs in the gateway. Resolves once the stream has ended; without usage, the estimate is then being settled. */
  run(attempt: Attempt, random: Random): Promise<{ estimated?: Promise<boolean> }> {
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      let shownTokens = 0;
      const close = (cause?: string): void => {
        clearTimeout(timer);
        this.#wasFrozen = this.wasFrozen;
        this.#closedAt = this.#world.time;
        this.cause = cause;
        resolve({ estimated: cause === undefined ? undefined : reader.settleEstimate() });
      };
      // The guard may stop a stream as it opens, before there is a reader to settle.
      const reader = attempt.openStream((cause) => queueMicrotask(() => close(cause)));
      const step = (isHidden: boolean): void => {
        const before = this.producedTokens;
        const leftMs = ((this.#totalTokens - before) * 1_000) / this.tokensPerSecond;
        const stepMs = isHidden ? random.between(1_001, 3_000) : random.between(200, 900);
        timer = setTimeout(
          () => {
            if (this.producedTokens === this.#totalTokens) return close();
            if (random.chance(0.03)) return close('left');
            this.silences += Number(isHidden);
            shownTokens += isHidden ? 1 : this.producedTokens - before;
            step(random.chance(0.15));
            reader.see(shownTokens);
          },
          Math.min(stepMs, leftMs),
        );
      };
      step(true);
    });
  }
}
