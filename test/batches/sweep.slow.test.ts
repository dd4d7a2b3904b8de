import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { pino } from 'pino';
import { afterAll, expect, it } from 'vitest';
import { Digests } from '../../packages/cell-client/digests.ts';
import { StoredFiles } from '../../packages/features/batches/files/store.ts';
import { BatchStore } from '../../packages/features/batches/store.ts';
import { sweepBatches } from '../../packages/features/batches/sweep.ts';
import { openLedger } from '../../packages/ledger/index.ts';
import { copyPreparedLedger } from '../ledger/prepared.ts';
import { testClock } from '../support/clock.ts';
import { tempFolder } from '../support/processes.ts';
import { until } from '../support/waiting.ts';

const HOUR_MS = 3_600_000;
const clock = testClock('2027-01-01T00:00:00Z');
const dataDir = tempFolder();
await copyPreparedLedger(dataDir);
const ledger = await openLedger({ dataDir, logId: 'test', logger: pino({ level: 'silent' }) });
const openJobs = new Set(['running']);
const services = {
  ledger,
  clock: clock.now,
  digests: new Digests({ digestKey: { id: 'key', secret: randomBytes(32).toString('hex') } }),
  jobs: { find: async (_tenant, id) => (openJobs.has(id) ? { id } : undefined) },
  directory: { list: () => [{ tenant: 'brief', settings: { policy: { retention: { ttl: '5h' } } } }] },
};
const store = new BatchStore(services);

afterAll(() => ledger.close());

async function add(id, tenant, isAdmitted = true) {
  const line = { index: 0, customId: 'a', hold: 0, indexInHold: 0, outputLimit: 1, isLimitChosen: false };
  const held = { inputTokens: 1, outputTokens: 1 };
  await store.draft(id, tenant, 'openai');
  await store.lines.add(id, [{ ...line, held, body: Buffer.from('a prompt'), swapped: 'a value' }]);
  if (isAdmitted) await store.admit(id, id, {}, id);
}

async function sweptAfter(hours) {
  clock.advance(hours * HOUR_MS);
  await sweepBatches(services, store);
  const rows = await ledger.sql.query(
    `SELECT batch_id FROM batch_lines WHERE body <> '' OR swapped IS NOT NULL ORDER BY 1`,
  );
  return rows.map(({ batch_id }) => batch_id);
}

it("keeps prompts sealed, and sweeps them by age and by a tenant's ttl, but never from under an open job", async () => {
  await until('the ledger', () => ledger.ready);
  await add('abandoned', 'plain', false);
  await add('brief', 'brief');
  await add('ended', 'plain');
  await add('running', 'brief');
  const [{ body, swapped }] = await ledger.sql.query('SELECT body, swapped FROM batch_lines');
  expect(`${Buffer.from(body)} ${Buffer.from(swapped, 'base64')}`).not.toMatch(/a prompt|a value/);

  expect(await sweptAfter(1)).toEqual(['abandoned', 'brief', 'ended', 'running']);
  expect(await sweptAfter(2)).toEqual(['brief', 'ended', 'running']);
  expect(await sweptAfter(3)).toEqual(['ended', 'running']);
  expect(await store.get('brief')).toBeDefined();
  expect(await sweptAfter(31 * 24)).toEqual(['running']);
  openJobs.clear();
  expect(await sweptAfter(0)).toEqual([]);
  expect(await ledger.sql.query('SELECT id FROM batches')).toEqual([]);
});

it("sweeps an expired file's content, and forgets its name when its user is erased", async () => {
  const directory = { list: () => [], tenant: () => undefined };
  const files = new StoredFiles({ ...services, directory, objects: { record: async () => undefined } });
  for (const [user, hours] of Object.entries({ ada: 1, bob: 3 })) {
    const file = { filename: `${user}.jsonl`, purpose: 'batch', user, lifeMs: hours * HOUR_MS };
    await files.save('plain', file, Readable.from([Buffer.from('{}')]));
  }
  clock.advance(2 * HOUR_MS);
  await files.sweep();
  await files.eraseUser('plain', ['ada']);
  const rows = await ledger.sql.query(
    'SELECT filename, user_label, place FROM stored_files LEFT JOIN stored_file_chunks USING (key) ORDER BY 1',
  );
  expect(rows).toEqual([
    { filename: '', user_label: null, place: null },
    { filename: 'bob.jsonl', user_label: 'bob', place: 0 },
  ]);
});
