import type { Sql } from '../../packages/database/sql.ts';

const TOPICS = 50;
const SUBJECTS_PER_TOPIC = 40;

/** Mulberry32. */
function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

function unit(vector: number[]): number[] {
  const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
  return vector.map((value) => Math.round((value / length) * 1e5) / 1e5);
}

/** Stand-ins for embeddings: a cosine of about 0.25 within a topic, 0.55 within a subject, and 0 otherwise. */
export class SyntheticVectors {
  readonly #dimensions: number;
  readonly #subjects: number[][];

  constructor(dimensions: number) {
    this.#dimensions = dimensions;
    const topics = Array.from({ length: TOPICS }, (_, topic) => this.#noise(-1 - topic));
    this.#subjects = Array.from({ length: TOPICS * SUBJECTS_PER_TOPIC }, (_, subject) =>
      this.near(topics[subject % TOPICS], Math.sqrt(0.25 / 0.55), -1_000 - subject),
    );
  }

  /** Always the same for one index. */
  at(index: number): number[] {
    return this.near(this.#subjects[index % this.#subjects.length], Math.sqrt(0.55), index);
  }

  /** A vector at about that cosine. */
  near(vector: number[], similarity: number, seed: number): number[] {
    const noise = this.#noise(seed);
    const share = Math.sqrt(1 - similarity ** 2);
    return unit(vector.map((value, index) => value * similarity + noise[index] * share));
  }

  #noise(seed: number): number[] {
    const random = seeded(Math.imul(seed, 0x9e3779b1));
    const noise: number[] = [];
    while (noise.length < this.#dimensions) noise.push(random() - 0.5);
    return unit(noise);
  }
}

export interface Planted {
  id: string;
  scope: string;
  isIndexed: boolean;
  vector: number[];
}

/** Writes many entries at once, as the cache would have one by one. */
export async function plant(sql: Sql, rows: Planted[]): Promise<void> {
  const lines = rows.map(({ id, scope, isIndexed, vector }) =>
    [id, scope, isIndexed ? vector.length : 0, JSON.stringify(vector)].join(' '),
  );
  await sql.query(
    `WITH given AS MATERIALIZED (SELECT string_to_array(line, ' ') AS field FROM string_to_table($1, ';') AS line),
      entries AS (INSERT INTO cache_entries (id, tenant, model, dialect) SELECT field[1], 't', 'm', 'chat' FROM given)
    INSERT INTO cache_vectors (entry, scope, space, indexed_dimensions, question, embedding)
    SELECT field[1], field[2], 's', field[3]::integer, 'question', field[4]::vector FROM given`,
    [lines.join(';')],
  );
}
