import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { DEAR_OUTPUT, FREE_INPUT, outcomeOf } from '../support/cases.ts';
import { sendCrowd } from '../support/crowd.ts';
import { freshCluster } from '../support/deployments.ts';
import { spawnGateway } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import { after, failWith } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';
import { gate, times, until } from '../support/waiting.ts';

describeCluster('Two replicas on Kafka', () => {
  const scene = new Scene({ start: spawnGateway, newCluster: freshCluster, replicas: 2 });
  const bothOf = (client: CaseClient) => scene.gateways.map((gateway) => client.at(gateway));

  for (const [calls, usd, price, tokens] of [
    [64, 0.01, FREE_INPUT, 100],
    [50, 1, DEAR_OUTPUT, 1_000],
  ] as const) {
    scene.it(
      `let exactly 10 of ${calls} parallel calls through a cap of $${usd}`,
      { price, limits: [{ window: 'total', usd }] },
      async (client) => {
        const outcomes = await sendCrowd(bothOf(client), {
          calls,
          fields: { max_tokens: tokens },
          outputTokens: tokens,
        });
        expect(outcomes).toEqual({ ok: 10, '429 rate_limited': calls - 10 });
        expect(client.seen).toHaveLength(10);
        for (const replica of bothOf(client)) {
          expect(await replica.limit()).toMatchObject({ spent: usd * 1e6, held: 0 });
          expect(await replica.spentMicros()).toBe(usd * 1e6);
        }
      },
    );
  }

  scene.it('give the same request the same digest', {}, async (client) => {
    for (const replica of bothOf(client)) await replica.ask();
    await client.ask({ seed: 1 });
    const [first, second, other] = (await client.rows()).map((row) => row.requestDigest);
    expect(second).toBe(first);
    expect(other).not.toBe(first);
  });

  scene.it(
    'share a breaker, and send one probe between them',
    { backup: {}, provider: { breaker: { openFor: '4s' } } },
    async (client) => {
      const provider = async (index: number) =>
        (await bothOf(client)[index % 2].ask()).headers.get('x-tollgate-provider');
      client.script(failWith(503));
      expect(tally(await times(8, provider, 1))).toEqual({ [`${client.name}-backup`]: 8 });
      expect(client.seen).toHaveLength(5);

      const probe = gate();
      client.script(after(probe.opened));
      await sleep(4_100);
      const during = times(10, provider);
      await until('ten calls to reach a provider', () => client.seen.length + client.seenByBackup.length === 13 + 10);
      probe.open();
      expect(tally(await during)).toEqual({ [client.name]: 1, [`${client.name}-backup`]: 9 });
      // The replica that did not probe learns the verdict from its directory copy, a moment later.
      const closed = `tollgate_breaker_state{provider="${client.name}",state="closed"} 1`;
      for (const gateway of scene.gateways) {
        await until('the breaker to close', async () => (await gateway.send('/metrics')).text.includes(closed));
      }
      expect(tally(await times(4, provider, 1))).toEqual({ [client.name]: 4 });
    },
  );

  const tenants = Array.from({ length: 12 }, () => scene.add({ limits: [{ window: 'total', calls: 2 }] }));
  scene.it("keep every tenant's count when one of them is killed", {}, async () => {
    const outcomes = async () => tally((await Promise.all(tenants.map((tenant) => tenant().ask()))).map(outcomeOf));
    expect(await outcomes()).toEqual({ ok: 12 });
    await scene.gateways[1].kill();
    expect(await outcomes()).toEqual({ ok: 12 });
    expect(await outcomes()).toEqual({ '429 budget_exceeded': 12 });
    for (const tenant of tenants) expect(await tenant().spentMicros()).toBe(6_000);
  });
});
