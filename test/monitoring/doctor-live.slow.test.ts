import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { targetOf } from '../dialects/rig.ts';
import { configOf, PROVIDER_KEY, STANDARD_PRICE } from '../support/cases.ts';
import { tollgate } from '../support/gateway.ts';
import { sendJson, startMockProvider } from '../support/mock-provider.ts';
import { tempFolder } from '../support/processes.ts';
import { refusingUrl } from '../support/streams.ts';
import { KINDS, Vendors } from '../support/vendors/server.ts';

/** The mock vendors report 1,000 tokens in and 100 out. */
const CALL_USD = (1_000 * STANDARD_PRICE.input + 100 * STANDARD_PRICE.output) / 1e6;

const vendors = await Vendors.start();
const mock = await startMockProvider(({ method, body }, response) => {
  if (method === 'GET') return sendJson(response, 200, { data: [{ id: 'broke' }, { id: 'silent' }] });
  if (body.model === 'broke') {
    const message = `You exceeded your current quota with ${PROVIDER_KEY}.\n\u001b[2J`;
    return sendJson(response, 429, { error: { code: 'insufficient_quota', message } });
  }
  sendJson(response, 200, {
    choices: [{ index: 0, message: { role: 'assistant', content: 'Hi' }, finish_reason: 'stop' }],
  });
});
beforeEach(() => {
  vendors.reset();
  vendors.always = undefined;
});
afterAll(() => Promise.all([mock.close(), vendors.close()]));

async function doctor(config: object, ...aliases: string[]) {
  const cwd = tempFolder();
  writeFileSync(join(cwd, 'tollgate.yaml'), JSON.stringify(config));
  const result = await tollgate(['doctor', '--live', ...aliases], { cwd });
  expect(readdirSync(cwd)).toEqual(['tollgate.yaml']);
  return result;
}

function atVendors(aliases: Record<string, object>) {
  const used = Object.values(aliases).map(({ provider }) => [provider, vendors.providers[provider]]);
  const models = Object.entries(aliases).map(([name, target]) => [name, { targets: [target] }]);
  return { providers: Object.fromEntries(used), models: Object.fromEntries(models) };
}

const modelCalls = () => vendors.requests.filter(({ prompt, text, path }) => prompt && !/count/i.test(path) && text);
const line = (level: string, alias: string, text: string) => new RegExp(`^${level} +${alias} \\(.*\\): ${text}`, 'm');

describe('tollgate doctor --live', () => {
  it('tries text, a stream, a tool loop and a schema on every kind of provider, and adds up what they cost', async () => {
    const aliases = Object.fromEntries(KINDS.map((kind) => [kind, targetOf(kind)]));
    const { stdout } = await doctor(atVendors({ ...aliases, again: targetOf('openai', { weight: 2 }) }));
    for (const kind of KINDS) {
      for (const trial of ['text', 'stream', 'schema']) {
        expect(stdout).toMatch(line('ok', kind, `${trial}: works .*\\$${CALL_USD.toFixed(6)} for 1 call[\\];]`));
      }
      expect(stdout).toMatch(line('ok', kind, `tool loop: works .*\\$${(2 * CALL_USD).toFixed(6)} for 2 calls[\\];]`));
    }
    const calls = 5 * KINDS.length;
    expect(modelCalls().map(({ prompt }) => prompt?.outputLimit)).toEqual(Array(calls).fill(1_024));
    expect(stdout).toContain(`live calls: $${(calls * CALL_USD).toFixed(6)} for ${calls} calls.`);
  });

  it('tries an embeddings model with embeddings, and only the aliases that are named', async () => {
    const vectors = targetOf('openai', { model: 'text-embedding-3-small' });
    const titan = targetOf('bedrock', { model: 'amazon.titan-embed-text-v2:0' });
    const { stdout } = await doctor(atVendors({ vectors, titan, other: targetOf('anthropic') }), 'vectors', 'titan');
    for (const alias of ['vectors', 'titan']) expect(stdout).toMatch(line('ok', alias, 'embeddings: works'));
    expect(modelCalls()).toEqual([]);
  });

  it('calls nothing if an alias is unknown', async () => {
    const { code, stderr } = await doctor(atVendors({ smart: targetOf('anthropic') }), 'smart', 'smrat');
    expect([code, modelCalls()]).toEqual([1, []]);
    expect(stderr).toContain('There is no model "smrat". Known models: smart.');
  });

  it('warns of a model that answers, but not as it was asked to', async () => {
    vendors.always = ({ prompt }) => {
      if (prompt?.stream) return { reply: { truncated: true } };
      const calls = [{ name: 'get_gate', arguments: '{"city":"Paris"}' }];
      return { reply: prompt?.tools.length && !prompt.results.length ? { calls } : { text: ['Paris'] } };
    };
    const { code, stdout } = await doctor(atVendors({ smart: targetOf('anthropic') }));
    expect(stdout).toMatch(line('warn', 'smart', 'stream: the answer has no text: it reached the output limit'));
    expect(stdout).toMatch(line('warn', 'smart', "tool loop: the answer does not use the tool's result"));
    expect(stdout).toMatch(line('warn', 'smart', 'schema: the answer does not follow the schema'));
    expect(code).toBe(0);
  });

  it('names the cause of a failure, stops calling that target, and shows no key', async () => {
    const away = { provider: { baseUrl: await refusingUrl(mock) } };
    const { code, stdout } = await doctor(configOf(mock, { broke: {}, silent: {}, away }));
    expect(stdout).toMatch(line('FAIL', 'broke', "text: 429 \\(You exceeded .*Check the account's credit"));
    expect(mock.requests.filter(({ body }) => body?.model === 'broke')).toHaveLength(1);
    expect(stdout).toMatch(line('FAIL', 'away', 'text: .*ECONNREFUSED.*\\$0.000000 for 1 call\\]'));
    expect(stdout).toMatch(line('warn', 'silent', 'text: works, but .*estimate.*whose cost is not known'));
    expect(stdout).toMatch(line('warn', 'silent', 'tool loop: the model did not call the tool'));
    expect(stdout).toMatch(line('FAIL', 'silent', 'stream: '));
    for (const hidden of [PROVIDER_KEY, '\u001b']) expect(stdout).not.toContain(hidden);
    expect(code).toBe(1);
  });
});
