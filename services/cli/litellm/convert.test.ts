import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseConfig } from '../../gateway/load-config.ts';
import { convertLitellm } from './convert.ts';

const deployment = (name, model, params = {}, info = undefined) => ({
  model_name: name,
  litellm_params: { model, ...params },
  model_info: info,
});
const sampleOf = (name) => (/BASE|^X$/.test(name) ? 'http://127.0.0.1:9' : /REGION/.test(name) ? 'us-east-1' : name);

/** Every conversion must load, given its variables. */
function imported(litellm, defaultPrice?) {
  const { text, variables, notes } = convertLitellm(stringify(litellm), 'in.yaml', defaultPrice);
  const { config } = parseConfig(text, 'out.yaml', Object.fromEntries(variables.map((name) => [name, sampleOf(name)])));
  expect(text).not.toContain('hunter2');
  for (const note of notes) expect(text).toContain(note);
  return { config, written: parse(text), notes: notes.join('\n') };
}

const routesOf = ({ models }) =>
  Object.fromEntries(Object.entries(models).map(([name, { targets }]) => [name, targets.map(({ model }) => model)]));

test('deployments become providers with the addresses and credentials that LiteLLM would use', () => {
  const { written } = imported({
    credential_list: [
      {
        credential_name: 'eu',
        credential_values: { api_key: 'os.environ/EU', api_base: 'https://eu.openai.azure.com/' },
      },
    ],
    model_list: [
      deployment('a', 'gpt-4o'),
      deployment('b', 'openai/gpt-4o-mini'),
      deployment('c', 'azure/gpt-4o', { litellm_credential_name: 'eu', api_version: '2024-10-21', timeout: 30 }),
      deployment('d', 'bedrock/converse/us.amazon.nova-pro-v1:0', { aws_region_name: 'us-west-2' }),
      deployment('e', 'ollama_chat/llama3', { api_base: 'os.environ/OLLAMA_BASE' }),
      deployment('f', 'claude-haiku-4-5', { api_key: 'hunter2', api_base: 'https://api.anthropic.com/v1/messages' }),
    ],
  });
  expect(written.providers).toEqual({
    openai: { api: 'openai', apiKey: '${OPENAI_API_KEY}' },
    azure: {
      api: 'azure',
      baseUrl: 'https://eu.openai.azure.com',
      apiKey: '${EU}',
      apiVersion: '2024-10-21',
      timeouts: { firstToken: '30s' },
    },
    bedrock: {
      api: 'bedrock',
      accessKeyId: '${AWS_ACCESS_KEY_ID}',
      secretAccessKey: '${AWS_SECRET_ACCESS_KEY}',
      awsRegion: 'us-west-2',
    },
    ollama: { api: 'openai-compatible', preset: 'ollama', baseUrl: '${OLLAMA_BASE}/v1' },
    anthropic: { api: 'anthropic', baseUrl: 'https://api.anthropic.com', apiKey: '${ANTHROPIC_API_KEY_1}' },
  });
});

test('a vendor with a preset gets it, with its address and its prices', () => {
  const { written } = imported({
    model_list: [deployment('a', 'deepseek/deepseek-v4-pro'), deployment('b', 'ollama/qwen3')],
  });
  expect(written.providers).toEqual({
    deepseek: { api: 'openai-compatible', preset: 'deepseek', apiKey: '${DEEPSEEK_API_KEY}' },
    ollama: { api: 'openai-compatible', preset: 'ollama' },
  });
  expect(written.models.a.targets).toEqual([{ provider: 'deepseek', model: 'deepseek-v4-pro' }]);
});

test('Vertex and Foundry carry over', () => {
  const model_list = [
    deployment('a', 'vertex_ai/gemini-3.8-flash', { vertex_project: 'mine', vertex_credentials: 'hunter2' }),
    deployment('b', 'azure_ai/claude-haiku-4-5', { api_base: 'https://models.services.ai.azure.com/anthropic' }),
    deployment('c', 'vertex_ai/meta/llama-4'),
  ];
  const { written, notes } = imported({ model_list }, { input: 1, output: 1 });
  expect(written.providers).toEqual({
    vertex_ai: { api: 'vertex', project: 'mine', location: 'us-central1', auth: 'ambient' },
    azure_ai: { api: 'azure', baseUrl: 'https://models.services.ai.azure.com', apiKey: '${AZURE_AI_API_KEY}' },
  });
  expect(notes).toContain('vertex_credentials');
  expect(notes).toContain('"meta/llama-4" is not among');
});

