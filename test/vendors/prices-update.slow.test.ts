import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { CHAT, chatBody } from '../support/cases.ts';
import { runCommand } from '../support/command.ts';
import { freshCluster } from '../support/deployments.ts';
import { type Gateway, type GatewayOptions, startGateway } from '../support/gateway.ts';
import { listen, type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { tempFolder } from '../support/processes.ts';
import { describeCluster } from '../support/services.ts';
import { until } from '../support/waiting.ts';
import { genaiModel, genaiTable, liteEntry } from './price-tables.ts';

const KEY = 'tg-prices-0123456789abcdef';
const READER_KEY = 'tg-reader-0123456789abcdef';
const LISTED = 'gpt-5.2-2025-12-11';
/** The mock's answer has 1,000 tokens of input and 100 of output. */
const COSTS = { bundled: 3_150, updated: 3_900, written: 1_100, added: 7_800 };
const TABLE = genaiTable([genaiModel(LISTED, 3, 9), genaiModel('brand-new', 7, 8)]);

let mock: MockProvider;
beforeAll(async () => {
  mock = await startMockProvider();
});
afterAll(() => mock.close());

function configWith(...others: string[]): object {
  const alias = (model, fields = {}) => ({ targets: [{ provider: 'openai', model, ...fields }] });
  return {
    providers: { openai: { api: 'openai', baseUrl: mock.baseUrl, apiKey: 'key' } },
    models: {
      listed: alias(LISTED),
      written: alias(LISTED, { price: { input: 1, output: 1, cacheRead: 1 } }),
      ...Object.fromEntries(others.map((model) => [model, alias(model)])),
    },
    tenants: { acme: { keys: { app: { secret: KEY } } } },
    admins: { auditor: { secret: READER_KEY, role: 'reader' } },
  };
}

async function started(options: GatewayOptions): Promise<Gateway> {
  const gateway = await startGateway(options);
  onTestFinished(async () => void (await gateway.close()));
  return gateway;
}

function saved(content: unknown): string {
  const path = join(tempFolder(), 'prices.json');
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

/** What the ledger says that one call cost. */
async function costOf(gateway: Gateway, model: string): Promise<number> {
  const reply = await gateway.post(CHAT, KEY, chatBody(model));
  expect(reply.status, reply.text).toBe(200);
  const [call] = await gateway.calls({ requestId: reply.headers.get('x-tollgate-request-id') });
  return call.costMicros;
}

describe('V19: tollgate prices update', () => {
  let gateway: Gateway;
  const update = (...args: string[]) => gateway.cli('prices', 'update', ...args);
  beforeAll(async () => {
    gateway = await startGateway({ config: configWith() });
  });
  afterAll(() => gateway.close());

  it('shows the configured targets first, and a dry run changes nothing', async () => {
    const { code, stdout } = await update(saved(TABLE), '--dry-run');
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /openai\/gpt-5.2-2025-12-11 +input +1.75 +3\n.*keeps its written price.*brand-new.*dry run/s,
    );
    expect(await costOf(gateway, 'listed')).toBe(COSTS.bundled);
  });

  it.each([
    ['an empty file', '', 'is empty'],
    ['a file that is cut short', JSON.stringify(TABLE).slice(0, -9), 'was cut short'],
    ['a web page', '<!doctype html>', 'is a web page'],
    ['an empty list', '[]', 'Nothing was changed'],
    ['a table that makes the model free', { [LISTED]: liteEntry(0, 0) }, 'no usable price'],
  ])('refuses %s', async (_kind, content, cause) => {
    expect(await update(saved(content))).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    expect((await gateway.admin('/admin/prices')).body.packed).toBeNull();
  });

  it('refuses a date in the future, and a reader', async () => {
    expect((await update(saved(TABLE), '--as-of', '2090-01-01')).stderr).toContain('is in the future');
    expect((await gateway.post('/admin/prices', READER_KEY, { source: 'a', table: TABLE })).status).toBe(403);
  });

  it('prices later calls by the table, apart from written prices, and records the change once', async () => {
    expect((await update(saved(TABLE))).stdout).toContain('Recorded');
    expect([await costOf(gateway, 'listed'), await costOf(gateway, 'written')]).toEqual([COSTS.updated, COSTS.written]);
    expect((await gateway.calls({ model: 'listed' })).map(({ costMicros }) => costMicros)).toEqual([
      COSTS.bundled,
      COSTS.updated,
    ]);
    expect((await update(saved(TABLE))).stdout).toContain('in use already');
    const { data } = (await gateway.admin('/admin/changes?kind=prices')).body;
    expect(data).toMatchObject([{ before: null, after: { source: 'prices.json', models: 2 } }]);
  });

  it('lets a target name a model that only the table prices, in check, doctor, a reload and a start', async () => {
    gateway.rewriteConfig(configWith('brand-new'));
    const elsewhere = await runCommand(['check', '--config', gateway.configFile]);
    expect(elsewhere).toMatchObject({ code: 1, stderr: expect.stringContaining('tollgate prices update') });
    const asking = { TOLLGATE_URL: gateway.url, TOLLGATE_ADMIN_KEY: READER_KEY };
    expect((await runCommand(['check', '--config', gateway.configFile], { env: asking })).code).toBe(0);
    await gateway.reload();
    expect(await costOf(gateway, 'brand-new')).toBe(COSTS.added);
    await gateway.stop();
    expect((await runCommand(['check'], { cwd: gateway.folder })).code).toBe(0);
    expect((await runCommand(['doctor'], { cwd: gateway.folder })).stdout).toContain('tollgate.yaml is valid');
    await gateway.restart();
    expect([await costOf(gateway, 'listed'), await costOf(gateway, 'brand-new')]).toEqual([COSTS.updated, COSTS.added]);
  });

  it('does not drop the table that a target needs', async () => {
    const { code, stderr } = await update(saved({ other: liteEntry(1, 1) }), '--replace');
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringContaining('openai/brand-new would be left without a price'),
    });
  });

  it("takes LiteLLM's table from a URL, with its limits and retirements, and keeps the URL's secret", async () => {
    const entry = liteEntry(7, 8, { max_output_tokens: 777, deprecation_date: '2026-01-01' });
    const server = createServer(({ url }, response) => {
      if (url.startsWith('/latest')) response.writeHead(302, { location: '/table.json' }).end();
      else response.writeHead(url === '/table.json' ? 200 : 404).end(JSON.stringify({ 'brand-new': entry }));
    });
    const origin = await listen(server);
    onTestFinished(() => void server.close());
    expect((await update(`${origin}/missing`)).stderr).toContain('the server answered 404');
    expect((await update(`${origin}/latest?token=hidden`)).code).toBe(0);
    const { stdout } = await gateway.cli('prices', 'list');
    expect(stdout).toContain(`${origin}/latest `);
    expect(stdout + gateway.output).not.toContain('hidden');
    await costOf(gateway, 'brand-new');
    expect(mock.seen('brand-new').at(-1).body.max_completion_tokens).toBe(777);
    await gateway.reload();
    const warning = 'was retired on 2026-01-01';
    for (const output of [gateway.output, (await gateway.cli('check')).stderr, (await gateway.cli('doctor')).stdout]) {
      expect(output).toContain(warning);
    }
    expect((await gateway.cli('models', 'retiring')).stdout).toContain('openai/brand-new has retired');
  });

  it('is in a backup, and in an export that verifies', async () => {
    const folder = tempFolder();
    const [backup, dataDir, exported] = ['backup', 'data', 'events.jsonl'].map((name) => join(folder, name));
    writeFileSync(exported, (await gateway.cli('audit', 'export')).stdout);
    for (const args of [
      ['audit', 'verify', exported],
      ['audit', 'replay', exported, '--what-if', gateway.configFile],
      ['backup', backup],
      ['restore', backup, '--data-dir', dataDir],
    ]) {
      const { code, stderr } = await gateway.cli(...args);
      expect(code, stderr).toBe(0);
    }
    const restored = await started({ config: configWith('brand-new'), dataDir });
    expect(await costOf(restored, 'brand-new')).toBe(COSTS.added);
  });
});

describeCluster('V19: tollgate prices update, on Kafka', () => {
  it('reaches a running replica, and one that starts later', async () => {
    const cluster = await freshCluster();
    const [one, other] = await Promise.all([1, 2].map(() => started({ config: configWith(), cluster })));
    const { code, stderr } = await one.cli('prices', 'update', saved(TABLE));
    expect(code, stderr).toBe(0);
    await until('the other replica to hear', () => other.output.includes('the price tables were updated'));
    expect(await costOf(other, 'listed')).toBe(COSTS.updated);
    const later = await started({ config: configWith('brand-new'), cluster, roles: ['ingress'] });
    expect(await costOf(later, 'brand-new')).toBe(COSTS.added);
  });
});
