import { deepStrictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startPostgres } from '../../infra/local/postgres.ts';
import type { EventRecord } from '../../packages/contracts/events.ts';
import { type Ledger, openLedger } from '../../packages/ledger/index.ts';
import { encodeRows, writeBatch } from '../../packages/ledger/projection/batch.ts';
import { readFresh } from '../../packages/ledger/reports/freshness.ts';
import { readSpendQuery } from '../../packages/ledger/reports/spend.ts';
import { querySpend } from '../../packages/ledger/reports/spend-sql.ts';
import { callAt } from '../ledger/history.ts';
import { spreadOf } from './statistics.ts';

const MONTH = '2030-01';
const MONTH_MS = 31 * 86_400_000;
const BATCH_CALLS = 5_000;
const ROUNDS = 5;
const MAX_ATTEMPTS = 20;
const RETRY_MS = 3_000;
const TENANTS = 50;
const KEYS = 2;
const MODELS = 5;
const REQUIRED_SPEED_UP = 20;

const SCAN = `SELECT tenant, model, sum(calls) AS calls, sum(input_tokens) AS "inputTokens",
    sum(output_tokens) AS "outputTokens", sum(cache_read_tokens) AS "cacheReadTokens",
    sum(cache_write_tokens) AS "cacheWriteTokens", sum(cost_micros) AS "costMicros",
    sum(estimated_micros) AS "estimatedMicros"
  FROM tollgate_spend WHERE at >= $1 AND at < $2 AND recorded_at <= $3 GROUP BY 1, 2 ORDER BY 1, 2`;

const REPORTS = {
  UTC: {},
  'UTC, as of the close': { asOf: '2030-02-03' },
  'Asia/Kolkata': { tz: 'Asia/Kolkata' },
};

/** The calls are spread evenly over the month, and every tenant uses every key and model all the time. */
function recordOf(index: number, calls: number): EventRecord {
  const model = `model-${Math.floor(index / (TENANTS * KEYS)) % MODELS}`;
  const call = callAt(Date.parse(MONTH) + Math.floor((index / calls) * MONTH_MS), {
    requestId: randomUUID(),
    tenant: `tenant-${index % TENANTS}`,
    key: `key-${Math.floor(index / TENANTS) % KEYS}`,
    user: `user-${index % 9_973}`,
    model,
    providerModel: model,
    costMicros: 100 + (index % 997),
    ending: { latencyMs: 500, requestDigest: `key:${'0'.repeat(43)}` },
  });
  const events = [{ type: 'Settled', call }];
  return { cell: 'tenant:any', partition: 0, seq: index + 1, now: call.at + 500, events } as EventRecord;
}

/** On a starved machine the ledger may take slow answers for an outage. Every task here is safe to repeat. */
async function patiently<Result>(task: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await task();
    } catch (error) {
      if (error.code !== 'ledger_unavailable' || attempt === MAX_ATTEMPTS) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Through the projector's own statements. */
async function fill(ledger: Ledger, calls: number): Promise<void> {
  for (let start = 0; start < calls; start += BATCH_CALLS) {
    const length = Math.min(BATCH_CALLS, calls - start);
    const rows = encodeRows(Array.from({ length }, (_, index) => recordOf(start + index, calls)));
    await patiently(() => writeBatch(ledger.sql, [], rows));
    if (start % 500_000 === 0) console.error(`${start} of ${calls} calls written`);
  }
  await patiently(() => ledger.sql.query('VACUUM ANALYZE'));
}

async function timed<Result>(times: number[], task: () => Promise<Result>): Promise<Result> {
  const start = performance.now();
  const result = await task();
  times.push(performance.now() - start);
  return result;
}

async function measure({ sql }: Ledger, parameters: object): Promise<{ reportMs: number; scanMs: number }> {
  const query = readSpendQuery({ by: 'tenant,model', month: MONTH, ...parameters });
  const bounds = [query.start, query.end, query.asOf ?? Date.parse('2100')].map((ms) => new Date(ms));
  const [reports, scans]: number[][] = [[], []];
  const noHeads = () => Promise.reject(new Error('the benchmark has no log'));
  for (let round = 0; round < ROUNDS; round++) {
    const report = await timed(reports, () => readFresh(sql, noHeads, (snapshot) => querySpend(snapshot, query, 0)));
    deepStrictEqual(report.data, await timed(scans, () => sql.query(SCAN, bounds)));
  }
  return { reportMs: spreadOf(reports).median, scanMs: spreadOf(scans).median };
}

const calls = Number(parseArgs({ options: { calls: { type: 'string', default: '5000000' } } }).values.calls);
if (!Number.isInteger(calls) || calls < 1) throw new Error('--calls must be a whole number');
const postgres = await startPostgres({ settings: { synchronous_commit: 'off', max_wal_size: '4GB' } });
const ledger = await openLedger({ databaseUrl: postgres.url, dataDir: '', logId: 'bench', logger: console });
try {
  await fill(ledger, calls);
  const [{ version }] = await ledger.sql.query("SELECT current_setting('server_version') AS version");
  console.log(`${calls} calls, PostgreSQL ${version}, ${cpus().length} x ${cpus()[0].model}, medians of ${ROUNDS}`);
  for (const [name, parameters] of Object.entries(REPORTS)) {
    const { reportMs, scanMs } = await patiently(() => measure(ledger, parameters));
    const speedUp = scanMs / reportMs;
    console.log(`${name}: report ${reportMs.toFixed(1)} ms, scan ${scanMs.toFixed(0)} ms, ${speedUp.toFixed(1)} times`);
    if (speedUp < REQUIRED_SPEED_UP) process.exitCode = 1;
  }
} finally {
  await ledger.close();
  await postgres.close();
}