test('groups, their order and their fallbacks become ordered targets', () => {
  const { config, notes } = imported({
    model_list: [
      deployment('smart', 'gpt-4.1', { order: 2 }),
      deployment('smart', 'gpt-4o', { order: 1 }),
      deployment('claude-*', 'claude-haiku-4-5'),
      deployment('cheap', 'gpt-4o-mini'),
    ],
    router_settings: {
      fallbacks: [{ smart: ['claude-*', 'gone'] }],
      num_retries: 5,
      model_group_alias: { best: 'smart' },
    },
    litellm_settings: { default_fallbacks: ['cheap'], num_retries: 1 },
  });
  expect(routesOf(config)).toEqual({
    smart: ['gpt-4o', 'gpt-4.1', 'claude-haiku-4-5'],
    'claude-any': ['claude-haiku-4-5', 'gpt-4o-mini'],
    cheap: ['gpt-4o-mini'],
  });
  expect(config.models).toMatchObject({
    smart: { retries: 2, alsoMatches: ['best'] },
    'claude-any': { alsoMatches: ['claude-*'] },
  });
  expect(notes).toMatch(/"gone" is not among.*\n.*num_retries: lowered to 2/);
});

test.each([
  ['weight', [{ weight: 9, rpm: 1 }, { weight: 1, rpm: 9 }, {}], ['a 9', 'b 1', 'c']],
  ['rpm, where there is no weight', [{}, { rpm: 30 }, { rpm: 10 }], ['b 30', 'c 10', 'a']],
  ['tpm, however large', [{ tpm: 8e6 }, { tpm: 2e6 }, { tpm: 0 }], ['a 100', 'b 25', 'c']],
  ['nothing, evenly', [{}, {}, {}], ['a 1', 'b 1', 'c 1']],
  ['weight within the lowest order', [{ order: 2, weight: 5 }, { order: 1 }, { order: 1 }], ['b 1', 'c 1', 'a']],
  ['a lone weight, which leaves the others as spares', [{ weight: 0 }, { weight: 3 }, {}], ['b', 'a', 'c']],
  ['the sum of equal deployments', [{ weight: 2 }, { weight: 1 }, { model: 'ollama/a', weight: 3 }], ['a 5', 'b 1']],
])('a group is balanced by %s, and its fallbacks get none of its traffic', (_, params, expected) => {
  const { config } = imported({
    model_list: [
      ...params.map((each, index) => deployment('main', `ollama/${'abc'[index]}`, each)),
      ...['a', 'x', 'y'].map((model) => deployment('spare', `ollama/${model}`, { weight: 7 })),
    ],
    router_settings: { fallbacks: [{ main: ['spare'] }] },
  });
  const targets = config.models.main.targets.map(({ model, weight }) => `${model} ${weight ?? ''}`.trim());
  expect(targets).toEqual([...expected, 'x', 'y']);
});

test('costs per token become exact prices per million', () => {
  const costs = {
    input_cost_per_token: 1.1e-6,
    output_cost_per_token: '3e-7',
    input_cost_per_token_above_200k_tokens: 2e-6,
  };
  const { config } = imported({
    model_list: [
      deployment(
        'own',
        'openai/mine',
        { api_base: 'http://127.0.0.1:9/v1', ...costs },
        { cache_read_input_token_cost: 1e-7, max_output_tokens: 99 },
      ),
      deployment('based', 'azure/prod', {}, { base_model: 'azure/gpt-4o-2024-08-06' }),
    ],
  });
  const longContext = { above: 200_000, input: 2, output: 0.3 };
  expect(config.models.own.targets[0]).toMatchObject({
    price: { input: 1.1, output: 0.3, cacheRead: 0.1, longContext },
    maxOutputTokens: 99,
  });
  expect(config.models.based.targets[0]).toMatchObject({ model: 'prod', price: { input: 2.5, output: 10 } });
});

