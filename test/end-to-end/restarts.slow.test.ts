import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { DEAR_OUTPUT, FREE_INPUT, outcomeOf } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import { spawnGateway } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import { answer, chunks, DONE, sendPieces, sse, stall, usage } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { textOf } from '../support/streams.ts';
import { times, until } from '../support/waiting.ts';

const HOLD_MICROS = 2_000;

function outputTokensOf(number: number) {
  return 1 + (number % 150);
}

/** 32 callers, each until the gateway is gone. Gives the numbers of the calls that were answered in full. */
async function callUntilKilled(client: CaseClient): Promise<number[]> {
  const answered: number[] = [];
  let next = 0;
  client.script((request, response) => {
    const { seed } = request.body;
    return (seed < 3 ? stall : answer({ usage: usage(10, outputTokensOf(seed)) }))(request, response);
  });
  const callers = times(32, async () => {
    while (next < 100_000) {
      const seed = next++;
      const reply = await client
        .ask({ seed, user: String(seed), max_tokens: 200, stream: seed % 2 === 0 })
        .catch(() => {});
      if (reply === undefined) return;
      expect(outcomeOf(reply)).toBe('ok');
      answered.push(seed);
    }
  });
  await until('300 answers', () => answered.length >= 300);
  await client.gateway.kill();
  await callers;
  return answered;
}

describeBothWays('Across a restart', (newCluster) => {
  const scene = new Scene({ start: spawnGateway, newCluster, settings: { holdLease: '3s' } });

  const monthly = scene.add({ price: DEAR_OUTPUT, limits: [{ window: 'month', usd: 1 }] }, 'monthly');
  scene.it('SIGTERM lets a stream finish, and spend stays when its limit is raised', {}, async (client) => {
    const { gateway } = client;
    monthly().script(answer({ usage: usage(10, 3_000) }));
    await times(3, () => monthly().ask({ max_tokens: 3_000 }), 1);
    const before = await monthly().limit();
    expect(before).toMatchObject({ limit: 1_000_000, spent: 900_000, held: 0 });

    await times(100, () => client.ask(), 10);
    const [opening, first, ...rest] = chunks();
    client.script(sendPieces([sse(opening, first), sleep(2_000), sse(...rest), DONE]));
    const stream = await client.open({ stream: true });
    const stopped = gateway.stop();
    const text = await stream.text();
    expect(textOf(text)).toBe('Hello there');
    expect(text).toContain('[DONE]');
    expect((await stopped).code).toBe(0);

    await gateway.restart();
    expect(tally((await client.rows()).map((row) => row.status))).toEqual({ ok: 101 });
    expect(await client.spentMicros()).toBe(303_000);
    expect(await monthly().limit()).toEqual(before);

    Object.assign(scene.config.tenants.monthly, { limits: [{ window: 'month', usd: 2 }] });
    gateway.rewriteConfig(scene.config);
    await gateway.restart();
    expect(await monthly().limit()).toEqual({ ...before, limit: 2_000_000 });
  });

  const finished = scene.add({});
  scene.it('kill -9 under load leaves every attempt in the ledger once', { price: FREE_INPUT }, async (client) => {
    await times(100, () => finished().ask(), 10);
    const answered = await callUntilKilled(client);
    await client.gateway.restart();
    await until('the orphaned holds to end', async () => (await client.limit()).held === 0);

    const rows = await client.rows();
    const rowOf = new Map(rows.map((row) => [Number(row.user), row]));
    expect(rowOf.size).toBe(rows.length);
    expect(client.seen.map((request) => request.body.seed).filter((seed) => !rowOf.has(seed))).toEqual([]);
    expect(answered.filter((seed) => rowOf.get(seed)?.status !== 'ok')).toEqual([]);
    expect([0, 1, 2].map((seed) => rowOf.get(seed)?.status)).toEqual(Array(3).fill('unconfirmed'));
    for (const [seed, row] of rowOf) {
      const exact = { status: 'ok', costMicros: 10 * outputTokensOf(seed), estimated: false };
      expect(row).toMatchObject(row.status === 'ok' ? exact : { status: 'unconfirmed', costMicros: HOLD_MICROS });
    }
    const totalMicros = rows.reduce((sum, row) => sum + row.costMicros, 0);
    expect((await client.limit()).spent).toBe(totalMicros);
    expect(await client.spentMicros()).toBe(totalMicros);
    expect(await finished().rows()).toMatchObject(Array(100).fill({ status: 'ok', costMicros: 3_000 }));
  });

  scene.it('a call that outlasts its lease keeps its hold', { price: FREE_INPUT }, async (client) => {
    const [opening, first, ...rest] = chunks();
    const observed = sleep(4_000).then(() => client.limit());
    client.script(sendPieces([sse(opening, first), observed, sse(...rest), DONE]));
    await client.ask({ stream: true, max_tokens: 200 });
    expect(await observed).toMatchObject({ held: HOLD_MICROS, spent: 0 });
    expect(await client.rows()).toMatchObject([{ status: 'ok', costMicros: 1_000 }]);
  });
});
