/** Stored responses, conversations and background mode, through the official SDK. */
import type { ServerResponse } from 'node:http';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { keyOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { hasRecordings, recordings } from '../support/recordings.ts';
import { StoredResponses } from '../support/vendors/accounts/responses.ts';
import { Vendors } from '../support/vendors/server.ts';
import { jsonWire } from '../support/vendors/vendor.ts';
import { gate, until } from '../support/waiting.ts';
import { Helpers } from './helpers.ts';
import { alias, PRICE, refusalOf, Site, tenantsOf, USUAL_COST } from './site.ts';

const ADDRESS = 'ada@example.com';
const HELLO = { model: 'gpt', input: 'Hello' };
const BACKGROUND = { ...HELLO, background: true, max_output_tokens: 500 };
const CHARGED = { status: 'ok', costMicros: USUAL_COST };

const site = new Site();
const helpers = new Helpers();
const clock = testClock();
const settings: Parameters<typeof tenantsOf>[0] = { stranger: {} };

/** Adds a tenant with these settings, and gives its name. */
function tenant(own: object = {}): string {
  const name = `tenant-${Object.keys(settings).length}`;
  settings[name] = { ...own };
  return name;
}

/** A test with a tenant of its own. */
function test(title: string, own: object, run: (client: ReturnType<Site['sdk']>, name: string) => Promise<void>) {
  const name = tenant(own);
  it(title, () => run(site.sdk(name), name));
}

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const list: Item[] = [];
  for await (const item of items) list.push(item);
  return list;
}

const textsOf = (items: Json[]) => items.map(({ content }) => content[0].text);
const said = (content: string) => ({ role: 'user' as const, content });
const creations = () => site.vendors.requests.filter(({ path }) => path.endsWith('/responses'));

beforeAll(async () => {
  site.vendors = await Vendors.start();
  const url = await helpers.start();
  const { openai, azure, anthropic } = site.vendors.providers;
  const providers = {
    anthropic,
    openai: { ...openai, region: 'us' },
    azure: { ...azure, region: 'eu' },
    recorded: { ...openai, baseUrl: `${url}/v1` },
  };
  // Without a tokenizer a hold keeps its cheap bound.
  const target = (provider: string, model = 'gpt-4o') => ({ provider, model, price: PRICE, tokenizer: 'none' });
  const models = {
    claude: alias('anthropic', 'claude-sonnet-4-5'),
    gpt: { targets: [target('openai')] },
    european: { targets: [target('azure')] },
    cached: { targets: [target('openai')], cache: { ttl: '1h' } },
    mixed: { targets: [target('anthropic', 'claude-sonnet-4-5'), target('openai'), target('azure')] },
    cascading: { targets: [{ ...target('openai', 'gpt-4o-mini'), cheap: true }, target('openai')], cascade: {} },
    ...Object.fromEntries(
      ['gpt-4o', 'gpt-4.1', 'gpt-4.1-mini', 'gpt-4o-mini'].map((model) => [
        model,
        { targets: [{ provider: 'recorded', model }] },
      ]),
    ),
  };
  const guardrails = { guard: { url: `${url}/guard` } };
  const tools = { clock: { url: `${url}/tool`, description: 'Tells the time' } };
  const limits = [{ window: 'total', usd: 1_000 }];
  const config = { limits, providers, models, guardrails, tools, tenants: tenantsOf(settings) };
  site.gateway = await startGateway({ config, clock });
});
beforeEach(() => {
  site.vendors.reset();
  site.vendors.always = undefined;
});
afterAll(async () => {
  helpers.close();
  await site.close();
});

