import type { CallLabels } from '../../contracts/calls.ts';
import type { HoldRequest } from '../meter/hold.ts';
import { type Coverage, covers, isNarrower, takesFrom } from './coverage.ts';
import { LimitLine } from './limit-line.ts';

/** This process's lines. One exists only while a call waits in it. */
export class Lines {
  /** The organisation's lines are under `undefined`. */
  readonly #byTenant = new Map<string | undefined, Map<string, LimitLine>>();

  get isEmpty(): boolean {
    return this.#byTenant.size === 0;
  }

  /** Finds or makes the line, which the caller must join at once. */
  lineFor(coverage: Coverage): LimitLine {
    const { tenant, name } = coverage;
    const lines = this.#byTenant.get(tenant) ?? new Map<string, LimitLine>();
    const forget = (): void => {
      lines.delete(name);
      if (lines.size === 0) this.#byTenant.delete(tenant);
    };
    const line = lines.get(name) ?? new LimitLine(coverage, forget);
    this.#byTenant.set(tenant, lines.set(name, line));
    return line;
  }

  /** The narrowest limit that others wait for and that this attempt would take from, beyond the one that it has passed. */
  nextAhead({ labels, demand }: HoldRequest, passed?: Coverage): Coverage | undefined {
    let next: Coverage | undefined;
    for (const { coverage } of this.#covering(labels)) {
      if (!takesFrom(coverage, demand) || (passed !== undefined && !isNarrower(passed, coverage))) continue;
      if (next === undefined || isNarrower(coverage, next)) next = coverage;
    }
    return next;
  }

  /** An attempt with these labels has given up its hold. */
  wake(labels: CallLabels): void {
    for (const line of this.#covering(labels)) line.wake();
  }

  #covering(labels: CallLabels): LimitLine[] {
    return [labels.tenant, undefined]
      .flatMap((tenant) => [...(this.#byTenant.get(tenant)?.values() ?? [])])
      .filter(({ coverage }) => covers(coverage, labels));
  }
}