test('budgets and rates become limits', () => {
  const { written, notes } = imported({
    model_list: [
      deployment('a', 'gpt-4o', { rpm: 60, tpm: 900, max_budget: 3, budget_duration: '1d' }),
      deployment('a', 'gpt-4.1', { rpm: 40 }),
    ],
    router_settings: { provider_budget_config: { openai: { budget_limit: 100, time_period: '10d' } } },
    litellm_settings: {
      max_budget: 500,
      budget_duration: '30d',
      max_end_user_budget: 2,
      default_key_generate_params: { rpm_limit: 5 },
    },
  });
  expect(written.limits).toEqual([
    { window: 'month', usd: 500 },
    { window: 'week', usd: 70, provider: 'openai' },
    { window: 'day', usd: 3, provider: 'openai', models: ['a'] },
    { rate: 'minute', calls: 100, provider: 'openai', models: ['a'] },
  ]);
  expect(written.tenants.default.limits).toEqual([
    { scope: 'key', rate: 'minute', calls: 5 },
    { scope: 'user', window: 'total', usd: 2 },
  ]);
  expect(notes).toMatch(/tpm: not carried over.*time_period: .*\$70 each week/s);
});

test('all that is not carried over is listed with its line', () => {
  const litellm = {
    model_list: [
      deployment('ok', 'gpt-4o', { temperature: 0 }),
      deployment('*', 'openai/*'),
      deployment('other', 'sagemaker/mine'),
      deployment('unpriced', 'openai/mystery'),
    ],
    general_settings: { master_key: 'hunter2', database_url: 'postgres://u:hunter2@db/x' },
    guardrails: [{ guardrail_name: 'pii' }],
  };
  const { config, notes } = imported(litellm);
  expect(Object.keys(config.models)).toEqual(['ok']);
  expect(notes.split('\n').map((note) => note.split(': ').slice(0, 2).join(' '))).toEqual([
    'in.yaml:5 model_list[0].litellm_params.temperature',
    'in.yaml:6 model_list[1]',
    'in.yaml:9 model_list[2]',
    'in.yaml:12 model_list[3]',
    'in.yaml:16 general_settings.master_key',
    'in.yaml:17 general_settings.database_url',
    'in.yaml:18 guardrails',
  ]);
  expect(imported(litellm, { input: 1, output: 2 }).config.models.unpriced.targets[0].price).toEqual({
    input: 1,
    output: 2,
  });
});

test('whatever the settings hold, the result loads', () => {
  const name = fc.constantFrom('a', 'b', 'a*', '*', '', 'constructor', 'x\ny: z', '${X}', 'é'.repeat(300));
  const odd = fc.oneof(
    name,
    fc.constantFrom(null, true, -1, 0, 0.5, 7, 1e30, '30d', '0d', 'os.environ/X_BASE', [], {}),
  );
  const some = (...keys) => fc.record(Object.fromEntries(keys.map((key) => [key, odd])), { requiredKeys: [] });
  const model = fc.constantFrom('gpt-4o', 'azure/', 'ollama/x\ny', 'ollama/m', 'bedrock/amazon.nova-pro-v1:0', 'x');
  const params = some(
    'api_base',
    'api_key',
    'weight',
    'order',
    'rpm',
    'timeout',
    'max_budget',
    'budget_duration',
    'input_cost_per_token',
  );
  const entry = fc
    .tuple(name, model, params, some('max_output_tokens', 'base_model'))
    .map((parts) => deployment(...parts));
  const named = (value) =>
    fc.dictionary(
      name.filter((key) => key !== '${X}'),
      value,
      { maxKeys: 2 },
    );
  const litellm = fc.record({
    model_list: fc.array(entry, { maxLength: 5 }),
    router_settings: fc.record({ fallbacks: fc.array(named(fc.array(name))), model_group_alias: named(name) }),
    litellm_settings: some('max_budget', 'budget_duration', 'num_retries', 'timezone', 'max_end_user_budget'),
  });
  fc.assert(
    fc.property(litellm, (settings) => void imported(settings)),
    { seed: 12, numRuns: 200 },
  );
});
