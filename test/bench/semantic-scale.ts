import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startPostgres } from '../../infra/local/postgres.ts';
import { indexFor, MAX_SCANNED_VECTORS, Vectors } from '../../packages/features/cache/semantic/vectors.ts';
import { ENTRY_TABLES, SEMANTIC_TABLES } from '../../packages/features/cache/tables.ts';
import { type Ledger, openLedger } from '../../packages/ledger/index.ts';
import { tempFolder } from '../support/processes.ts';
import { plant, SyntheticVectors } from './semantic-vectors.ts';
import { percentile } from './statistics.ts';

const DIMENSIONS = 384;
const THRESHOLD = 0.92;
const BATCH_ENTRIES = 500;
const WARM_UP_QUERIES = 50;
const MAX_RATIO = 3;
const MIN_RECALL = 0.95;
const SCOPE = 'one-user';

const { values: options } = parseArgs({
  options: {
    entries: { type: 'string', default: '100000' },
    queries: { type: 'string', default: '400' },
    embedded: { type: 'boolean', default: false },
  },
});
const synthetic = new SyntheticVectors(DIMENSIONS);
const logger = { debug() {}, info() {}, warn: console.error, error: console.error };
const stops: (() => Promise<unknown>)[] = [];

interface Side {
  entries: number;
  vectors: Vectors;
  /** Every stored vector, end to end, for the full scan. */
  all: Float32Array;
  timesMs: number[];
  queries: { vector: number[]; found?: string }[];
}

/** A server for each size, so that neither takes the other's buffers. */
async function openOwnLedger(): Promise<Ledger> {
  const postgres = options.embedded ? undefined : await startPostgres();
  if (postgres) stops.push(() => postgres.close());
  const ledger = await openLedger({ databaseUrl: postgres?.url, dataDir: tempFolder(), logId: 'bench', logger });
  stops.push(() => ledger.close());
  return ledger;
}

/** PostgreSQL builds the index after the load, which is quicker. PGlite has too little memory for that. */
async function load(entries: number): Promise<Side> {
  const ledger = await openOwnLedger();
  const index = indexFor(DIMENSIONS);
  const sql = ledger.withMigrations([ENTRY_TABLES, SEMANTIC_TABLES, ...(options.embedded ? [index] : [])]);
  const all = new Float32Array(entries * DIMENSIONS);
  for (let first = 0; first < entries; first += BATCH_ENTRIES) {
    const rows = Array.from({ length: Math.min(BATCH_ENTRIES, entries - first) }, (_, offset) => {
      const at = first + offset;
      const vector = synthetic.at(first + offset);
      all.set(vector, at * DIMENSIONS);
      return { id: String(at), scope: SCOPE, isIndexed: at >= MAX_SCANNED_VECTORS, vector };
    });
    await plant(sql, rows);
  }
  console.error(`Loaded ${entries} entries`);
  if (!options.embedded) await buildIndex(ledger);
  return { entries, vectors: new Vectors(ledger, DIMENSIONS), all, timesMs: [], queries: [] };
}

/** Over a connection of its own, since the ledger bounds a statement's time. */
async function buildIndex({ sql }: Ledger): Promise<void> {
  const { default: pg } = await import('pg');
  const [{ port, user, database }] = await sql.query<{ port: number; user: string; database: string }>(
    'SELECT inet_server_port() AS port, current_user AS user, current_database() AS database',
  );
  const client = new pg.Client({ host: '127.0.0.1', port, user, database });
  const index = indexFor(DIMENSIONS);
  await client.connect();
  await client.query(`SET maintenance_work_mem = '1GB'; SET max_parallel_maintenance_workers = 0; ${index.sql}`);
  await client.query('INSERT INTO ledger_migrations (name) VALUES ($1)', [index.name]);
  await client.query('VACUUM ANALYZE');
  await client.query('CHECKPOINT');
  await client.end();
}

/** Three in four lie near a stored vector, on either side of the threshold. The rest are new. */
function queryOf({ entries }: Side, index: number): number[] {
  if (index % 4 === 3) return synthetic.at(entries + index);
  const stored = synthetic.at((index * 7_919) % entries);
  return synthetic.near(stored, 0.91 + (index % 17) * 0.005, 1e8 + index);
}

async function lookUp(side: Side, index: number): Promise<void> {
  const vector = queryOf(side, index);
  const startedAt = performance.now();
  const [nearest] = await side.vectors.near({ scope: SCOPE, vector }, THRESHOLD);
  if (index < WARM_UP_QUERIES) return;
  side.timesMs.push(performance.now() - startedAt);
  side.queries.push({ vector, found: nearest?.entry });
}

function fullScan({ all, entries }: Side, query: number[]): string | undefined {
  const vector = Float32Array.from(query);
  let best = -1;
  let bestSimilarity = THRESHOLD;
  for (let entry = 0; entry < entries; entry++) {
    let similarity = 0;
    for (let at = 0, base = entry * DIMENSIONS; at < DIMENSIONS; at++) similarity += all[base + at] * vector[at];
    if (similarity >= bestSimilarity) [best, bestSimilarity] = [entry, similarity];
  }
  return best < 0 ? undefined : String(best);
}

function report(side: Side): { medianMs: number; recall: number } {
  const hits = side.queries
    .map(({ vector, found }) => ({ found, expected: fullScan(side, vector) }))
    .filter(({ expected }) => expected !== undefined);
  const found = hits.filter(({ found, expected }) => found === expected).length;
  const [medianMs, slowMs] = [0.5, 0.95].map((share) => percentile(side.timesMs, share));
  console.log(
    `${side.entries} entries: median ${medianMs.toFixed(2)} ms, p95 ${slowMs.toFixed(2)} ms, ` +
      `${found} of the ${hits.length} hits of a full scan`,
  );
  return { medianMs, recall: found / hits.length };
}

try {
  const sides = [await load(Math.ceil(Number(options.entries) / 10)), await load(Number(options.entries))];
  console.log(`${options.embedded ? 'PGlite' : 'PostgreSQL'}, ${cpus().length} × ${cpus()[0]?.model}`);
  // In turn, so that whatever else the machine does slows both alike.
  for (let index = 0; index < WARM_UP_QUERIES + Number(options.queries); index++) {
    for (const side of index % 2 === 0 ? sides : sides.toReversed()) await lookUp(side, index);
  }
  const [small, large] = sides.map(report);
  const ratio = large.medianMs / small.medianMs;
  console.log(
    `Ratio ${ratio.toFixed(2)} (at most ${MAX_RATIO}), recall ${large.recall.toFixed(3)} (at least ${MIN_RECALL})`,
  );
  if (!(ratio <= MAX_RATIO && large.recall >= MIN_RECALL)) process.exitCode = 1;
} finally {
  for (const stop of stops.reverse()) await stop();
}
