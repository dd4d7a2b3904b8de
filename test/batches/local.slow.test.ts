import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { copyPreparedLedger } from '../ledger/prepared.ts';
import { FREE_INPUT } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { freshCluster } from '../support/deployments.ts';
import { spawnGateway } from '../support/gateway.ts';
import { after, failWith, inTurn, stall } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';
import { gate, until } from '../support/waiting.ts';
import {
  anthropicBatches,
  anthropicResults,
  echo,
  ended,
  idsOf,
  LINE_COST,
  LINE_HOLD,
  paramsOf,
  submit,
  textOf,
} from './local.ts';

const AT_ONCE = 4;
const LOCAL = { provider: { batches: false }, price: FREE_INPUT };
const settings = { localBatchConcurrency: AT_ONCE, holdLease: '3s', limits: [{ window: 'total', usd: 1_000 }] };

/** A batch's hold has a micro-dollar for each line's rounding. */
const aboutLines = (count) => expect.closeTo(count * LINE_HOLD, -2);
const customIds = (lines) => lines.map(({ custom_id }) => custom_id);
const requestsOf = (client, ids) => ids.map((id) => ({ custom_id: id, params: paramsOf(client, id) }));
const started = (client, count) => until('the first lines', () => client.seen.length >= count);

/** Holds every line at the provider until the gate opens. */
function holdLines(client) {
  const release = gate();
  client.script(after(release.opened, echo));
  return release;
}

