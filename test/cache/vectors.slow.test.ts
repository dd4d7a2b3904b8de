import { afterAll, beforeAll, expect, it } from 'vitest';
import type { Sql } from '../../packages/database/sql.ts';
import { purgeCache } from '../../packages/features/cache/purge.ts';
import { trimSamples } from '../../packages/features/cache/semantic/review.ts';
import { MAX_SCANNED_VECTORS, Vectors } from '../../packages/features/cache/semantic/vectors.ts';
import { ENTRY_TABLES, SEMANTIC_TABLES } from '../../packages/features/cache/tables.ts';
import { type Ledger, openLedger } from '../../packages/ledger/index.ts';
import { plant, SyntheticVectors } from '../bench/semantic-vectors.ts';
import { copyPreparedLedger } from '../ledger/prepared.ts';
import { tempFolder } from '../support/processes.ts';
import { describeDatabases, freshDatabase, PGVECTOR } from '../support/services.ts';
import { until } from '../support/waiting.ts';

const logger = { debug() {}, info() {}, warn() {}, error() {} };
const USERS = 250;
const QUESTIONS = 6;
const DIMENSIONS = 32;

describeDatabases('The vectors in', defineTests, PGVECTOR);

function defineTests(kind: string): void {
  const synthetic = new SyntheticVectors(DIMENSIONS);
  let ledger: Ledger;
  let sql: Sql;

  beforeAll(async () => {
    const databaseUrl = kind === 'PostgreSQL' ? await freshDatabase() : undefined;
    const dataDir = tempFolder();
    if (databaseUrl === undefined) await copyPreparedLedger(dataDir);
    ledger = await openLedger({ databaseUrl, dataDir, logId: 'test', logger });
    await until('the ledger', () => ledger.ready, 100_000);
    sql = ledger.withMigrations([ENTRY_TABLES, SEMANTIC_TABLES]);
  });
  afterAll(() => ledger.close());

  async function add(vectors: Vectors, id: string, scope: string, vector: number[]): Promise<void> {
    await sql.query(
      `INSERT INTO cache_entries (id, tenant, user_id, model, dialect) VALUES ($1, 't', $2, 'm', 'chat')`,
      [id, scope],
    );
    await vectors.add(id, { scope, space: 's', vector, question: id });
  }

  it('lose the samples of an answer that was replaced or emptied', async () => {
    const vectors = new Vectors(ledger, DIMENSIONS);
    for (const [id, storedAt] of Object.entries({ current: 10, replaced: 11, emptied: 0 })) {
      await add(vectors, id, 'sampled', Array(DIMENSIONS).fill(1));
      await sql.query('UPDATE cache_entries SET stored_at = $2 WHERE id = $1', [id, storedAt]);
      await sql.query(`INSERT INTO cache_matches VALUES ($1, $1, 10, 1, true, 'question')`, [id]);
    }
    await trimSamples(ledger);
    expect(await sql.query('SELECT id FROM cache_matches')).toEqual([{ id: 'current' }]);
    expect(await purgeCache(ledger, { user: 'sampled' })).toBe(2);
  });

  it("finds one user's hit, and only that, behind the nearer questions of many others", async () => {
    const vectors = new Vectors(ledger, DIMENSIONS);
    const rows = Array.from({ length: USERS * QUESTIONS }, (_, at) => {
      const user = Math.floor(at / QUESTIONS);
      const question = at % QUESTIONS;
      const vector = synthetic.near(synthetic.at(question), user % 50 === 0 ? 0.95 : 0.99, 1e6 + at);
      return { id: `${user}/${question}`, scope: `user-${user}`, isIndexed: user > 0, vector };
    });
    await plant(sql, rows);
    const missed: number[] = [];
    for (const user of [0, 1, 50, 100, 200]) {
      for (let question = 0; question < QUESTIONS; question++) {
        const found = await vectors.near({ scope: `user-${user}`, vector: synthetic.at(question) }, 0.92);
        if (found.length === 0) missed.push(user);
        else expect(found.map(({ entry }) => entry)).toEqual([`${user}/${question}`]);
      }
    }
    // A scan is exact. The index's graph is random, and can leave an outlier of such a crowd with no link to it.
    expect(missed).not.toContain(0);
    expect(missed.length).toBeLessThanOrEqual(QUESTIONS);
    expect(await vectors.near({ scope: 'stranger', vector: synthetic.at(0) }, 0.92)).toEqual([]);
  });

  it.each([DIMENSIONS, 3_072])('moves a full scope on to the index, at %i dimensions', async (dimensions) => {
    const vectors = new Vectors(ledger, dimensions);
    const scope = `full-${dimensions}`;
    const axis = (at: number) => Array.from({ length: dimensions }, (_, index) => Number(index === at));
    const filler = (at: number) => ({ id: `${scope}/${at}`, scope, isIndexed: false, vector: axis(0) });
    await plant(
      sql,
      Array.from({ length: MAX_SCANNED_VECTORS - 1 }, (_, at) => filler(at)),
    );
    for (const at of [1, 2]) await add(vectors, `${scope}-${at}`, scope, axis(at));
    const indexed = await sql.query('SELECT entry FROM cache_vectors WHERE scope = $1 AND indexed_dimensions > 0', [
      scope,
    ]);
    expect(indexed).toEqual([{ entry: `${scope}-2` }]);
    for (const at of [1, 2]) {
      const id = `${scope}-${at}`;
      expect(await vectors.near({ scope, vector: axis(at) }, 0.92)).toEqual([
        { entry: id, question: id, similarity: 1 },
      ]);
    }
  });

  it("erases one user's vectors with their entries", async () => {
    const vectors = new Vectors(ledger, DIMENSIONS);
    const vector = synthetic.at(99);
    for (const user of ['ann', 'bob']) await add(vectors, user, user, vector);
    await purgeCache(ledger, { tenant: 't', user: 'ann' });
    const found = await Promise.all(['ann', 'bob'].map((scope) => vectors.near({ scope, vector }, 0.92)));
    expect(found.map(({ length }) => length)).toEqual([0, 1]);
  });
}
