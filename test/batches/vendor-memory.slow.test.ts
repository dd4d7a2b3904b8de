import { expect, it, onTestFinished } from 'vitest';
import { spawnGateway } from '../support/gateway.ts';
import { Vendors } from '../support/vendors/server.ts';
import { batchesAt, chat, configOf, Tenant } from './vendor-rig.ts';

/** The mock's model repeats each question, so the results are as large as the file. */
const LINE_BYTES = 40_000;
const LINES = 1_000;
const FILE_BYTES = LINES * LINE_BYTES;
const WAIT_MS = 300_000;

/**
 * Resident memory is mostly garbage, whose amount depends on the machine's load. So this prints what the main thread
 * still has after a collection, whenever that could have passed its peak by a third of the file.
 */
const PROBE = `
  import { isMainThread } from 'node:worker_threads';
  let peak = 0;
  const used = ({ heapUsed, external } = process.memoryUsage()) => heapUsed + external;
  function sample() {
    if (used() < peak + ${FILE_BYTES / 3}) return;
    gc();
    peak = Math.max(peak, used());
    console.log('peak', peak);
  }
  if (isMainThread) setInterval(sample, 20).unref();`;

it('takes a batch from its upload to its results without keeping half of its file in memory', {
  timeout: 2 * WAIT_MS,
}, async () => {
  const vendors = await Vendors.start();
  onTestFinished(() => vendors.close());
  const gateway = await spawnGateway({
    config: { ...configOf(vendors, { acme: {} }), holdLease: '10s' },
    nodeArgs: ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(PROBE)}`],
  });
  onTestFinished(async () => void (await gateway.close()));
  const tenant = new Tenant('acme', () => gateway);
  const peaks = () => [...gateway.stdout.matchAll(/^peak (\d+)$/gm)].map(([, bytes]) => Number(bytes));
  await tenant.ended((await tenant.ask('This loads the code.')).id);
  const { spent } = await tenant.limit();
  const before = peaks();

  const { id } = await tenant.start(await tenant.upload(Array(LINES).fill(chat('x'.repeat(LINE_BYTES)))));
  expect(await tenant.settled(WAIT_MS)).toBe(spent + batchesAt(vendors, 'openai').last.billMicros);
  const results = await tenant.openai.files.content((await tenant.ended(id)).output_file_id ?? '');
  expect((await results.arrayBuffer()).byteLength).toBeGreaterThan(FILE_BYTES);

  const growth = Math.max(...peaks()) - Math.max(...before);
  console.info(`A file of ${FILE_BYTES / 1e6} MB added ${Math.round(growth / 1e6)} MB, in ${peaks().length} samples`);
  expect(peaks().length).toBeGreaterThan(before.length);
  expect(growth).toBeLessThan(FILE_BYTES / 2);
});