describe('A local batch', () => {
  const clock = testClock();
  const scene = new Scene({ settings: { ...settings, drainWait: '300ms' }, clock });

  const exact = { ...LOCAL, limits: [{ window: 'total', usd: (20.5 * LINE_HOLD) / 1e6 }] };
  scene.it("runs in a budget that its own hold fills, and writes OpenAI's files", exact, async (client) => {
    const release = gate();
    client.script(
      after(release.opened, (request, response) =>
        (textOf(request) === 'line-3' ? failWith(400) : echo)(request, response),
      ),
    );
    const ids = idsOf(20);
    const { id, status } = await submit(client, ids);
    await started(client, AT_ONCE);
    expect([status, client.seen.length]).toEqual(['in_progress', AT_ONCE]);
    expect(await client.limit()).toMatchObject({ spent: 0, held: aboutLines(20) });
    expect((await client.ask({ max_tokens: 100 })).status).toBe(429);
    expect((await client.gateway.admin(`/admin/jobs?tenant=${client.name}`)).body.data).toMatchObject([
      { id, kind: 'local-batch', state: 'running', heldMicros: aboutLines(16), openCalls: 16 },
    ]);
    release.open();

    const { batch, output, errors } = await ended(client, id);
    expect(batch).toMatchObject({
      status: 'completed',
      request_counts: { total: 20, completed: 19, failed: 1 },
      usage: { input_tokens: 19 * 7, output_tokens: 19 * 40 },
    });
    expect(output.map(({ custom_id, response }) => [custom_id, response.body.choices[0].message.content])).toEqual(
      ids.toSpliced(3, 1).map((each) => [each, `Re: ${each}`]),
    );
    expect(errors).toMatchObject([{ custom_id: 'line-3', error: null, response: { status_code: 400 } }]);
    expect(await client.limit()).toMatchObject({ spent: 19 * LINE_COST, held: 0 });
    expect((await client.gateway.admin('/admin/jobs')).body).toEqual({ data: [], next: null });
    const rows = await client.rows({ status: 'ok' });
    expect(rows.map(({ requestId }) => requestId).sort()).toEqual(
      output.map(({ response }) => response.request_id).sort(),
    );
    await expect(client.sdk.batches.cancel(id)).rejects.toMatchObject({ status: 409 });
  });

  const redacted = { price: FREE_INPUT, tenant: { redaction: { detect: ['email'] } } };
  scene.it("translates and redacts Anthropic's requests, and gives results in its form", redacted, async (client) => {
    const release = gate();
    client.script(
      after(release.opened, (request, response) =>
        (textOf(request) === 'bad' ? failWith(400) : echo)(request, response),
      ),
    );
    const batches = anthropicBatches(client);
    const requests = [
      { custom_id: 'mail', params: paramsOf(client, 'ada@example.com') },
      ...requestsOf(client, ['bad']),
    ];
    const { id } = await batches.create({ requests });
    await expect(batches.delete(id)).rejects.toThrow('has not ended');
    release.open();

    const { batch, results } = await anthropicResults(client, id);
    expect(batch.request_counts).toEqual({ processing: 0, succeeded: 1, errored: 1, canceled: 0, expired: 0 });
    expect(results).toMatchObject([
      { custom_id: 'mail', result: { type: 'succeeded', message: { content: [{ text: 'Re: ada@example.com' }] } } },
      {
        custom_id: 'bad',
        result: { type: 'errored', error: { type: 'error', error: { message: expect.any(String) } } },
      },
    ]);
    expect(client.seen.map(({ raw }) => raw).join()).not.toContain('ada@');
    await batches.delete(id);
    await expect(batches.retrieve(id)).rejects.toMatchObject({ status: 404 });
  });

  const tight = { ...LOCAL, limits: [{ window: 'total', usd: 0.1 }] };
  scene.it('keeps lines that set no output limit to the one that they were held for', tight, async (client) => {
    client.script(echo);
    const { id } = await submit(client, idsOf(10), () => ({ max_tokens: undefined }));
    expect((await ended(client, id)).output).toHaveLength(10);
    const limits = client.seen.map(({ body }) => body.max_tokens ?? body.max_completion_tokens);
    expect(Math.max(...limits)).toBeLessThanOrEqual(1_000);
  });

  const paced = { ...LOCAL, limits: [{ id: 'pace', rate: 'second', calls: 10, burst: 3 }] };
  scene.it("waits out its own rate limit and its provider's", paced, async (client) => {
    client.script(inTurn(failWith(429, { 'retry-after-ms': '10' }), echo));
    const { output } = await ended(client, (await submit(client, idsOf(5))).id);
    expect(customIds(output)).toEqual(idsOf(5));
    expect([client.seen.length, await client.spentMicros()]).toEqual([6, 5 * LINE_COST]);
  });

  scene.it('does not run a line again whose lost answer was charged', LOCAL, async (client) => {
    client.script((_, response) => response.end('not an answer'));
    const { errors } = await ended(client, (await submit(client, ['lost'])).id);
    expect([customIds(errors), client.seen.length]).toEqual([['lost'], 1]);
  });

  scene.it('finishes its running lines when cancelled, and starts no others', LOCAL, async (client) => {
    const release = holdLines(client);
    const openAi = await submit(client, idsOf(10));
    const anthropic = await anthropicBatches(client).create({ requests: requestsOf(client, idsOf(10)) });
    await started(client, 2 * AT_ONCE);
    expect((await client.sdk.batches.cancel(openAi.id)).status).toBe('cancelling');
    expect((await anthropicBatches(client).cancel(anthropic.id)).processing_status).toBe('canceling');
    release.open();

    const { batch, output, errors } = await ended(client, openAi.id);
    expect([batch.status, output.length]).toEqual(['cancelled', AT_ONCE]);
    expect(errors.map(({ error }) => error.code)).toEqual(Array(6).fill('batch_cancelled'));
    const { batch: counted, results } = await anthropicResults(client, anthropic.id);
    expect(counted.request_counts).toMatchObject({ succeeded: AT_ONCE, canceled: 6, errored: 0 });
    expect(results.filter(({ result }) => result.type === 'canceled')).toHaveLength(6);
    expect(await client.limit()).toMatchObject({ spent: 2 * AT_ONCE * LINE_COST, held: 0 });
  });

  scene.it('stops when its key is revoked', { ...LOCAL, otherKeys: { spare: {} } }, async (client) => {
    const release = holdLines(client);
    const { id } = await anthropicBatches(client).create({ requests: requestsOf(client, idsOf(10)) });
    await started(client, AT_ONCE);
    await client.gateway.admin(`/admin/tenants/${client.name}/keys/app/revoke`, { method: 'POST' });
    release.open();
    const { batch, results } = await anthropicResults(client.withKey('spare'), id);
    expect(batch.request_counts).toMatchObject({ succeeded: AT_ONCE, errored: 6 });
    expect(results.at(-1).result.error.error.type).toBe('authentication_error');
    expect(await client.withKey('spare').limit()).toMatchObject({ spent: AT_ONCE * LINE_COST, held: 0 });
  });

  scene.it("forgets an erased user's lines, whether done, running or waiting", LOCAL, async (client) => {
    const erase = (user) => client.gateway.admin('/admin/erasures', { body: { tenant: client.name, user } });
    const release = gate();
    client.script((request, response) =>
      (textOf(request) === 'line-0' ? echo : after(release.opened, echo))(request, response),
    );
    const { id } = await submit(client, idsOf(6), (line) => ({ user: /[015]/.test(line) ? 'ada' : 'bob' }));
    await started(client, AT_ONCE + 1);
    await erase('ada');
    release.open();
    const { batch, output, errors } = await ended(client, id);
    expect(customIds(output)).toEqual(['line-2', 'line-3', 'line-4']);
    expect(errors.map(({ error }) => error.code)).toEqual(Array(3).fill('erased'));
    expect(batch.request_counts).toEqual({ total: 6, completed: 3, failed: 3 });
    expect(client.seen.map(textOf)).not.toContain('line-5');
    await erase('bob');
    await expect(client.sdk.files.content(batch.output_file_id)).rejects.toMatchObject({ status: 404 });
  });

  scene.it('keeps the answers that come during a drain, and goes on after it', LOCAL, async (client) => {
    const release = gate();
    client.script(inTurn(stall, after(release.opened, echo)));
    const { id } = await submit(client, idsOf(10));
    await started(client, AT_ONCE);
    const restarted = client.gateway.restart();
    release.open();
    await restarted;
    const { output, errors } = await ended(client, id);
    expect(errors).toContainEqual(
      expect.objectContaining({
        custom_id: textOf(client.seen[0]),
        error: expect.objectContaining({ code: 'interrupted' }),
      }),
    );
    expect(customIds([...output, ...errors]).sort()).toEqual(idsOf(10));
    expect(client.seen.map(textOf).sort()).toEqual(idsOf(10));
    expect((await client.limit()).held).toBe(0);
  });

  scene.it('frees its hold when its tenant is removed', LOCAL, async (client) => {
    const { gateway, name } = client;
    const release = holdLines(client);
    await submit(client, idsOf(10));
    await started(client, AT_ONCE);
    const { [name]: _removed, ...tenants } = scene.config.tenants;
    gateway.rewriteConfig({ ...scene.config, tenants });
    await gateway.reload();
    release.open();
    await until('the end', async () => (await gateway.admin(`/admin/jobs?tenant=${name}`)).body.data.length === 0);
    expect([client.seen.length, await client.spentMicros()]).toEqual([AT_ONCE, AT_ONCE * LINE_COST]);
  });

  scene.it('frees its hold when the ledger is lost, and runs no line again', LOCAL, async (client) => {
    client.script(stall);
    await submit(client, idsOf(10));
    await started(client, AT_ONCE);
    await client.gateway.stop();
    rmSync(join(client.gateway.dataDir, 'ledger'), { recursive: true });
    await copyPreparedLedger(client.gateway.dataDir);
    await client.gateway.restart();
    await until('the release', async () => (await client.limit()).held === 0);
    expect([client.seen.length, (await client.limit()).spent]).toEqual([AT_ONCE, AT_ONCE * LINE_HOLD]);
  });

  const daily = {
    ...LOCAL,
    limits: [
      { id: 'money', window: 'total', usd: 1 },
      { id: 'pace', rate: 'hour', calls: 1, burst: 2 },
    ],
  };
  scene.it('expires after 24 hours, and frees the rest', daily, async (client) => {
    client.script(echo);
    const { id } = await submit(client, idsOf(5));
    await until(
      'the progress to show',
      async () => (await client.sdk.batches.retrieve(id)).request_counts.completed === 2,
    );
    clock.advance(86_400_000);
    const { batch, errors } = await ended(client, id);
    expect(batch).toMatchObject({ status: 'expired', request_counts: { total: 5, completed: 2, failed: 3 } });
    expect(errors.map(({ error }) => error.code)).toEqual(Array(3).fill('batch_expired'));
    expect(await client.limit('money')).toMatchObject({ spent: 2 * LINE_COST, held: 0 });
  });
});