describe('A stored response', () => {
  test('is read, listed and deleted at its own account, for nothing', {}, async (client, name) => {
    const made = await client.responses.create({ model: 'european', input: ['One', 'Two', 'Three'].map(said) });
    expect(await client.responses.retrieve(made.id, { include: ['reasoning.encrypted_content'] })).toEqual(made);
    expect(decodeURIComponent(site.vendors.last.url)).toMatch(/^\/azure\/.*include\[\]=reasoning/);
    const items = await all(client.responses.inputItems.list(made.id, { limit: 2, order: 'asc' }));
    expect(textsOf(items)).toEqual(['One', 'Two', 'Three']);
    expect((await refusalOf(client.responses.cancel(made.id))).message).toContain('synchronous');
    await client.responses.delete(made.id);
    expect((await refusalOf(client.responses.retrieve(made.id))).status).toBe(404);
    expect(await site.rows(name)).toEqual([CHARGED]);
  });

  test('that was translated is at no vendor, and the error says so', {}, async (client) => {
    const { id } = await client.responses.create({ ...HELLO, model: 'claude' });
    const refusal = await refusalOf(client.responses.retrieve(id));
    expect([refusal.status, refusal.message]).toEqual([404, expect.stringContaining('translated')]);
  });

  test("takes the gateway's copy with it", { retention: { ttl: '1d', content: true } }, async (client) => {
    for (const model of ['claude', 'gpt']) {
      const { id } = await client.responses.create({ ...HELLO, model });
      const next = () => client.responses.create({ model: 'claude', input: 'More', previous_response_id: id });
      expect((await next()).output_text).toContain('Hello');
      await refusalOf(site.sdk('stranger').responses.delete(id));
      await next();
      await client.responses.delete(id);
      expect((await refusalOf(next())).message).toContain('no stored response');
    }
  });

  const regional = { keys: { app: { secret: keyOf('regional') }, eu: { secret: keyOf('eu'), regions: ['eu'] } } };
  settings.regional = regional;
  it("is not read across a key's regions, within which a conversation is made", async () => {
    const { id } = await site.sdk('regional').responses.create(HELLO);
    expect((await refusalOf(site.sdk('eu').responses.retrieve(id))).code).toBe('region_not_allowed');
    await site.sdk('eu').conversations.create();
    expect(site.vendors.last.kind).toBe('azure');
  });
});

