import { afterAll, beforeAll, expect, it } from 'vitest';
import { MAX_OBJECTS } from '../../packages/cells/objects/state.ts';
import { startRelay } from '../ledger/relay.ts';
import { Site } from '../producers/site.ts';
import { requestLine, statusesOf } from '../producers/topics.ts';
import { CaseClient } from '../support/case-client.ts';
import { outcomeOf } from '../support/cases.ts';
import { type CuttableProxy, startCuttableProxy } from '../support/cuttable-proxy.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import { sendJson } from '../support/mock-provider.ts';
import { describeCluster } from '../support/services.ts';
import { until } from '../support/waiting.ts';
import { codeItem, messageItem, newId, reference, respond, responseWith } from './vendor.ts';

// The tests run in order: the third starts the projector, and the last two cut the second replica off.
describeCluster('Tenants in a cluster', () => {
  const limits = [{ id: 'cap', models: ['capped'], window: 'month', usd: 0.087_654 }];
  const site = new Site(
    { owner: {}, stranger: {}, capped: {}, long: { limits: [{ window: 'total', usd: 1 }] } },
    { roles: ['ingress', 'decider', 'worker'], settings: { limits } },
  );
  let relay: Awaited<ReturnType<typeof startRelay>>;
  let kafka: CuttableProxy;
  let second: Gateway;
  beforeAll(async () => {
    relay = await startRelay(site.cluster.databaseUrl);
    kafka = await startCuttableProxy(site.cluster.brokers, 'kafka');
    const cluster = { ...site.cluster, brokers: kafka.address, databaseUrl: relay.url };
    second = await startGateway({ config: site.config, cluster, roles: ['ingress'] });
  });
  afterAll(async () => {
    kafka.mend();
    await second.close();
    kafka.close();
    await relay.close();
  });

  const at = (gateway: Gateway, name: string) => new CaseClient(name, gateway, site.mock);

  async function itemMadeAt(gateway: Gateway): Promise<string> {
    const id = newId('msg');
    site.mock.on('owner', responseWith([messageItem(id)]));
    expect(outcomeOf(await respond(at(gateway, 'owner'), {}))).toBe('ok');
    site.mock.on('owner', responseWith([]));
    return id;
  }

  it('I9: an object has its owner on every replica, though the ledger has read nothing', async () => {
    const id = await itemMadeAt(site.gateway);
    expect(outcomeOf(await respond(at(second, 'stranger'), reference(id)))).toBe('404 not_found');
    expect(outcomeOf(await respond(at(second, 'owner'), reference(id)))).toBe('ok');
    expect(site.mock.seen('stranger')).toEqual([]);
  });

  it('Q12: a response and a conversation have their sizes on every replica, though the ledger has read nothing', async () => {
    // These tokens cost $0.60 of the cap of $1.
    const usage = { input_tokens: 300_000, output_tokens: 0 };
    const id = newId('resp');
    site.mock.on('long', (_, response) => sendJson(response, 200, { id, status: 'completed', output: [], usage }));
    expect(outcomeOf(await respond(at(site.gateway, 'long'), { conversation: 'conv_long' }))).toBe('ok');
    for (const fields of [{ conversation: 'conv_long' }, { previous_response_id: id }])
      expect(outcomeOf(await respond(at(second, 'long'), fields))).toBe('429 budget_exceeded');
    site.mock.on('long', responseWith([]));
    expect(outcomeOf(await respond(at(second, 'long'), { conversation: 'conv_short' }))).toBe('ok');
  });

  it('I9: the ledger speaks for what a cell has dropped, and only once it has read that far', async () => {
    const containers = Array.from({ length: MAX_OBJECTS.container + 1 }, () => newId('cntr'));
    site.mock.on('owner', responseWith(containers.map((container) => ({ ...codeItem(container), id: undefined }))));
    expect(outcomeOf(await respond(at(site.gateway, 'owner'), {}))).toBe('ok');
    site.mock.on('owner', responseWith([]));
    const naming = async (tenant: string, container: string) =>
      outcomeOf(await respond(at(second, tenant), { tools: [{ type: 'code_interpreter', container }] }));
    expect(await naming('stranger', containers.at(-1))).toBe('404 not_found');
    expect(await naming('stranger', containers[0])).toBe('503 ledger_unavailable');
    await site.start(['projector']);
    await until('the ledger to catch up', async () => (await site.gateway.calls({ tenant: 'long' })).length > 0);
    expect(await naming('stranger', containers[0])).toBe('404 not_found');
    expect(await naming('owner', containers[1])).toBe('ok');
    expect(site.mock.seen('stranger')).toEqual([]);
  });

  it("I9: an intake's record can name only its own tenant's object", async () => {
    const id = await itemMadeAt(second);
    for (const [name, status] of Object.entries({ owner: 200, stranger: 404 })) {
      const line = { custom_id: 'a', url: '/v1/responses', body: { model: name, ...reference(id) } };
      await site.topics.send(name, [JSON.stringify(line)]);
      expect(statusesOf(await site.topics.resultsFor(name, ['a']))).toEqual([status]);
    }
    expect(site.mock.seen('stranger')).toEqual([]);
  });

  it("I10: an intake's result has none of the organisation's figures", async () => {
    await site.topics.send('capped', [requestLine('capped', 'big', { n: 128, max_tokens: 4_000 })]);
    const [result] = await site.topics.resultsFor('capped', ['big']);
    expect(result.value.response.body.error).toMatchObject({ code: 'budget_exceeded', limit: { id: 'cap' } });
    expect(JSON.stringify(result)).not.toMatch(/87654|spent|held/);
  });

  it('I9: without the ledger, only a kind of object that a cell has dropped some of must wait', async () => {
    const unseen = await itemMadeAt(site.gateway);
    const [owner, stranger] = [at(second, 'owner'), at(second, 'stranger')];
    relay.cut();
    await until('the ledger to be down', async () => (await second.admin('/admin/spend')).status === 503);

    for (const fields of [reference(unseen), { previous_response_id: 'resp_1' }])
      expect(outcomeOf(await respond(stranger, fields))).toBe('404 not_found');
    const history = Array.from({ length: 500 }, () => messageItem(newId('msg')));
    const foreignFile = { input: [{ role: 'user', content: [{ type: 'input_file', file_id: 'file-1' }] }] };
    const search = { tools: [{ type: 'file_search', vector_store_ids: ['vs_1'] }] };
    for (const fields of [{ input: history, store: false }, { input: history }, reference(unseen), foreignFile, search])
      expect(outcomeOf(await respond(owner, fields))).toBe('ok');
    const unknown = await respond(stranger, { tools: [{ type: 'code_interpreter', container: newId('cntr') }] });
    expect(unknown.body.error).toMatchObject({
      code: 'ledger_unavailable',
      message: 'The gateway cannot reach its ledger, which this request needs. Try again shortly.',
    });
  });

  it('I9: a stream does not show an id whose owner cannot be put on record', async () => {
    const id = newId('msg');
    site.mock.on('owner', (request, response) => {
      kafka.cut();
      return responseWith([messageItem(id)])(request, response);
    });
    const { text } = await respond(at(second, 'owner'), { stream: true });
    expect(text).toContain('"code":"budget_unavailable"');
    expect(text).not.toMatch(/(?:resp|msg)_[0-9a-f]{32}/);
  });
});