/** Kills a process when 20 lines have their results and the next are at the provider. */
async function expectToSurvive(client, victim, afterKill) {
  const ids = idsOf(60);
  client.script((request, response) => client.seen.length <= 20 && echo(request, response));
  const { id } = await submit(client, ids);
  await started(client, 20 + AT_ONCE);
  await victim.kill();
  const lost = client.seen.slice(20).map(textOf);
  client.script(echo);
  await afterKill?.();

  const { output, errors } = await ended(client, id);
  expect(client.seen.map(textOf).sort()).toEqual(ids.toSorted());
  expect(customIds(output)).toEqual(ids.filter((each) => !lost.includes(each)));
  expect(errors.map(({ error }) => error.code)).toEqual(lost.map(() => 'interrupted'));
  expect(customIds(errors).sort()).toEqual(lost.sort());
  await until('the lost lines to be charged', async () => (await client.limit()).held === 0);
  expect((await client.limit()).spent).toBe(56 * LINE_COST + AT_ONCE * LINE_HOLD);
}

describe('A local batch on the embedded log', () => {
  const scene = new Scene({ settings, start: spawnGateway });

  scene.it('runs no line twice and loses none when its gateway is killed', LOCAL, (client) =>
    expectToSurvive(client, client.gateway, () => client.gateway.restart()),
  );
});

describeCluster('A local batch in a cluster', () => {
  const roles = ['ingress', 'decider', 'projector'];
  const scene = new Scene({ settings: { ...settings, holdLease: '6s' }, newCluster: freshCluster, roles });

  scene.it('runs in a worker, and in the ingress once no worker is left', LOCAL, async (client) => {
    const worker = await spawnGateway({ config: scene.config, cluster: scene.cluster, roles: ['worker'] });
    onTestFinished(() => worker.close());
    await expectToSurvive(client, worker);
  });
});
