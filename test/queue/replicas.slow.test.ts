import { expect, it } from 'vitest';
import { Site } from '../producers/site.ts';
import { statusesOf } from '../producers/topics.ts';
import { CaseClient } from '../support/case-client.ts';
import { freshCluster } from '../support/deployments.ts';
import { tally } from '../support/json.ts';
import { stall } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';
import { times, until } from '../support/waiting.ts';
import { Callers, queued } from './support.ts';

describeCluster('The queue, with two replicas on Kafka', () => {
  const scene = new Scene({ newCluster: freshCluster, replicas: 2 });

  scene.it('notices a call that ends at the other replica', queued(), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const { reply } = await callers.enqueue('second', {}, client.at(scene.gateways[1]));
    await finish();
    const { status, headers } = await reply;
    expect(status).toBe(200);
    // A call that was let in only by its last try would have waited for all of maxWait.
    expect(Number(headers.get('x-tollgate-queued-ms'))).toBeLessThan(50_000);
    expect(await callers.statuses()).toEqual(['ok', 'ok']);
  });

  for (const [what, limits] of [
    ['a cap with room for one', undefined],
    ['a bucket', [{ rate: 'second', calls: 20, burst: 2 }]],
  ] as const) {
    scene.it(
      `serves a crowd at both through ${what}, with no refusal`,
      queued(limits && [...limits]),
      async (client) => {
        const callers = new Callers(client);
        const replies = await times(40, (index) =>
          callers.send('crowd', { user: `user-${index % 5}` }, client.at(scene.gateways[index % 2])),
        );
        expect(tally(replies.map(({ status }) => status))).toEqual({ 200: 40 });
        expect(replies.some(({ headers }) => headers.has('x-tollgate-queued-ms'))).toBe(true);
        expect(tally(await callers.statuses())).toEqual({ ok: 40 });
      },
    );
  }
});

describeCluster('An intake', () => {
  const site = new Site({
    patient: queued(),
    slow: { provider: { timeouts: { firstToken: '200ms', answer: '200ms' } } },
  });
  const clientOf = (name: string) => new CaseClient(name, site.gateway, site.mock);

  it("waits in its own scheduler, and not also in the tenant's queue", async () => {
    const callers = new Callers(clientOf('patient'));
    const finish = await callers.occupy('first');
    await site.topics.request('patient', ['record'], { max_tokens: 100 });
    await until('the record to be refused', async () => (await callers.statuses()).includes('rate_limited'));
    await finish();
    expect(statusesOf(await site.topics.resultsFor('patient', ['record']))).toEqual([200]);
    expect(await callers.metric('tollgate_queue_wait_seconds_count')).toBe(0);
  });

  it('Q7: gives a last record that outlasts its timeout three billed attempts, and then an error', async () => {
    site.mock.on('slow', stall);
    await site.topics.request('slow', ['last']);
    expect(statusesOf(await site.topics.resultsFor('slow', ['last']))).toEqual([503]);
    expect(site.seen('slow')).toHaveLength(3);
    expect((await clientOf('slow').rows()).map(({ costMicros }) => costMicros > 0)).toEqual([true, true, true]);
  });
});