describe('A conversation', () => {
  test('has all its routes, at the account that was chosen for it', {}, async (client, name) => {
    const headers = { 'x-tollgate-provider': 'azure' };
    const { id } = await client.conversations.create({ items: [said('Grüße')], metadata: { a: '1' } }, { headers });
    await client.conversations.update(id, { metadata: { a: '2' } });
    expect((await client.conversations.retrieve(id)).metadata).toEqual({ a: '2' });
    expect((await client.conversations.items.create(id, { items: [] })).data).toEqual([]);
    const itemId = (await client.conversations.items.create(id, { items: [said('Two')] })).first_id;
    expect(await client.conversations.items.retrieve(itemId, { conversation_id: id })).toMatchObject({ id: itemId });
    await client.conversations.items.delete(itemId, { conversation_id: id });
    await client.responses.create({ ...HELLO, model: 'mixed', conversation: id });
    const items = await all(client.conversations.items.list(id, { order: 'asc', limit: 1 }));
    expect(textsOf(items)).toEqual(['Grüße', 'Hello', 'You said: Hello']);
    expect((await client.conversations.delete(id)).deleted).toBe(true);
    expect(new Set(site.vendors.requests.map(({ kind }) => kind))).toEqual(new Set(['azure']));
    expect([site.vendors.rejections, await site.rows(name)]).toEqual([[], [CHARGED]]);
  });

  test('and its response are 404 for another tenant, which reaches no vendor', {}, async (client) => {
    const { id } = await client.conversations.create();
    const { id: responseId, output } = await client.responses.create({ ...HELLO, conversation: id });
    const item = output[0]?.id as string;
    const { responses, conversations } = site.sdk('stranger');
    const own = (await conversations.create()).id;
    site.vendors.reset();
    const calls = [
      responses.retrieve(responseId),
      responses.retrieve(responseId, { stream: true }),
      responses.cancel(responseId),
      responses.delete(responseId),
      responses.inputItems.list(responseId),
      responses.inputTokens.count({ ...HELLO, conversation: id }),
      conversations.retrieve(id),
      conversations.update(id, { metadata: {} }),
      conversations.delete(id),
      conversations.items.list(id),
      conversations.items.create(id, { items: [said('Hi')] }),
      conversations.items.retrieve(item, { conversation_id: id }),
      conversations.items.delete(item, { conversation_id: id }),
      conversations.items.retrieve(item, { conversation_id: own }),
      conversations.items.list(own, { after: item }),
      conversations.items.create(own, { items: [{ type: 'item_reference', id: item }] }),
      conversations.create({ items: [{ type: 'item_reference', id: item }] }),
    ];
    const refusals = await Promise.all(calls.map(refusalOf));
    expect([refusals.map(({ status }) => status), site.vendors.requests]).toEqual([calls.map(() => 404), []]);
    const wordsFor = async (id: string) =>
      (await refusalOf(conversations.items.retrieve(id, { conversation_id: own }))).message.replace(id, '');
    expect(await wordsFor('msg_unknown')).toBe(await wordsFor(item));
  });

  test('is held with the items that were added to it', { limits: [{ window: 'total', usd: 0.2 }] }, async (client) => {
    // Each costs at most 100,000, and the cap leaves room for one of them.
    const items = [said('word '.repeat(10_000))];
    const once = await client.conversations.create({ items });
    const twice = await client.conversations.create({ items });
    await client.conversations.items.create(twice.id, { items });
    const next = (conversation: string) => client.responses.create({ ...HELLO, conversation, max_output_tokens: 100 });
    expect((await refusalOf(next(twice.id))).status).toBe(429);
    await next(once.id);
  });

  for (const stream of [false, true]) {
    const title = `is held with the items that were added during a ${stream ? 'streamed' : 'whole'} turn`;
    test(title, { limits: [{ window: 'total', usd: 0.1 }] }, async (client) => {
      const { id } = await client.conversations.create();
      const request = { ...HELLO, conversation: id, max_output_tokens: 100 };
      const [reached, added] = [gate(), gate()];
      site.vendors.next({
        async send(frames, response) {
          reached.open();
          await added.opened;
          response.end(Buffer.concat(frames));
        },
      });
      const turn = stream ? client.responses.stream(request).done() : client.responses.create(request).then();
      await reached.opened;
      await client.conversations.items.create(id, { items: [said('word '.repeat(10_000))] });
      added.open();
      await turn;
      expect((await refusalOf(client.responses.create(request))).status).toBe(429);
    });
  }

  const policy = { redaction: { action: 'mask', actions: { card: 'block' } }, guardrail: { name: 'guard' } };
  test('is under the data policy, both ways', policy, async (client) => {
    const { id } = await client.conversations.create({ items: [said(ADDRESS)], metadata: { by: ADDRESS } });
    await client.conversations.items.create(id, { items: [said(`Or ${ADDRESS}`)] });
    await client.conversations.update(id, { metadata: { to: ADDRESS } });
    const add = (text: string) => refusalOf(client.conversations.items.create(id, { items: [said(text)] }));
    expect((await add('4242 4242 4242 4242')).message).toContain('items[0].content');
    expect((await add('poison')).code).toBe('blocked_by_policy');
    expect(site.vendors.requests.map(({ text }) => text).join()).not.toMatch(/ada@|4242|poison/);
    expect(textsOf(await all(client.conversations.items.list(id)))).toEqual(['Or [EMAIL]', '[EMAIL]']);
    // The vendor keeps an answer that the guardrail has blocked.
    await refusalOf(client.responses.create({ model: 'gpt', input: 'a secret', conversation: id }));
    expect((await refusalOf(client.conversations.items.list(id))).code).toBe('blocked_by_policy');
  });

  it.each([
    ['{"items": 5}', 'items'],
    ['{"items": [5]}', 'items[0]'],
    ['{"model": "gpt"}', 'model'],
    ['[', null],
  ])('refuses %s', async (body, param) => {
    const reply = await site.gateway.post('/v1/conversations', keyOf('stranger'), body);
    expect([reply.status, reply.body.error.param, site.vendors.requests]).toEqual([400, param, []]);
  });
});

