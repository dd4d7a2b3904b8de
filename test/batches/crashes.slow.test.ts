import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished } from 'vitest';
import { testClock } from '../support/clock.ts';
import { startCuttableProxy } from '../support/cuttable-proxy.ts';
import { freshCluster } from '../support/deployments.ts';
import { type Cluster, type Gateway, type GatewayProcess, spawnGateway, startGateway } from '../support/gateway.ts';
import { describeCluster, freshDatabase, POSTGRES } from '../support/services.ts';
import { describeSlow, isFullSize } from '../support/tiers.ts';
import type { Point } from '../support/vendors/accounts/batches.ts';
import { Files } from '../support/vendors/accounts/files.ts';
import { Vendors } from '../support/vendors/server.ts';
import { gate, until } from '../support/waiting.ts';
import { batchesAt, chat, configOf, OUTPUT_LIMIT, Tenant } from './vendor-rig.ts';

const LINES = 50_000;
// Short of the full size, two of the batches are smaller, and the organisation's limit and the audit go to one deployment each.
const EMBEDDED_LINES = isFullSize ? LINES : 10_000;
const FIRST_LINES = isFullSize ? LINES : 1_000;
const WAIT_MS = 300_000;
const POLL_MS = 200;
/** Each kill delays the job by this long. A much shorter claim can run out while a busy machine submits the batch. */
const LEASE = '3s';

const waitFor = <Value>(what: string, probe: () => Promise<Value>) => until(what, probe, WAIT_MS, POLL_MS);

let vendors: Vendors;
let gateway: Gateway;

afterEach(() => Promise.all([gateway.close(), vendors.close()]));

async function survivesKills(lineCount: number, cluster?: Cluster): Promise<void> {
  vendors = await Vendors.start();
  const batches = batchesAt(vendors, 'openai');
  const isShared = isFullSize || cluster !== undefined;
  const limits = isShared ? [{ window: 'total', usd: 5_000 }] : [];
  const config = { ...configOf(vendors, { acme: {} }), holdLease: LEASE, limits };
  const tenant = new Tenant('acme', () => gateway);
  gateway = await spawnGateway({ config, cluster });

  /** The vendor will keep every request at this point waiting, until its process has died. */
  function stopAt(point: Point): Promise<void> {
    const reached = gate();
    batches.hook = (at, { response }) => {
      if (at !== point) return;
      reached.open();
      return new Promise((closed) => response.once('close', closed));
    };
    return reached.opened;
  }

  /**
   * Resolves when a successor is ready, and has reached `next`. On Kafka it has a folder of its own, and so nothing of
   * the dead process but the log and the database.
   */
  async function kill(next?: Point, meanwhile?: () => Promise<void>): Promise<void> {
    await (gateway as GatewayProcess).kill();
    await meanwhile?.();
    batches.hook = undefined;
    const reached = next && stopAt(next);
    gateway = await spawnGateway(cluster ? { config, cluster } : { config, dataDir: gateway.dataDir });
    await reached;
  }

  /** Resolves when the vendor has the request. Its caller gets no answer before the kill. */
  async function startUpTo(point: Point, lineCount: number): Promise<void> {
    const fileId = await tenant.upload(Array.from({ length: lineCount }, (_, index) => chat(`Question ${index}`)));
    expect(await Promise.race([stopAt(point), tenant.start(fileId).catch((error) => error)])).toBeUndefined();
  }

  // Before the submission: the whole batch is held, and the vendor has no batch. So nothing is charged.
  await startUpTo('upload', FIRST_LINES);
  expect((await tenant.limit()).held).toBeGreaterThan(FIRST_LINES * OUTPUT_LIMIT);
  await kill();
  expect(await tenant.settled(WAIT_MS)).toBe(0);

  // During it: the vendor has made the batch, and its answer never arrives.
  batches.endsWhenAsked = false;
  await startUpTo('created', lineCount);
  const made = batches.last;
  await kill();

  // After it, and before the settlement: the batch has been found. It ends while no gateway is running.
  await waitFor('the batch to be found', async () => (await tenant.openai.batches.list()).data[0]?.id === made.id);
  expect((await tenant.limit()).spent).toBe(0);
  await kill('halfway', () => made.end());

  // During it: half of the results have been sent, and the gateway is charging them.
  await waitFor('a part to be charged', async () => (await tenant.limit()).spent > made.billMicros / 20);
  await kill('delete');

  // After it: every line has been charged, and the job is still open.
  expect((await tenant.limit()).spent).toBe(made.billMicros);
  await kill();

  expect(await tenant.settled(WAIT_MS)).toBe(made.billMicros);
  expect((await tenant.ended(made.id)).request_counts).toEqual({ total: lineCount, completed: lineCount, failed: 0 });
  expect(vendors.requests.filter(({ method, path }) => `${method} ${path}` === 'POST /v1/batches')).toHaveLength(1);
  expect([...vendors.account('openai').of(Files).all.values()].map(({ purpose }) => purpose)).toEqual(['batch_output']);
  const spend = await waitFor('the ledger', () => gateway.spend().catch(() => undefined));
  expect(spend).toMatchObject([{ calls: lineCount, costMicros: made.billMicros, estimatedMicros: 0 }]);
  const budgets = (await gateway.admin('/admin/budgets')).body.data;
  expect(budgets).toMatchObject(Array(isShared ? 2 : 1).fill({ spent: made.billMicros, held: 0 }));
  if (cluster !== undefined && !isFullSize) return;
  writeFileSync(join(gateway.folder, 'log.jsonl'), (await gateway.cli('audit', 'export')).stdout);
  expect((await gateway.cli('audit', 'verify', 'log.jsonl')).stdout).toMatch(/^OK/);
}

const TITLE =
  'is charged exactly once, with the gateway killed before, during and after its submission and its settlement';

describe(`A batch of ${EMBEDDED_LINES} lines, embedded,`, { timeout: 3 * WAIT_MS }, () => {
  it(TITLE, () => survivesKills(EMBEDDED_LINES));
});

describeCluster(`A batch of ${LINES} lines, on Kafka,`, { timeout: 3 * WAIT_MS }, () => {
  it(TITLE, async () => survivesKills(LINES, await freshCluster()));
});

describeSlow(POSTGRES)('A batch that ends while the ledger is down', () => {
  it('keeps its hold, even past its deadline, and is charged exactly when the ledger is back', async () => {
    vendors = await Vendors.start();
    const batches = batchesAt(vendors, 'openai');
    const database = new URL(await freshDatabase());
    const ledger = await startCuttableProxy(database.host, 'plain');
    onTestFinished(() => ledger.close());
    database.host = ledger.address;
    const clock = testClock();
    const env = { TOLLGATE_DATABASE_URL: database.href };
    gateway = await startGateway({ config: configOf(vendors, { acme: {} }), env, clock });
    const tenant = new Tenant('acme', () => gateway);
    batches.endsWhenAsked = false;
    await tenant.ask('One', 'Two');
    const { held } = await tenant.limit();

    batches.hook = (point) => {
      if (point !== 'results') return;
      batches.hook = undefined;
      ledger.cut();
      clock.advance(100 * 3_600_000);
    };
    await batches.last.end();
    await until('a step to fail', () => gateway.output.includes('a job failed'));
    expect(await tenant.limit()).toEqual({ spent: 0, held });
    ledger.mend();
    expect(await tenant.settled()).toBe(batches.last.billMicros);
  });
});
