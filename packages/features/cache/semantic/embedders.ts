import { randomUUID } from 'node:crypto';
import { CallError, messageOf } from '../../../base/errors.ts';
import type { Sql } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import { Cancellation } from '../../../pipeline/cancellation.ts';
import { identityOf } from '../key.ts';
import { ENTRY_TABLES, SEMANTIC_TABLES } from '../tables.ts';
import { type Embedder, embed, type Payer, similarityOf } from './embed.ts';
import { faultOf, PROBE_TEXTS } from './probe.ts';
import { Vectors } from './vectors.ts';

/** A verdict is checked again after this long, since a vendor can change the model behind a name. */
const VERDICT_LIFE_MS = 3_600_000;
const RETRY_AFTER_MS = 10_000;

/** One model's vectors for one text vary a little from call to call. */
const SAME_MODEL_SIMILARITY = 0.995;

/** Refusals that are about one caller, and say nothing of the embedder. */
const CALLERS_OWN = ['budget_exceeded', 'rate_limited', 'exceeds_limit', 'invalid_api_key', 'tenant_suspended'];

/** An embedder that passed, as it was then. */
export interface Space {
  id: string;
  dimensions: number;
  reportedModel: string | undefined;
  vectors: Vectors;
}

export interface Verdict {
  state: 'on' | 'rejected' | 'unavailable';
  cause?: string;
  testedAt: number;
  space?: Space;
}

interface Test {
  verdict?: Verdict;
  running?: Promise<Verdict | undefined>;
  dueAt: number;
}

function testIdOf({ model, config, target }: Embedder): string {
  return JSON.stringify([model, config.threshold, config.dimensions, identityOf(target)]);
}

/** Tests each embedder before its first use, and notices when it is no longer the model that it was. */
export class Embedders {
  readonly #services: Services;
  readonly #sql: Sql;
  readonly #tests = new Map<string, Test>();

  constructor(services: Services) {
    this.#services = services;
    this.#sql = services.ledger.withMigrations([ENTRY_TABLES, SEMANTIC_TABLES]);
  }

  /** What this process has found so far. */
  verdictOn(embedder: Embedder): Verdict | undefined {
    return this.#tests.get(testIdOf(embedder))?.verdict;
  }

  /** Undefined while the embedder is unfit or failing. Never rejects. */
  async vectorOf(payer: Payer, embedder: Embedder, text: string): Promise<[Space, number[]] | undefined> {
    const id = testIdOf(embedder);
    const test = this.#tests.get(id) ?? { dueAt: 0 };
    this.#tests.set(id, test);
    if (performance.now() >= test.dueAt) test.running ??= this.#run(test, payer, embedder);
    const space = (await (test.running ?? test.verdict))?.space;
    if (space === undefined) return undefined;
    // The ledger has the failed call's row.
    const { vectors, model } = (await embed(this.#services, payer, embedder, [text]).catch(() => undefined)) ?? {};
    const vector = vectors?.[0];
    if (vector === undefined) return undefined;
    if (vector.length === space.dimensions && model === space.reportedModel) return [space, vector];
    test.dueAt = 0;
    return undefined;
  }

  async #run(test: Test, payer: Payer, embedder: Embedder): Promise<Verdict | undefined> {
    const verdict = await this.#judge(payer, embedder);
    test.running = undefined;
    if (verdict === undefined) return undefined;
    const { state, cause } = verdict;
    const fields = { model: embedder.model, embedder: embedder.config.embedder, cause };
    if (state !== test.verdict?.state) {
      if (state === 'on') this.#services.logger.info(fields, 'the embedder passed its test; the semantic cache is on');
      else this.#services.logger.error(fields, 'the embedder did not pass its test; the semantic cache stays off');
    }
    test.verdict = verdict;
    test.dueAt = performance.now() + (state === 'unavailable' ? RETRY_AFTER_MS : VERDICT_LIFE_MS);
    return verdict;
  }

  async #judge(payer: Payer, embedder: Embedder): Promise<Verdict | undefined> {
    const testedAt = this.#services.clock();
    // Others wait for the verdict, so it outlives the caller who pays for it.
    const { call, next } = payer;
    const steady = { ...call, incoming: { ...call.incoming, cancellation: new Cancellation() } };
    try {
      // First, so that nobody pays for a test while the database has no pgvector.
      await this.#sql.query('SELECT FROM cache_embedders LIMIT 0');
      const { vectors, model: reportedModel } = await embed(
        this.#services,
        { call: steady, next },
        embedder,
        PROBE_TEXTS,
      );
      const cause = faultOf(vectors, embedder.config.threshold);
      if (cause !== undefined) return { state: 'rejected', cause, testedAt };
      const [probe = []] = vectors;
      const id = await this.#spaceIdOf(embedder, probe);
      const dimensions = probe.length;
      const space = { id, dimensions, reportedModel, vectors: new Vectors(this.#services.ledger, dimensions) };
      return { state: 'on', testedAt, space };
    } catch (error) {
      if (error instanceof CallError && CALLERS_OWN.includes(error.code)) return undefined;
      return { state: 'unavailable', cause: messageOf(error), testedAt };
    }
  }

  /** Replicas agree on the id through the store. If the embedding model changes, stored vectors are discarded. */
  #spaceIdOf({ config, target }: Embedder, probe: number[]): Promise<string> {
    const id = this.#services.digests.of('cache', JSON.stringify([config.dimensions, identityOf(target)]));
    const values = [id, randomUUID(), JSON.stringify(probe)];
    return this.#sql.transaction(async (transaction) => {
      const [known] = await transaction.query<{ space: string; probe: number[] }>(
        `INSERT INTO cache_embedders (id, space, probe) VALUES ($1, $2, $3::text::jsonb)
        ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING space, probe`,
        values,
      );
      if (known && similarityOf(known.probe, probe) >= SAME_MODEL_SIMILARITY) return known.space;
      await transaction.query('UPDATE cache_embedders SET space = $2, probe = $3::text::jsonb WHERE id = $1', values);
      await transaction.query('DELETE FROM cache_vectors WHERE space = $1', [known?.space]);
      this.#services.logger.warn(
        { embedder: config.embedder },
        'the embedder has changed; its stored vectors are void',
      );
      return values[1] as string;
    });
  }
}