describe('A background response', () => {
  test('is held until it ends, and charged once however often it is read', {}, async (client, name) => {
    const { id, status, _request_id: requestId } = await client.responses.create(BACKGROUND);
    expect([status, (await client.responses.retrieve(id)).status]).toEqual(['queued', 'queued']);
    expect((await site.books(name)).held).toBeGreaterThan(500 * PRICE.output);
    expect(await site.rows(name)).toEqual([]);
    site.kept(id).complete();
    const reads = await Promise.all([1, 2, 3].map(() => client.responses.retrieve(id)));
    expect(reads.map(({ output_text }) => output_text)).toEqual(Array(3).fill('You said: Hello'));
    expect([await site.books(name), await site.rows(name)]).toEqual([{ spent: USUAL_COST, held: 0 }, [CHARGED]]);
    expect(await site.gateway.calls({ tenant: name })).toMatchObject([{ requestId, estimated: false }]);
    await client.responses.create({ ...HELLO, previous_response_id: id });
  });

  test('is charged if nobody ever asks, with `store: false` too', {}, async (client, name) => {
    const { id } = await client.responses.create({ ...BACKGROUND, store: false });
    site.kept(id).complete();
    expect(await site.settled(name)).toEqual([CHARGED]);
    expect((await client.responses.retrieve(id)).status).toBe('completed');
  });

  test('streams to its end', {}, async (client, name) => {
    const types: string[] = [];
    for await (const event of await client.responses.create({ ...BACKGROUND, stream: true })) {
      if (event.type === 'response.created') site.kept(event.response.id).complete();
      types.push(event.type);
    }
    expect([types[1], types.at(-1)]).toEqual(['response.queued', 'response.completed']);
    expect([await site.books(name), await site.rows(name)]).toEqual([{ spent: USUAL_COST, held: 0 }, [CHARGED]]);
  });

  test('keeps its whole hold when its stream is left, and is resumed', { reserve: 'rolling' }, async (client, name) => {
    let id = '';
    for await (const event of await client.responses.create({
      ...BACKGROUND,
      max_output_tokens: 16_000,
      stream: true,
    })) {
      id = (event as Json).response.id;
      break;
    }
    const resumed = await client.responses.retrieve(id, { stream: true, starting_after: 0 });
    expect((await site.books(name)).held).toBeGreaterThan(16_000 * PRICE.output);
    site.kept(id).complete();
    const events = await all(resumed);
    expect([events[0]?.sequence_number, events.at(-1)?.type]).toEqual([1, 'response.completed']);
    const replayed = await client.responses.stream({ response_id: id }).finalResponse();
    expect([replayed.output_text, await site.rows(name)]).toEqual(['You said: Hello', [CHARGED]]);
  });

  test('is followed if its caller leaves before the id comes', {}, async (client, name) => {
    const [reached, left] = [gate(), gate()];
    site.vendors.next({
      async send(frames, response) {
        reached.open();
        await left.opened;
        response.write(Buffer.concat(frames));
      },
    });
    const leaving = new AbortController();
    const call = refusalOf(client.responses.create({ ...BACKGROUND, stream: true }, { signal: leaving.signal }));
    await reached.opened;
    leaving.abort();
    await call;
    await site.books(name);
    [...site.vendors.account('openai').of(StoredResponses).all.values()].at(-1)?.complete();
    left.open();
    expect(await site.settled(name)).toEqual([CHARGED]);
  });

  test('goes to no other target once it is accepted, even if its stream breaks', {}, async (client, name) => {
    site.vendors.next({ send: (frames, response) => response.end(Buffer.concat(frames)) });
    let id = '';
    const read = async () => {
      for await (const event of await client.responses.create({ ...BACKGROUND, model: 'mixed', stream: true }))
        id = (event as Json).response.id;
    };
    expect((await refusalOf(read())).message).toContain('starting_after');
    site.kept(id).complete();
    expect([await site.settled(name), creations().map(({ kind }) => kind)]).toEqual([[CHARGED], ['openai']]);
  });

  test('that is cancelled or deleted is charged an estimate, within its hold', {}, async (client, name) => {
    const first = await client.responses.create(BACKGROUND);
    const { held } = await site.books(name);
    expect((await client.responses.cancel(first.id)).status).toBe('cancelled');
    const second = await client.responses.create(BACKGROUND);
    await client.responses.delete(second.id);
    expect((await site.books(name)).held).toBe(0);
    const rows = await site.gateway.calls({ tenant: name });
    expect(rows).toMatchObject(Array(2).fill({ status: 'aborted', estimated: true }));
    for (const { costMicros } of rows) expect(costMicros > 0 && costMicros <= held).toBe(true);
  });

  test('that has ended is charged its usage before it is deleted', {}, async (client, name) => {
    const { id } = await client.responses.create(BACKGROUND);
    site.kept(id).complete();
    await client.responses.delete(id);
    expect(await site.rows(name)).toEqual([CHARGED]);
  });

  test("that fails costs nothing, and tells nothing of the operator's account", {}, async (client, name) => {
    const { id } = await client.responses.create(BACKGROUND);
    site.kept(id).fail('Something broke in org-a1b2c3');
    expect((await client.responses.retrieve(id)).error?.message).toBe('Something broke in [redacted]');
    expect(await site.settled(name)).toEqual([{ status: 'failed', costMicros: 0 }]);
    for (const [code, message] of [
      ['rate_limit_exceeded', 'Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29000.'],
      ['insufficient_quota', 'You exceeded your current quota, please check your plan and billing details.'],
    ]) {
      const events = await client.responses.create({ ...BACKGROUND, stream: true });
      const { id } = (await events[Symbol.asyncIterator]().next()).value.response;
      site.kept(id).fail(message, code);
      const resumed = await all(await client.responses.retrieve(id, { stream: true }));
      const reads = [await client.responses.retrieve(id), (resumed.at(-1) as Json).response];
      expect(reads.map(({ status }) => status)).toEqual(['failed', 'failed']);
      expect(JSON.stringify(reads)).not.toMatch(/30000|quota/);
    }
    expect(site.gateway.output).toContain('billing details');
  });

  test('is followed though its provider does not repeat `background`', {}, async (client, name) => {
    const send = (frames: Buffer[], response: ServerResponse) =>
      response.end(Buffer.concat(frames).toString().replace('"background":true', '"background":null'));
    site.vendors.next({ send });
    const { id, background } = await client.responses.create(BACKGROUND);
    site.kept(id).complete();
    expect([background, await site.settled(name)]).toEqual([null, [CHARGED]]);
  });

  test('is no answer for a cache, a cascade or the tool loop', { key: { tools: ['clock'] } }, async (client, name) => {
    const first = await client.responses.create({ ...BACKGROUND, model: 'cached', stream: true });
    for await (const event of first) if (event.type === 'response.created') site.kept(event.response.id).complete();
    (await client.responses.create({ ...BACKGROUND, model: 'cached', stream: true })).controller.abort();
    await client.responses.create({ ...BACKGROUND, model: 'cascading' });
    const headers = { 'x-tollgate-tools': 'clock' };
    expect((await refusalOf(client.responses.create(BACKGROUND, { headers }))).message).toContain('`background`');
    expect(creations().map(({ body }) => body.model)).toEqual(Array(3).fill('gpt-4o'));
    for (const kept of site.vendors.account('openai').of(StoredResponses).all.values())
      if (kept.isRunning) kept.complete();
    expect((await site.settled(name)).filter(({ status }) => status !== 'refused')).toEqual(Array(3).fill(CHARGED));
  });

  test('that no job can take is cancelled, charged and not tried again', {}, async (client, name) => {
    // A provider that gives an id twice makes the second job a duplicate.
    const first = await client.responses.create(BACKGROUND);
    site.vendors.always = ({ path }) => (path.endsWith('/responses') ? { wire: jsonWire(first) } : {});
    const refusal = await refusalOf(client.responses.create({ ...BACKGROUND, model: 'mixed' }));
    expect([refusal.status, refusal.headers?.get('x-should-retry'), creations().length]).toEqual([409, 'false', 2]);
    expect(site.kept(first.id).shown.status).toBe('cancelled');
    expect(await site.settled(name)).toMatchObject(Array(2).fill({ status: 'aborted' }));
  });

  test('adds what it used to the size of its conversation', {}, async (client, name) => {
    const request = { ...BACKGROUND, conversation: (await client.conversations.create()).id };
    const heldFor = async () => {
      const { id } = await client.responses.create(request);
      const { held } = await site.books(name);
      site.kept(id).complete();
      await client.responses.retrieve(id);
      return held;
    };
    const [first, second] = [await heldFor(), await heldFor()];
    expect(second - first).toBe(1_100 * PRICE.input);
  });

  test('is refused where it would be translated', {}, async (client) => {
    const refusal = await refusalOf(client.responses.create({ ...BACKGROUND, model: 'claude' }));
    expect([refusal.status, site.vendors.requests]).toEqual([400, []]);
    expect(refusal.message).toContain('`background` needs');
  });

  test('gets its swapped values back until its user is erased', { redaction: {} }, async (client, name) => {
    const { id } = await client.responses.create({ ...BACKGROUND, input: ADDRESS, user: 'ada' });
    const stream = await client.responses.create({ ...BACKGROUND, input: ADDRESS, stream: true });
    const streamedId = (await stream[Symbol.asyncIterator]().next()).value.response.id;
    stream.controller.abort();
    expect(creations().map(({ text }) => text.includes(ADDRESS))).toEqual([false, false]);
    for (const each of [id, streamedId]) site.kept(each).complete();
    expect((await client.responses.retrieve(id)).output_text).toBe(`You said: ${ADDRESS}`);
    const events: Json[] = await all(await client.responses.retrieve(streamedId, { stream: true }));
    expect(events.map(({ delta }) => delta).join('')).toBe(`You said: ${ADDRESS}`);
    await site.gateway.admin('/admin/erasures', { body: { tenant: name, user: 'ada' } });
    expect((await client.responses.retrieve(id)).output_text).toMatch(/\[EMAIL_\w+\]$/);
  });

  test(
    'is judged when it is read, and billed though it is blocked',
    { guardrail: { name: 'guard' } },
    async (client, name) => {
      const { id } = await client.responses.create({ ...BACKGROUND, input: 'a secret' });
      site.kept(id).complete();
      expect((await refusalOf(client.responses.retrieve(id))).code).toBe('blocked_by_policy');
      expect(await site.rows(name)).toEqual([CHARGED]);
    },
  );

  test('repeats no unjudged text when it is resumed after that', { guardrail: { name: 'guard' } }, async (client) => {
    const { all } = site.vendors.account('openai').of(StoredResponses);
    const creating = client.responses.create({ ...BACKGROUND, input: 'one secret', stream: true });
    const kept = await until('the call', () => [...all.values()].find(({ request }) => request.input === 'one secret'));
    kept.complete();
    expect((await refusalOf(creating)).code).toBe('blocked_by_policy');
    // This is what is left of a response that was cancelled after its first item.
    kept.events.pop();
    const starting_after = kept.events.findLastIndex(({ type }) => type.endsWith('.delta'));
    expect(kept.framesAfter(starting_after).join('')).toContain('secret');
    const resumed = await client.responses.retrieve(kept.shown.id, { stream: true, starting_after }).asResponse();
    expect(await resumed.text()).not.toContain('secret');
  });

  test('is charged as unconfirmed if its vendor loses it, or after a day', {}, async (client, name) => {
    const lost = await client.responses.create(BACKGROUND);
    const { held } = await site.books(name);
    const endless = await client.responses.create(BACKGROUND);
    const unconfirmed = { status: 'unconfirmed', costMicros: held };
    site.vendors.account('openai').of(StoredResponses).all.delete(lost.id);
    clock.advance(3_600_000);
    await until('the first charge', async () => (await site.books(name)).spent > 0);
    expect(await site.books(name)).toEqual({ spent: held, held });
    clock.advance(86_400_000);
    expect(await site.settled(name)).toEqual([unconfirmed, unconfirmed]);
    expect(site.kept(endless.id).shown.status).toBe('cancelled');
  });
});

