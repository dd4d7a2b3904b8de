const REPORT_EVERY_MS = 2_000;

/** Counts records on standard error, once the work has taken long enough to wonder about. */
export class Progress {
  count = 0;
  readonly #verb: string;
  #reportAt = performance.now() + REPORT_EVERY_MS;

  constructor(verb: string) {
    this.#verb = verb;
  }

  add(records: number, total: number | undefined): void {
    this.count += records;
    if (performance.now() < this.#reportAt) return;
    this.#reportAt = performance.now() + REPORT_EVERY_MS;
    const of = total === undefined ? '' : ` of ${total.toLocaleString('en-US')}`;
    process.stderr.write(`${this.#verb} ${this.count.toLocaleString('en-US')}${of} records\n`);
  }
}
