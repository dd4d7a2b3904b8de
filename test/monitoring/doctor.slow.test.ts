import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { configOf, PROVIDER_KEY, STANDARD_PRICE } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { startGateway, tollgate } from '../support/gateway.ts';
import { sendJson, startMockProvider } from '../support/mock-provider.ts';
import { tempFolder } from '../support/processes.ts';
import { describeCluster } from '../support/services.ts';
import { refusingUrl } from '../support/streams.ts';
import { Vendors } from '../support/vendors/server.ts';

const vendors = await Vendors.start();
const mock = await startMockProvider(({ path, headers }, response) => {
  const key = headers.authorization ?? headers['api-key'] ?? headers['x-goog-api-key'];
  if (!String(key).endsWith(PROVIDER_KEY)) return sendJson(response, 401, { error: { message: `Bad key ${key}` } });
  if (path === '/v1beta/models/gemini') return sendJson(response, 200, { name: 'models/gemini' });
  if (/^(\/openai)?\/v1\/models$/.test(path)) return sendJson(response, 200, { data: [{ id: 'good' }] });
  sendJson(response, 404, { error: { message: 'Not found' } });
});
afterAll(() => Promise.all([mock.close(), vendors.close()]));

async function doctor(config: object | string, env = {}) {
  const cwd = tempFolder();
  writeFileSync(join(cwd, 'tollgate.yaml'), typeof config === 'string' ? config : JSON.stringify(config));
  const { code, stdout } = await tollgate(['doctor'], { cwd, env });
  expect(readdirSync(cwd)).toEqual(['tollgate.yaml']);
  return { code, stdout };
}

it('passes every kind of provider, with requests that are free', async () => {
  const { anthropic, bedrock } = vendors.providers;
  const config = configOf(mock, {
    good: {},
    azure: { provider: { api: 'azure', baseUrl: mock.origin } },
    gemini: { provider: { api: 'gemini', baseUrl: mock.origin } },
    claude: { provider: anthropic },
  });
  config.providers.aws = bedrock;
  config.models.aws = {
    targets: [{ provider: 'aws', model: 'anthropic.x', price: STANDARD_PRICE, maxOutputTokens: 9 }],
  };
  const { code, stdout } = await doctor(config);
  for (const name of Object.keys(config.providers))
    expect(stdout).toMatch(new RegExp(`^ok +provider ${name}: .* accepts the key`, 'm'));
  expect(code).toBe(0);
  expect(mock.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
  expect(vendors.requests.filter(({ path }) => !/count[_-]tokens$/.test(path))).toEqual([]);
});

it("passes the clouds' models, and names one that Vertex lacks", async () => {
  const { vertex, foundry } = vendors.providers;
  const targets = [
    ['vertex', 'gemini-3.5-flash'],
    ['vertex', 'claude-opus-5-5'],
    ['vertex', 'gemini-missing'],
    ['foundry', 'claude-opus-5-5'],
    ['elsewhere', 'gemini-3.5-flash'],
  ].map(([provider, model]) => ({ provider, model, price: STANDARD_PRICE, maxOutputTokens: 9 }));
  const providers = { vertex, foundry, elsewhere: { ...vertex, project: 'another' } };
  const { stdout } = await doctor({ providers, models: { clouds: { targets } } });
  expect(stdout).toMatch(/^ok +provider vertex: .* accepts the key; it has gemini-3.5-flash, claude-opus-5-5$/m);
  expect(stdout).toMatch(/^FAIL +provider vertex: It does not offer gemini-missing/m);
  expect(stdout).toMatch(/^ok +provider foundry: .* accepts the key; it has claude-opus-5-5$/m);
  expect(stdout).toMatch(/^FAIL +provider elsewhere: .*403.*project and location/m);
  expect(vendors.requests.filter(({ path }) => !/count[_-]?tokens/i.test(path))).toEqual([]);
});

it('says what to fix at a provider, and shows no key', async () => {
  const { code, stdout } = await doctor(
    configOf(mock, {
      missing: {},
      key: { provider: { apiKey: 'wrong-secret-0123456789' } },
      path: { provider: { baseUrl: mock.origin } },
      away: { provider: { baseUrl: await refusingUrl(mock) } },
    }),
  );
  expect(stdout).toMatch(/^FAIL +provider missing: It does not list missing/m);
  expect(stdout).toMatch(/^FAIL +provider key: .*401.*Check apiKey/m);
  expect(stdout).toMatch(/^FAIL +provider path: .*usually ends in \/v1/m);
  expect(stdout).toMatch(/^FAIL +provider away: Cannot reach/m);
  expect(stdout).not.toContain('wrong-secret');
  expect(code).toBe(1);
});

it('goes on after a broken file, and names servers that do not answer', async () => {
  const { host } = new URL(await refusingUrl(mock));
  const env = { TOLLGATE_KAFKA_BROKERS: host, TOLLGATE_DATABASE_URL: `postgres://app:hunter22@${host}/ledger` };
  const { code, stdout } = await doctor('modles: {}', env);
  expect(stdout).toMatch(/^FAIL +configuration: .*tollgate.yaml:1.*models/ms);
  expect(stdout).toMatch(/^FAIL +Kafka: .*TOLLGATE_KAFKA_BROKERS/m);
  expect(stdout).toMatch(/^FAIL +PostgreSQL: .*Check that PostgreSQL is running/m);
  expect(stdout).not.toContain('hunter22');
  expect(code).toBe(1);
});

describeCluster('On a cluster', () => {
  it("tells new from installed, and notices another log's ledger", async () => {
    const config = configOf(mock, { good: {} });
    const cluster = await freshCluster();
    const other = await freshCluster();
    const envOf = ({ brokers, topicPrefix, databaseUrl }) => ({
      TOLLGATE_KAFKA_BROKERS: brokers,
      TOLLGATE_TOPIC_PREFIX: topicPrefix,
      TOLLGATE_DATABASE_URL: databaseUrl,
    });
    expect(await doctor(config, envOf(cluster))).toEqual({
      code: 0,
      stdout: expect.stringMatching(/the first start will make the topics.*will get its tables/s),
    });
    await Promise.all([cluster, other].map(async (each) => (await startGateway({ config, cluster: each })).close()));
    expect(await doctor(config, envOf(cluster))).toEqual({
      code: 0,
      stdout: expect.stringMatching(/12 partitions and the right settings.*one replica.*holds a ledger/s),
    });
    expect(await doctor(config, envOf({ ...cluster, databaseUrl: other.databaseUrl }))).toEqual({
      code: 1,
      stdout: expect.stringContaining('The ledger was made from another log'),
    });
  });
});
