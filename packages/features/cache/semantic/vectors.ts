import type { Migration, Queryable, Sql } from '../../../database/sql.ts';
import type { Ledger } from '../../../ledger/index.ts';
import { bufferOf, ENTRY_TABLES, SEMANTIC_TABLES } from '../tables.ts';

/**
 * A scope's first vectors stay out of the index and are compared one by one. A graph that all scopes share is at its
 * worst for a small scope, and most scopes are small.
 */
export const MAX_SCANNED_VECTORS = 200;

/** The nearest few are fetched, since the guards may refuse the very nearest. */
const MAX_NEIGHBOURS = 8;

/** Above this, pgvector indexes only half-precision vectors. */
const MAX_FULL_PRECISION_DIMENSIONS = 2_000;

/** Sorting is ruled out because PGlite gathers no statistics, and would misjudge the index. */
const SEARCH_SETTINGS = `SELECT set_config('hnsw.ef_search', '100', true), set_config('enable_sort', 'off', true),
  set_config('hnsw.iterative_scan', 'strict_order', true), set_config('hnsw.max_scan_tuples', '20000', true)`;

export interface Point {
  /** Only vectors of one scope are compared. */
  scope: string;
  /** Names the embedder as it was when it made the vector. */
  space: string;
  /** The vector has length 1, so that an inner product is a cosine. */
  vector: number[];
  question: string;
}

export interface Neighbour {
  entry: string;
  question: string;
  similarity: number;
}

type NeighbourRow = Omit<Neighbour, 'question'> & { question: Uint8Array };

function typeOf(dimensions: number): 'vector' | 'halfvec' {
  return dimensions > MAX_FULL_PRECISION_DIMENSIONS ? 'halfvec' : 'vector';
}

export function indexFor(dimensions: number): Migration {
  const type = typeOf(dimensions);
  return {
    name: `cache-index-${dimensions}`,
    sql: `CREATE INDEX cache_vectors_${dimensions} ON cache_vectors
      USING hnsw ((embedding::${type}(${dimensions})) ${type}_ip_ops) WHERE indexed_dimensions = ${dimensions}`,
  };
}

/** The stored vectors of one length. */
export class Vectors {
  readonly #sql: Sql;
  readonly #dimensions: number;

  constructor(ledger: Ledger, dimensions: number) {
    this.#sql = ledger.withMigrations([ENTRY_TABLES, SEMANTIC_TABLES, indexFor(dimensions)]);
    this.#dimensions = dimensions;
  }

  /** Finds the vectors of the point's scope that are at least this similar, nearest first. */
  async near({ scope, vector }: Pick<Point, 'scope' | 'vector'>, threshold: number): Promise<Neighbour[]> {
    const values = [scope, JSON.stringify(vector), threshold];
    const rows = await this.#sql.transaction(async (transaction) => [
      ...(await this.#scan(transaction, values)),
      ...(await this.#search(transaction, values)),
    ]);
    return rows
      .sort((one, other) => other.similarity - one.similarity)
      .slice(0, MAX_NEIGHBOURS)
      .map((row) => ({ ...row, question: bufferOf(row.question).toString() }));
  }

  /** Replaces the entry's vector, and with it the samples of its earlier answer. */
  add(entry: string, { scope, space, vector, question }: Point): Promise<void> {
    return this.#sql.transaction(async (transaction) => {
      await transaction.query('DELETE FROM cache_vectors WHERE entry = $1', [entry]);
      await transaction.query(
        `INSERT INTO cache_vectors (entry, scope, space, indexed_dimensions, question, embedding)
        SELECT id, $2, $3, CASE WHEN (SELECT count(*) FROM cache_vectors WHERE scope = $2 AND indexed_dimensions = 0)
          < ${MAX_SCANNED_VECTORS} THEN 0 ELSE ${this.#dimensions} END, $4, $5::text::vector
        FROM cache_entries WHERE id = $1 FOR KEY SHARE ON CONFLICT DO NOTHING`,
        [entry, scope, space, Buffer.from(question), JSON.stringify(vector)],
      );
    });
  }

  #scan(transaction: Queryable, values: unknown[]): Promise<NeighbourRow[]> {
    return transaction.query(
      `WITH scanned AS MATERIALIZED (
        SELECT entry, question, -(embedding <#> (SELECT $2::text::vector)) AS similarity
        FROM cache_vectors WHERE scope = $1 AND indexed_dimensions = 0)
      SELECT * FROM scanned WHERE similarity >= $3 ORDER BY similarity DESC LIMIT ${MAX_NEIGHBOURS}`,
      values,
    );
  }

  /**
   * The walk steps over other scopes' vectors for as long as they are near enough to hide a hit. Those that are too
   * far count towards the limit, whoever owns them, so that a miss ends it at once.
   */
  async #search(transaction: Queryable, values: unknown[]): Promise<NeighbourRow[]> {
    const type = `${typeOf(this.#dimensions)}(${this.#dimensions})`;
    const distance = `embedding::${type} <#> (SELECT $2::text::${type})`;
    const isIndexed = `indexed_dimensions = ${this.#dimensions}`;
    await transaction.query(SEARCH_SETTINGS);
    return transaction.query(
      `SELECT entry, question, -distance AS similarity FROM (
        SELECT entry, question, scope, ${distance} AS distance FROM cache_vectors
        WHERE ${isIndexed} AND (scope = $1 OR -(${distance}) < $3)
        ORDER BY ${distance} LIMIT ${MAX_NEIGHBOURS}) AS nearest
      WHERE scope = $1 AND -distance >= $3
        AND (SELECT indexed_dimensions FROM cache_vectors WHERE scope = $1 ORDER BY 1 DESC LIMIT 1) > 0`,
      values,
    );
  }
}
