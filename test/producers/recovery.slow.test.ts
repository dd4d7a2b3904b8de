import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, it } from 'vitest';
import { keyOf } from '../support/cases.ts';
import { tally } from '../support/json.ts';
import { after, answer } from '../support/mock-provider.ts';
import { describeCluster } from '../support/services.ts';
import { gate, until } from '../support/waiting.ts';
import { Site } from './site.ts';
import { idsOf, requestLine, statusesOf } from './topics.ts';

const RECORDS = Number(process.env.TOLLGATE_TEST_RECORDS || 1_000);
const CONCURRENCY = 32;
const WAIT_MS = 60_000 + RECORDS * 30;

describeCluster('Workers that come and go', () => {
  const site = new Site(
    { killed: { partitions: 4, intake: { concurrency: CONCURRENCY } }, moved: { partitions: 2 }, reshaped: {} },
    { roles: ['ingress', 'decider', 'projector'], settings: { holdLease: '3s' } },
  );
  const startWorker = () => site.start(['worker']);
  afterEach(() => site.killAllBut(site.gateway));

  it('go on past requests that expired unread, and take up a new partition', async () => {
    const [{ admin }, { topic }] = [site.topics, site.topics.intake('reshaped')];
    await site.topics.request('reshaped', idsOf('old', 5));
    await admin.setOffsets({
      groupId: site.topics.groupOf('reshaped'),
      topic,
      partitions: [{ partition: 0, offset: '1' }],
    });
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '3' }] });
    const worker = await startWorker();
    await admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] });
    const late = site.topics.kafka.producer({ createPartitioner: () => () => 1 });
    await late.connect();
    await until('the new partition', async () => (await admin.fetchTopicOffsets(topic).catch(() => [])).length === 2);
    await late.send({ topic, messages: [{ value: requestLine('reshaped', 'new') }] }).finally(() => late.disconnect());
    await site.topics.resultsFor('reshaped', ['old-3', 'old-4', 'new']);
    expect((await worker.stop()).stderr).toContain('expired unread');
    expect(site.seen('reshaped')).toHaveLength(3);
  });

  it('repeat no call when a partition moves, or when one stops', async () => {
    const held = gate();
    const ids = idsOf('moved', 80);
    site.mock.on('moved', after(held.opened));
    await site.topics.request('moved', ids);
    const first = await startWorker();
    await until('its calls', () => site.seen('moved').length === 32);
    const second = await startWorker();
    const stopped = first.stop();
    await sleep(700);
    held.open();
    expect((await stopped).code).toBe(0);
    await site.topics.resultsFor('moved', ids);
    expect((await second.stop()).code).toBe(0);
    expect(await site.topics.committed('moved')).toBe(80);
    expect(site.seen('moved').sort()).toEqual(ids.toSorted());
  });

  it(
    `answer each of ${RECORDS} records through two kills and a rebalance, with every call in the ledger`,
    async () => {
      const ids = idsOf('killed', RECORDS);
      let calls = 0;
      let allowed = RECORDS / 4;
      site.mock.on('killed', async (request, response) => {
        const call = calls++;
        // Each stage ends with calls under way, however fast the machine is.
        if (call >= allowed) await until('the next stage', () => call < allowed, WAIT_MS);
        await sleep((call * 7) % 20);
        answer({ headers: { 'x-request-id': `call-${call}` } })(request, response);
      });
      const reach = async (share: number) => {
        allowed = Math.ceil(RECORDS * share);
        await until(`${allowed} calls`, () => calls >= allowed, WAIT_MS);
      };
      await site.topics.request('killed', ids);

      const first = await startWorker();
      await reach(0.25);
      await first.kill();
      const second = await startWorker();
      await reach(0.45);
      await startWorker();
      await reach(0.75);
      await second.kill();
      allowed = Infinity;

      const results = await site.topics.resultsFor('killed', ids, WAIT_MS);
      await until('the last commit', async () => (await site.topics.committed('killed')) === RECORDS);
      await until('every hold to end', async () => (await site.gateway.limits(keyOf('killed')))[0].held === 0);
      expect(tally(statusesOf(site.topics.results('killed')))).toEqual({ 200: RECORDS });

      const seen = site.seen('killed');
      const rows = await site.gateway.calls({ tenant: 'killed' });
      const idOf = new Map(results.map(({ key, value }) => [value.response.request_id, key]));
      const settled = rows.filter(({ status }) => status === 'ok');
      const seenOf = tally(seen);
      const rowsOf = tally(rows.map(({ requestId }) => idOf.get(requestId)));
      console.info({ records: RECORDS, calls: seen.length, rows: tally(rows.map(({ status }) => status)) });
      expect(Object.keys(tally(rows.map(({ status }) => status))).sort()).toEqual(['ok', 'unconfirmed']);
      expect(Object.keys(rowsOf).sort()).toEqual(ids.toSorted());
      expect(ids.filter((id) => rowsOf[id] < seenOf[id])).toEqual([]);
      expect(new Set(settled.map(({ providerRequestId }) => providerRequestId)).size).toBe(settled.length);
      expect(
        settled.filter((row) => seen[Number(row.providerRequestId?.slice('call-'.length))] !== idOf.get(row.requestId)),
      ).toEqual([]);
      expect(rows.length - RECORDS).toBeLessThanOrEqual(2 * CONCURRENCY);
    },
    3 * WAIT_MS,
  );
});
