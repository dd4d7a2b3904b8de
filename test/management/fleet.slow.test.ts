import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import pg from 'pg';
import { Webhook } from 'standardwebhooks';
import { afterAll, describe, expect, it } from 'vitest';
import { ask, CHAT, chatBody, keyOf, outcomeOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { listen } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';
import { times, until } from '../support/waiting.ts';

const SECRETS = ['old', 'new'].map((seed) => `whsec_${Buffer.from(seed.repeat(8)).toString('base64')}`);

/** Answers 500 to the first attempt of each alert under `/flaky`. */
const received = [];
const receiver = createServer(async (request, response) => {
  const { url: path, headers } = request;
  const body = await text(request);
  const isRepeat = received.some((earlier) => earlier.path === path && earlier.body === body);
  received.push({ path, headers, body, alert: JSON.parse(body) });
  response.writeHead(path.startsWith('/flaky') && !isRepeat ? 500 : 204).end();
});
const origin = await listen(receiver);
afterAll(() => void receiver.close().closeAllConnections());

const at = (path) => received.filter((each) => each.path === path);
const summaries = (path) =>
  at(path)
    .map(({ alert }) => `${alert.data.tenant} ${alert.type}`)
    .toSorted();
const webhook = (path, fields = {}) => ({ url: origin + path, secret: SECRETS, ...fields });

describe('Alerts from an embedded gateway', () => {
  const alerts = { all: webhook('/all'), picky: webhook('/picky', { tenants: ['acme'], states: 'exhausted' }) };
  const scene = new Scene({
    settings: { alerts, limits: [{ id: 'everyone', window: 'total', calls: 100, warnAt: 0.03 }] },
  });
  for (const name of ['acme', 'beta']) scene.add({ limits: [{ window: 'total', calls: 2, warnAt: 0.5 }] }, name);

  it('go to each webhook that asks for them, signed with each of its secrets', async () => {
    for (const name of ['beta', 'acme']) await times(3, () => ask(scene.gateway, name), 1);
    await until('the alerts', () => at('/all').length >= 5 && at('/picky').length >= 1);
    expect(summaries('/all')).toEqual([
      'acme budget.exhausted',
      'acme budget.warning',
      'beta budget.exhausted',
      'beta budget.warning',
      'null budget.warning',
    ]);
    const [{ body, headers }, ...others] = at('/picky');
    expect(others).toEqual([]);
    for (const secret of SECRETS) {
      expect(new Webhook(secret).verify(body, headers)).toMatchObject({
        id: headers['webhook-id'],
        type: 'budget.exhausted',
        data: { tenant: 'acme', budget: { unit: 'calls', limit: 2, spent: 2 } },
      });
    }
  });
});

describeCluster('Two replicas on Kafka', () => {
  const scene = new Scene({
    newCluster: freshCluster,
    replicas: 2,
    settings: { alerts: { pager: webhook('/flaky') } },
  });
  const capped = ['a', 'b', 'c', 'd', 'e', 'f'];
  for (const name of [...capped, 'after-rebuild', 'after-loss'])
    scene.add({ limits: [{ window: 'total', calls: 1 }] }, name);
  scene.add({}, 'acme');
  const callBoth = (secret) =>
    Promise.all(scene.gateways.map(async (gateway) => outcomeOf(await gateway.post(CHAT, secret, chatBody('acme')))));

  it("accept a new key, and refuse a revoked one, at each replica's next call", async () => {
    for (const [index, gateway] of [...scene.gateways, ...scene.gateways].entries()) {
      const { secret } = (await gateway.admin('/admin/tenants/acme/keys', { body: { name: `k${index}` } })).body;
      expect(await callBoth(secret)).toEqual(['ok', 'ok']);
      await gateway.admin(`/admin/tenants/acme/keys/k${index}`, { method: 'DELETE' });
      expect(await callBoth(secret)).toEqual(Array(2).fill('401 invalid_api_key'));
    }
    await scene.gateway.admin('/admin/tenants/acme/keys/app/revoke', { method: 'POST' });
    expect(await callBoth(keyOf('acme'))).toEqual(Array(2).fill('401 invalid_api_key'));
    expect(scene.mock.seen('acme')).toHaveLength(8);
  });

  it('lose none of several changes that are made at once', async () => {
    await scene.gateway.admin('/admin/tenants', { body: { name: 'busy' } });
    const patch = (index) =>
      scene.gateways[index % 2].admin('/admin/tenants/busy', { method: 'PATCH', body: { tags: { [index]: 'set' } } });
    expect((await times(6, patch)).map(outcomeOf)).toEqual(Array(6).fill('ok'));
    expect(Object.keys((await scene.gateway.admin('/admin/tenants/busy')).body.tags)).toHaveLength(6);
  });

  /** Each alert is refused once and then taken. */
  async function expectAlertsOf(tenants) {
    const expected = tenants.flatMap((name) => Array(2).fill(`${name} budget.exhausted`)).toSorted();
    await until(
      'the alerts',
      () => summaries('/flaky').filter((each) => each.startsWith(`${tenants.at(-1)} `)).length > 1,
    );
    await until('the other alerts', () => at('/flaky').length >= expected.length);
    expect(summaries('/flaky')).toEqual(expected);
    expect(new Set(at('/flaky').map(({ headers }) => headers['webhook-id'])).size).toBe(tenants.length);
  }

  it('send one alert for each crossing between them, and retry it under the same id', async () => {
    await Promise.all(capped.flatMap((name) => scene.gateways.map((gateway) => ask(gateway, name))));
    await expectAlertsOf(capped);
  });

  it('send nothing again when the ledger is rebuilt', async () => {
    await scene.gateway.admin('/admin/ledger/rebuild', { method: 'POST' });
    await until('the rebuild', async () => (await scene.gateway.admin('/admin/ledger')).body.lag === 0);
    await ask(scene.gateway, 'after-rebuild');
    await expectAlertsOf([...capped, 'after-rebuild']);
  });

  it('send nothing again when the record of deliveries is lost', async () => {
    const database = new pg.Client(scene.cluster.databaseUrl);
    await database.connect();
    await database.query('DELETE FROM alert_deliveries; DELETE FROM alert_cursors');
    await until('new cursors', async () => (await database.query('SELECT FROM alert_cursors')).rowCount > 0);
    await database.end();
    await ask(scene.gateway, 'after-loss');
    await expectAlertsOf([...capped, 'after-rebuild', 'after-loss']);
  });
});
