import { gzipSync } from 'node:zlib';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { keyOf } from '../support/cases.ts';
import { startGateway } from '../support/gateway.ts';
import { sendJson, startMockProvider } from '../support/mock-provider.ts';
import { Batches, LIST_PRICE as price } from '../support/vendors/accounts/batches.ts';
import { Vendors } from '../support/vendors/server.ts';
import { until } from '../support/waiting.ts';

const CHAT = '/v1/chat/completions';
const EMAIL = 'ada@example.com';
const PROSE = 'The quick brown fox jumps over the lazy dog, and then takes a long rest. '.repeat(100);

const cap = (usd, fields = {}) => ({ limits: [{ window: 'month', usd, ...fields }] });
const TENANTS = {
  plain: cap(100),
  held: cap(100),
  lister: {},
  other: {},
  tight: cap(0.001),
  close: cap(0.04),
  open: cap(0.2),
  continuing: cap(0.3),
  shared: cap(0.001, { scope: 'user' }),
  each: cap(0.001, { scope: 'request', window: 'total' }),
  impatient: cap(100),
  refused: {},
  careful: { redaction: { actions: { card: 'block' } }, guardrail: { name: 'judge', check: ['input'] } },
  watched: { guardrail: { name: 'judge', check: ['output'] } },
  priced: { onUnpriced: 'refuse' },
  forgetful: { retention: { ttl: '0s' } },
};

const guardrail = await startMockProvider(({ raw }, response) =>
  sendJson(response, 200, { allow: !raw.includes('rude') }),
);
let vendors: Vendors;
let gateway: Awaited<ReturnType<typeof startGateway>>;

const openai = (name) => new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: keyOf(name), maxRetries: 0 });
const claude = (name) => new Anthropic({ baseURL: gateway.url, apiKey: keyOf(name), maxRetries: 0 });
const at = (kind) => vendors.account(kind).of(Batches);
const ask = (model, content = 'Hello', fields = {}) => ({
  model,
  max_tokens: 20,
  messages: [{ role: 'user', content }],
  ...fields,
});
const repeat = (count, body) => Array.from({ length: count }, () => body);
const requestsOf = (bodies) => bodies.map((params, index) => ({ custom_id: `r${index}`, params }));
const linesOf = (bodies, url = CHAT) =>
  bodies.map((body, index) => JSON.stringify({ custom_id: `r${index}`, method: 'POST', url, body })).join('\n');
const budgetOf = async (name) => (await gateway.limits(keyOf(name)))[0];
const failure = (promise) =>
  promise.then(
    () => 'it succeeded',
    (error) => `${error.status} ${error.error?.error?.message ?? error.error?.message}`,
  );

async function create(name, lines, fields = {}, options = {}) {
  const client = openai(name);
  const text = typeof lines === 'string' ? lines : linesOf(lines, fields.endpoint);
  const file = await client.files.create({ file: new File([text], 'batch.jsonl'), purpose: 'batch' });
  const params = { input_file_id: file.id, endpoint: CHAT, completion_window: '24h', ...fields };
  const { data, response } = await client.batches.create(params, options).withResponse();
  return { ...data, runner: response.headers.get('x-tollgate-batch'), headers: response.headers };
}

