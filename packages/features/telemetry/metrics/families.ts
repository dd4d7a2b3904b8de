export type Labels = Record<string, string | number>;

export interface Sample {
  labels: Labels;
  value: number;
  /** Where it differs from the family's, as a histogram's buckets do. */
  metricName?: string;
}

/** A metric with all its samples, in the shape that prom-client renders. */
export interface Family {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram';
  values: Sample[];
}

export function counter(name: string, help: string, values: Sample[]): Family {
  return { name: `tollgate_${name}_total`, help, type: 'counter', values };
}

/** A bare number is one sample without labels. */
export function gauge(name: string, help: string, given: Sample[] | number | undefined): Family {
  const values = typeof given === 'number' ? [{ labels: {}, value: given }] : (given ?? []);
  return { name: `tollgate_${name}`, help, type: 'gauge', values };
}

export function histogram(shortName: string, help: string, rows: [Labels, Durations][]): Family {
  const name = `tollgate_${shortName}_seconds`;
  return { name, help, type: 'histogram', values: rows.flatMap(([labels, each]) => each.samples(name, labels)) };
}

/** A histogram that takes milliseconds and reports seconds. */
export class Durations {
  readonly #boundsMs: readonly number[];
  readonly #counts: Float64Array;
  #sumMs = 0;

  constructor(boundsMs: readonly number[]) {
    this.#boundsMs = boundsMs;
    this.#counts = new Float64Array(boundsMs.length + 1);
  }

  observe(ms: number): void {
    let bucket = 0;
    while (ms > (this.#boundsMs[bucket] ?? Infinity)) bucket++;
    this.#counts[bucket] = (this.#counts[bucket] ?? 0) + 1;
    this.#sumMs += ms;
  }

  samples(name: string, labels: Labels): Sample[] {
    let total = 0;
    const buckets = Array.from(this.#counts, (count, bucket) => {
      const boundMs = this.#boundsMs[bucket];
      total += count;
      const le = boundMs === undefined ? '+Inf' : boundMs / 1_000;
      return { metricName: `${name}_bucket`, labels: { ...labels, le }, value: total };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.#sumMs / 1_000 },
      { metricName: `${name}_count`, labels, value: total },
    ];
  }
}

interface Branch<Row> {
  children: Map<string, Branch<Row>>;
  row?: Row;
}

/** Rows by their labels' values. A look-up builds no key, so it costs one map access for each label. */
export class Table<Row> {
  readonly rows: [Labels, Row][] = [];
  readonly #names: string[];
  readonly #newRow: () => Row;
  readonly #root: Branch<Row> = { children: new Map() };

  constructor(names: string[], newRow: () => Row) {
    this.#names = names;
    this.#newRow = newRow;
  }

  at(...values: string[]): Row {
    let branch = this.#root;
    for (const value of values) {
      let child = branch.children.get(value);
      if (child === undefined) {
        child = { children: new Map() };
        branch.children.set(value, child);
      }
      branch = child;
    }
    branch.row ??= this.#add(values);
    return branch.row;
  }

  /** One sample of each row. */
  samples(read: (row: Row) => number): Sample[] {
    return this.rows.map(([labels, row]) => ({ labels, value: read(row) }));
  }

  /** Several samples of each row, told apart by one more label. */
  samplesBy(label: string, read: (row: Row) => Record<string, number>): Sample[] {
    return this.rows.flatMap(([labels, row]) =>
      Object.entries(read(row)).map(([kind, value]) => ({ labels: { ...labels, [label]: kind }, value })),
    );
  }

  #add(values: string[]): Row {
    const row = this.#newRow();
    this.rows.push([Object.fromEntries(this.#names.map((name, index) => [name, values[index] ?? ''])), row]);
    return row;
  }
}