describe.skipIf(!hasRecordings)("OpenAI's recorded traffic", () => {
  const exchanges = recordings('more/responses-stored');
  /** The list prices of each model, in micro-dollars for a token in and a token out. */
  const RATES = { 'gpt-4o': [2.5, 10], 'gpt-4.1': [2, 8], 'gpt-4o-mini': [0.15, 0.6] };
  const sessions = [...new Set(exchanges.map(({ id }) => id.replace(/-\d+$/, '')))];

  /** The recordings lack the earlier response that one of them names, and the plain read of a streamed response. */
  function withMissing(recorded: typeof exchanges): typeof exchanges {
    const [{ request, response }] = recorded as [Json];
    const answering = (method: string, path: string, body: Json, answer: Json): Json => ({
      request: { method, path, body },
      response: { status: 200, contentType: 'application/json', body: JSON.stringify(answer) },
    });
    const { previous_response_id: id, model } = request.body;
    const usage = { input_tokens: 20, output_tokens: 10 };
    if (id)
      return [answering('POST', '/v1/responses', { model, input: 'Hello!' }, { id, output: [], usage }), ...recorded];
    if (!request.body.stream) return recorded;
    const last = JSON.parse(response.body.trim().split('data: ').at(-1)).response;
    return [...recorded, answering('GET', `/v1/responses/${last.id}`, null, last)];
  }

  for (const session of sessions) {
    test(`${session} passes through, with the right charges`, {}, async (_, name) => {
      const steps = withMissing(exchanges.filter(({ id }) => id.startsWith(session)));
      helpers.exchanges = steps;
      const costs: number[] = [];
      for (const { request, response } of steps) {
        const init = { method: request.method, body: request.body ?? undefined, key: keyOf(name) };
        const reply = await site.gateway.send(request.path, {
          ...init,
          headers: { 'x-tollgate-provider': 'recorded' },
        });
        expect(reply.status, reply.text).toBe(200);
        // The gateway's own polls take their turns among the recorded ones.
        if (request.method !== 'GET' || !reply.body)
          expect(reply.body ?? reply.text).toEqual(reply.body ? JSON.parse(response.body ?? '') : response.body);
        const usage = response.contentType.includes('json') && JSON.parse(response.body ?? '').usage;
        const [input, output] = RATES[request.body?.model ?? steps[0]?.request.body.model] ?? [];
        if (usage) costs.push(Math.ceil(usage.input_tokens * input + usage.output_tokens * output));
      }
      const rows = await site.settled(name);
      expect(rows.map(({ costMicros }) => costMicros).sort()).toEqual(costs.sort());
    });
  }
});

it("The organisation's cell has charged the same as the tenants', and holds nothing", async () => {
  const total = (await site.gateway.calls()).reduce((sum, { costMicros }) => sum + costMicros, 0);
  const { data } = (await site.gateway.admin('/admin/budgets')).body;
  expect(data.find(({ scope }) => scope === 'organisation')).toMatchObject({ spent: total, held: 0 });
});

it('The metrics have the same attempts and cost as the ledger', async () => {
  const rows = (await site.gateway.calls()).filter(({ status }) => status !== 'refused');
  const lines = (await site.gateway.admin('/metrics')).text.split('\n');
  const sumOf = (name: string) =>
    lines.filter((line) => line.startsWith(`${name}{`)).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  expect([sumOf('tollgate_calls_total'), Math.round(sumOf('tollgate_cost_usd_total') * 1e6)]).toEqual([
    rows.length,
    rows.reduce((sum, { costMicros }) => sum + costMicros, 0),
  ]);
});