async function resultsOf(name, { id }) {
  const client = openai(name);
  const { output_file_id } = await until('its end', async () => {
    const batch = await client.batches.retrieve(id);
    return batch.status === 'completed' && batch;
  });
  const text = await (await client.files.content(output_file_id)).text();
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

async function all(pages) {
  const items = [];
  for await (const item of await pages) items.push(item);
  return items;
}

const rowsOf = (tenant, count) =>
  until(`${count} rows`, async () => {
    const rows = await gateway.calls({ tenant });
    return rows.length >= count && rows;
  });

beforeAll(async () => {
  vendors = await Vendors.start();
  const { providers } = vendors;
  const target = (provider, model, fields = {}) => ({ provider, model, price, ...fields });
  const tenants = Object.entries(TENANTS).map(([name, settings]) => [
    name,
    { ...settings, keys: { app: { secret: keyOf(name) } } },
  ]);
  const config = {
    providers: { ...providers, azure: { ...providers.azure, region: 'eu', batches: true } },
    guardrails: { judge: { url: guardrail.origin } },
    routingRules: { secret: { tags: { data: ['secret'] }, regions: ['eu'] } },
    models: {
      gpt: { targets: [target('openai', 'gpt-4.1-mini'), target('azure', 'gpt-4.1-mini')] },
      stored: { targets: [target('openai', 'gpt-4.1-mini', { price: { input: 0.01, output: 0.01 } })] },
      nano: { targets: [target('openai', 'gpt-4.1-nano')] },
      split: { targets: ['openai', 'azure'].map((provider) => target(provider, 'gpt-4.1-mini', { weight: 1 })) },
      retired: { targets: [target('openai', 'gpt-4o', { retiresAt: '2020-01-01' }), target('openai', 'gpt-4.1')] },
      optedOut: { targets: [target('openai', 'gpt-4.1-mini', { profile: { batches: false } })] },
      local: { targets: [target('compatible', 'small')] },
      embed: { targets: [target('openai', 'text-embedding-3-small')] },
      instruct: { targets: [target('openai', 'gpt-3.5-turbo-instruct')] },
      moderate: { targets: [target('openai', 'omni-moderation-latest')] },
      draw: { targets: [target('openai', 'gpt-image-1', { price: { input: 2, imageInput: 2, output: 8 } })] },
      haiku: { targets: [target('anthropic', 'claude-haiku-4-5')] },
      sonnet: { targets: [target('anthropic', 'claude-sonnet-4-5')] },
    },
    tenants: {
      ...Object.fromEntries(tenants),
      bound: {
        keys: { app: { secret: keyOf('bound'), models: ['gpt', 'nano'], regions: ['eu'], maxOutputTokens: 10 } },
      },
    },
  };
  gateway = await startGateway({ config });
});

afterAll(() => Promise.all([gateway.close(), vendors.close(), guardrail.close()]));
beforeEach(() => {
  vendors.reset();
  for (const kind of ['openai', 'anthropic']) at(kind).reset();
});

describe('A batch', () => {
  it('is held whole at half price before OpenAI sees it, with each alias resolved', async () => {
    let heldAtUpload: number;
    at('openai').hook = async (point) => {
      if (point === 'upload') heldAtUpload = (await budgetOf('held')).held;
    };
    const fields = { metadata: { run: 'né\0' }, output_expires_after: { anchor: 'created_at', seconds: 7_200 } };
    const options = { headers: { 'x-tollgate-tags': 'team=a' } };
    const batch = await create('held', [ask('gpt', 'One', { user: 'ann' }), ask('gpt', 'Two')], fields, options);
    expect(batch).toMatchObject({ id: at('openai').last.id, runner: 'vendor', metadata: fields.metadata });
    // Each line may write 113 tokens to the cache at 2, and give 20 at 4. The second may be rounded up too.
    expect([heldAtUpload, Number(batch.headers.get('x-tollgate-held-micros'))]).toEqual([613, 613]);
    expect(at('openai').last.lines.map(({ body }) => body.model)).toEqual(['gpt-4.1-mini', 'gpt-4.1-mini']);
    await resultsOf('held', batch);
    const rows = await rowsOf('held', 2);
    expect(rows.map(({ user, model, tags }) => [user, model, tags.team]).sort()).toEqual([
      [null, 'gpt', 'a'],
      ['ann', 'gpt', 'a'],
    ]);
    expect(await budgetOf('held')).toMatchObject({ held: 0, spent: at('openai').last.billMicros });
  });

  it.each([
    ['/v1/responses', { model: 'gpt', input: 'Hello' }],
    ['/v1/embeddings', { model: 'embed', input: 'Hello' }],
    ['/v1/completions', { model: 'instruct', prompt: 'Hello' }],
    ['/v1/moderations', { model: 'moderate', input: 'Hello' }],
    ['/v1/images/generations', { model: 'draw', prompt: 'A fox' }],
    ['/v1/images/edits', { model: 'draw', prompt: 'A fox', images: [{ image_url: 'https://example.com/a.png' }] }],
  ])('goes to the vendor for %s', async (endpoint, body) => {
    const batch = await create('plain', [body], { endpoint });
    expect(batch).toMatchObject({ runner: 'vendor', endpoint });
    expect(await resultsOf('plain', batch)).toMatchObject([{ custom_id: 'r0', response: { status_code: 200 } }]);
  });

  it("mixes models at Anthropic, through the SDK's beta client too", async () => {
    const { batches } = claude('plain').beta.messages;
    const requests = requestsOf([ask('haiku'), ask('sonnet')]);
    const { id } = await batches.create({ requests, betas: ['context-1m-2025-08-07'] });
    const { lines, request } = at('anthropic').get(id);
    expect(lines.map(({ body }) => body.model)).toEqual(['claude-haiku-4-5', 'claude-sonnet-4-5']);
    expect(request.headers['anthropic-beta']).toContain('context-1m-2025-08-07');
    await until('its end', async () => (await batches.retrieve(id)).processing_status === 'ended');
    expect((await all(batches.results(id))).map(({ result }) => result.type)).toEqual(['succeeded', 'succeeded']);
    expect(await batches.delete(id)).toMatchObject({ id, type: 'message_batch_deleted' });
    expect(await failure(batches.retrieve(id))).toMatch(/^404/);
  });

  it('may be compressed and indented, and larger than a request in memory may be', async () => {
    const [first, second] = requestsOf([ask('haiku'), ask('haiku')]).map((each) => JSON.stringify(each, null, 2));
    const padding = ' '.repeat(17 * 1024 * 1024);
    const body = gzipSync(`{"requests": [${first}${padding},${second}${padding}]}`, { level: 1 });
    const reply = await gateway.post('/v1/messages/batches', keyOf('plain'), body, { 'content-encoding': 'gzip' });
    expect(at('anthropic').get(reply.body.id).lines).toHaveLength(2);
  });

  it.each([
    ['no-batch-api', 'plain', [ask('local')]],
    ['no-batch-api', 'plain', [ask('optedOut')]],
    ['translated', 'plain', [ask('haiku')]],
    ['several-models', 'plain', [ask('gpt'), ask('nano')]],
    ['output-guardrail', 'watched', [ask('gpt')]],
  ])('is run by the gateway, which says why: %s', async (reason, name, bodies) => {
    const batch = await create(name, bodies);
    expect(batch.runner).toBe(`local=${reason}`);
    expect(await resultsOf(name, batch)).toHaveLength(bodies.length);
  });
});

describe('Every line', () => {
  it("follows the key's regions and output limit, the rules on tags, retirements, and one draw of weights", async () => {
    const bound = await create('bound', [ask('gpt')]);
    expect(at('azure').get(bound.id).lines[0].body.max_tokens).toBe(10);
    const tagged = await create('plain', [ask('gpt')], {}, { headers: { 'x-tollgate-tags': 'data=secret' } });
    expect(at('azure').all.has(tagged.id)).toBe(true);
    expect(at('openai').get((await create('plain', [ask('retired')])).id).lines[0].body.model).toBe('gpt-4.1');
    const ofManyUsers = Array.from({ length: 30 }, (_, index) => ask('split', 'Hello', { user: `u${index}` }));
    expect((await create('plain', ofManyUsers)).runner).toBe('vendor');
  });

  it('is redacted for the vendor and the guardrail, restored in its result, and erased with its user', async () => {
    const batch = await create('careful', [ask('gpt', `Write to ${EMAIL}`, { user: 'ann' })]);
    expect(JSON.stringify([at('openai').get(batch.id).lines, guardrail.requests])).not.toContain(EMAIL);
    const [{ response }] = await resultsOf('careful', batch);
    expect(response.body.choices[0].message.content).toBe(`You said: Write to ${EMAIL}`);

    const { batches } = claude('careful').messages;
    const { id } = await batches.create({
      requests: requestsOf([ask('haiku', EMAIL, { metadata: { user_id: 'ann' } })]),
    });
    await until('its end', async () => (await batches.retrieve(id)).processing_status === 'ended');
    const said = async () => (await all(batches.results(id)))[0].result.message.content[0].text;
    expect(await said()).toBe(`You said: ${EMAIL}`);
    const erasure = await gateway.admin('/admin/erasures', { body: { tenant: 'careful', user: 'ann' } });
    expect(erasure.body).toMatchObject({ batchLines: 2, files: 1 });
    expect(await failure(resultsOf('careful', batch))).toMatch(/^404 /);
    expect(await said()).toMatch(/^You said: \[EMAIL_\w+\]$/);
  });

  it.each([
    ['plain', ask('nope'), '400 Line 2: There is no model "nope".'],
    ['bound', ask('haiku'), '403 Line 2: This key may not use the model "haiku".'],
    ['bound', ask('nano'), `403 Line 2: No target of "nano" is in this key's regions`],
    ['careful', ask('gpt', '4242 4242 4242 4242'), '400 Line 2: `messages[0].content` holds a value'],
    ['careful', ask('gpt', 'Be rude'), '400 Line 2: The guardrail "judge" blocked the request'],
    ['priced', ask('gpt', 'Hello', { web_search_options: {} }), '400 Line 2: No target of "gpt" can price'],
    ['plain', ask('gpt', 'Hello', { stream: true }), "400 Line 2: A batch's requests cannot be streamed."],
    ['plain', { model: 'gpt' }, '400 Line 2: `messages`'],
  ])('can stop the batch of %s before any vendor sees it: %j', async (name, body, error) => {
    expect(await failure(create(name, [ask('gpt'), body]))).toContain(error);
    expect(vendors.requests.filter(({ method }) => method === 'POST')).toEqual([]);
  });

  it("may name only its tenant's files", async () => {
    const { id } = await openai('other').files.create({ file: new File(['x'], 'a.pdf'), purpose: 'user_data' });
    const naming = ask('gpt', [{ type: 'file', file: { file_id: id } }]);
    expect(await failure(create('plain', [naming]))).toMatch(/^404 Line 1: /);
    expect((await create('other', [naming])).runner).toBe('vendor');
    expect(await failure(create('other', '\n', { input_file_id: id }))).toContain('must be uploaded with the purpose');
  });
});

describe('A create call', () => {
  it('names a repeated custom_id, however far back the first is, and leaves one refusal', async () => {
    const lines = `${linesOf(repeat(1_100, ask('gpt')))}\n${linesOf([ask('gpt')])}`;
    expect(await failure(create('refused', lines))).toContain(
      '400 Line 1101: An earlier request has the custom_id "r0".',
    );
    expect(await rowsOf('refused', 1)).toMatchObject([{ status: 'refused', errorCode: 'invalid_request' }]);
  });

  it.each([
    ['400 The batch has no requests.', () => create('plain', '\n')],
    ['400 The batch has no requests.', () => claude('plain').messages.batches.create({ requests: [] })],
    [
      '400 requests[1]: There is no model',
      () => claude('plain').messages.batches.create({ requests: requestsOf([ask('haiku'), ask('x')]) }),
    ],
    ['400 endpoint: ', () => create('plain', [ask('gpt')], { endpoint: '/v1/videos' })],
    ['400 x-tollgate-tools cannot', () => create('plain', [ask('gpt')], {}, { headers: { 'x-tollgate-tools': 'a' } })],
    [
      '429 This batch may cost $',
      () => create('plain', [ask('gpt')], {}, { headers: { 'x-tollgate-max-cost-usd': '0.00001' } }),
    ],
    [
      '400 A batch must be stored',
      () => claude('forgetful').messages.batches.create({ requests: requestsOf([ask('haiku')]) }),
    ],
  ])('is refused with %s', async (error, send) => expect(await failure(send())).toContain(error));

  it('is cancelled at the vendor if its caller leaves, and holds nothing afterwards', async () => {
    const leaving = new AbortController();
    at('openai').endsWhenAsked = false;
    at('openai').hook = async (point) => {
      if (point !== 'created') return;
      leaving.abort();
      // A request that is sent after the abort is answered after the gateway has seen it.
      await budgetOf('impatient');
      await budgetOf('impatient');
    };
    await expect(create('impatient', [ask('gpt')], {}, { signal: leaving.signal })).rejects.toThrow('aborted');
    await until('the cancellation', () => at('openai').last.state === 'cancelling');
    await at('openai').last.end(0);
    await until('the release', async () => (await budgetOf('impatient')).held === 0);
    expect((await budgetOf('impatient')).spent).toBe(0);
  });

  it('gives a retry the batch that its first try made, whose answer was lost', async () => {
    const before = at('openai').all.size;
    at('openai').hook = (point, { response }) => {
      if (point !== 'created') return;
      at('openai').last.isListed = false;
      response.destroy();
    };
    const client = openai('plain');
    const file = await client.files.create({ file: new File([linesOf([ask('gpt')])], 'a.jsonl'), purpose: 'batch' });
    const params = { input_file_id: file.id, endpoint: CHAT, completion_window: '24h' };
    const first = await client.batches.create(params).catch(() => undefined);
    at('openai').hook = undefined;
    at('openai').last.isListed = true;
    const retry = () => client.batches.create(params, { headers: { 'x-stainless-retry-count': '1' } });
    expect(first).toBeUndefined();
    expect((await retry()).id).toBe(at('openai').last.id);
    expect(at('openai').all.size).toBe(before + 1);
    await retry();
    expect(at('openai').all.size).toBe(before + 2);
  });
});

describe('A budget', () => {
  it('keeps a batch that does not fit from the vendor, with a refusal on record and nothing held', async () => {
    // Each alias fits alone, so the first hold is taken and must be given back.
    const requests = requestsOf([
      ask('haiku', 'Hello', { max_tokens: 150 }),
      ask('sonnet', 'Hello', { max_tokens: 150 }),
    ]);
    expect(await failure(claude('tight').messages.batches.create({ requests }))).toMatch(/^429 /);
    expect(await failure(create('tight', repeat(20, ask('gpt'))))).toMatch(/^429 /);
    expect(vendors.requests.filter(({ method }) => method === 'POST')).toEqual([]);
    expect(await budgetOf('tight')).toMatchObject({ held: 0, spent: 0 });
    expect((await rowsOf('tight', 2)).map(({ status, errorCode }) => `${status} ${errorCode}`)).toEqual(
      repeat(2, 'refused budget_exceeded'),
    );
    expect(await all(openai('tight').batches.list())).toEqual([]);
  });

  it('admits a batch whose bytes would not fit, once its tokens are counted', async () => {
    const batch = await create('close', repeat(10, ask('gpt', PROSE)));
    // Each prompt has 7,300 bytes and 1,701 tokens, which are held at 2.
    expect(Number(batch.headers.get('x-tollgate-held-micros'))).toBeGreaterThan(34_020);
  });

  it('still holds all that a continued response has stored, when the tokens are counted', async () => {
    // The polls and lines of earlier tests' batches would take an answer scripted for the next request.
    const reply = { text: ['Read.'], usage: { input_tokens: 99_990, output_tokens: 10 } };
    vendors.always = ({ prompt }) => (prompt?.texts.includes('A book') ? { reply } : {});
    const { id } = await openai('continuing').responses.create({ model: 'stored', input: 'A book' });
    const line = { model: 'gpt', input: PROSE.repeat(5), previous_response_id: id, max_output_tokens: 20 };
    const fresh = { ...line, previous_response_id: undefined };
    const batch = await create('continuing', [line, fresh], { endpoint: '/v1/responses' });
    // Each prompt has 36,500 bytes and 8,501 tokens, which are held at 2.
    expect(Number(batch.headers.get('x-tollgate-held-micros'))).toBeGreaterThan(2 * (100_000 + 2 * 8_501));
  });

  it('lowers the output limit of the lines that set none, and no other', async () => {
    const open = ask('gpt', 'Hello', { max_tokens: undefined });
    const limitsOf = ({ id }) =>
      at('openai')
        .get(id)
        .lines.map(({ body }) => body.max_completion_tokens ?? body.max_tokens);
    expect(limitsOf(await create('plain', [open]))).toEqual([32_768]);
    const batch = await create('open', [ask('gpt', 'Hello', { max_tokens: 5_000 }), ...repeat(10, open)]);
    expect(limitsOf(batch)).toEqual([5_000, ...repeat(10, 2_048)]);
    expect(batch.headers.get('x-tollgate-max-output-tokens')).toBe('2048');
  });

  it("counts each line against its own user's limit, and against a limit on one request", async () => {
    const of = (user) => ask('gpt', 'Hello', { user, max_tokens: 150 });
    expect((await create('shared', [of('ann'), of('bob'), of('cy')])).runner).toBe('vendor');
    expect(await failure(create('shared', [of('dee'), of('eve'), of('eve')]))).toMatch(/^429 .*user "eve"/);
    expect((await create('each', repeat(5, of('ann')))).runner).toBe('vendor');
    expect(await failure(create('each', [ask('gpt', 'Hello', { max_tokens: 300 })]))).toMatch(/^429 /);
  });
});

describe('Lists and ids', () => {
  it('show a tenant only its own batches, a page at a time', async () => {
    const { batches } = claude('lister').messages;
    const ids = [];
    for (const model of ['haiku', 'local', 'haiku'])
      ids.unshift((await batches.create({ requests: requestsOf([ask(model)]) })).id);
    const made = [await create('lister', [ask('gpt')]), await create('lister', [ask('local')])].reverse();
    const idsOf = async (pages) => (await all(pages)).map(({ id }) => id);
    expect(await idsOf(openai('lister').batches.list({ limit: 1 }))).toEqual(made.map(({ id }) => id));
    expect(await idsOf(batches.list({ limit: 2 }))).toEqual(ids);
    expect(await idsOf(batches.list({ limit: 1, before_id: ids[2] }))).toEqual([ids[1], ids[0]]);

    const theirs = claude('bound').messages.batches;
    const tries = [
      ...ids
        .slice(0, 2)
        .flatMap((id) => [theirs.retrieve(id), theirs.cancel(id), theirs.delete(id), theirs.list({ after_id: id })]),
      ...made.flatMap(({ id }) => ['retrieve', 'cancel'].map((method) => openai('bound').batches[method](id))),
      create('bound', '\n', { input_file_id: made[0].input_file_id }),
      openai('lister').batches.retrieve(ids[0]),
    ];
    for (const error of await Promise.all(tries.map(failure))) expect(error).toMatch(/^404 /);
    expect((await gateway.send(`/v1/messages/batches/${ids[0]}/results`, { key: keyOf('bound') })).status).toBe(404);

    for await (const { id } of batches.list({ limit: 1 })) {
      await until('its end', async () => (await batches.retrieve(id)).processing_status === 'ended');
      await batches.delete(id);
    }
    expect(await idsOf(batches.list())).toEqual([]);
  });
});
