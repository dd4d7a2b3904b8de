import Anthropic from '@anthropic-ai/sdk';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { type Gateway, startGateway } from '../support/gateway.ts';
import { type MockProvider, sendJson, startMockProvider } from '../support/mock-provider.ts';
import { describePython, PYTHON_TIMEOUT_MS, runPython } from '../support/python.ts';

const KEY = 'tg-models-0123456789abcdef';
const ANSWERED_AS = 'claude-haiku-4-5-20251001';

const LIST_STRICTLY = `
import json, sys, anthropic, openai
url, key = sys.argv[1:]
claude = anthropic.Anthropic(base_url=url, api_key=key, _strict_response_validation=True)
gpt = openai.OpenAI(base_url=url + "/v1", api_key=key, _strict_response_validation=True)
listed = [*claude.models.list(), claude.models.retrieve("${ANSWERED_AS}"), *claude.beta.models.list(lifecycle=["retired"])]
print(json.dumps({
    "claude": [[m.id, m.max_input_tokens, m.max_tokens, m.lifecycle] for m in listed],
    "gpt": [[m.id, m.shutdown_date] for m in [*gpt.models.list(), gpt.models.retrieve("old")]],
}))
`;

let mock: MockProvider;
let gateway: Gateway;

beforeAll(async () => {
  const content = [{ type: 'text', text: 'Hello' }];
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: 'msg_1', type: 'message', role: 'assistant', content, stop_reason: 'end_turn', usage };
  mock = await startMockProvider((_, response) => sendJson(response, 200, { ...message, model: ANSWERED_AS }));
  const alias = (model) => ({ targets: [{ provider: 'claude', model }] });
  const config = {
    providers: { claude: { api: 'anthropic', baseUrl: mock.origin, apiKey: 'key' } },
    models: { smart: alias('claude-haiku-4-5'), old: alias('claude-sonnet-4-5'), dear: alias('claude-opus-5') },
    tenants: { acme: { keys: { app: { secret: KEY, models: ['smart', 'old'] } } } },
  };
  gateway = await startGateway({ config });
});
afterAll(() => Promise.all([mock.close(), gateway?.close()]));

it('V15: a conversation resumes under the name that its answer carried, and reaches no other model', async () => {
  const { messages } = new Anthropic({ baseURL: gateway.url, apiKey: KEY, maxRetries: 0 });
  const ask = (model) => messages.create({ model, max_tokens: 20, messages: [{ role: 'user', content: 'Hi' }] });
  const { model } = await ask('smart');
  expect(model).toBe(ANSWERED_AS);
  await ask(model);
  await expect(ask('claude-opus-5')).rejects.toThrow('There is no model');
  expect(mock.requests.map(({ body }) => body.model)).toEqual(['claude-haiku-4-5', 'claude-haiku-4-5']);
  expect(await gateway.calls({ model: 'smart' })).toHaveLength(2);
});

it('V19: a start warns of a retired model and of an old table', () => {
  expect(gateway.output).toMatch(/claude-sonnet-4-5\\" was retired on 2026-11-30/);
  expect(gateway.output).toMatch(/priced by a table that is \d+ days old/);
  expect(gateway.output).not.toContain('the price tables were updated');
});

describePython('V15: /v1/models', () => {
  it("passes both Python SDKs' strict validation", { timeout: PYTHON_TIMEOUT_MS }, async () => {
    const smart = ['smart', 200_000, 64_000, 'active'];
    const old = ['old', 200_000, 64_000, 'retired'];
    expect(JSON.parse(await runPython(['-c', LIST_STRICTLY, gateway.url, KEY]))).toEqual({
      claude: [smart, old, smart, old],
      gpt: [
        ['smart', null],
        ['old', '2026-11-30'],
        ['old', '2026-11-30'],
      ],
    });
  });
});
