import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { WebSocket } from 'ws';
import { targetOf } from '../clients/switchboard.ts';
import { AUDIENCE, ISSUER, startIssuer } from '../sign-in/issuer.ts';
import { keyOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { KINDS, Vendors } from '../support/vendors/server.ts';
import { jsonWire, type Reply } from '../support/vendors/vendor.ts';
import { gate, until } from '../support/waiting.ts';
import { SocketClient, textOf } from './client.ts';

const WEATHER = {
  type: 'function',
  name: 'weather',
  parameters: { type: 'object', properties: { city: { type: 'string' } } },
};
const model = 'openai';
const clock = testClock();

let vendors: Vendors;
let gateway: Gateway;
let clients: SocketClient[] = [];
let tenantCount = 0;

function configWith(settings: object = {}): object {
  const models = Object.fromEntries(KINDS.map((kind) => [kind, { targets: [targetOf(kind)] }]));
  const failover = { targets: [targetOf('openai'), targetOf('anthropic')] };
  return { providers: vendors.providers, models: { ...models, failover }, ...settings };
}

async function configure(settings?: object): Promise<void> {
  gateway.rewriteConfig(configWith(settings));
  await gateway.reload();
}

interface Tenant {
  name: string;
  key: string;
  connect(): SocketClient;
  rows(): Promise<Json[]>;
}

async function newTenant(settings: object = {}, keySettings: object = {}): Promise<Tenant> {
  const name = `tenant-${++tenantCount}`;
  const made = await gateway.admin('/admin/tenants', { body: { name, ...settings } });
  expect(made.status, made.text).toBe(201);
  const { body } = await gateway.admin(`/admin/tenants/${name}/keys`, { body: { name: 'app', ...keySettings } });
  const connect = (): SocketClient => {
    clients.push(new SocketClient(gateway.url, body.secret));
    return clients.at(-1) as SocketClient;
  };
  return { name, key: body.secret, connect, rows: () => gateway.calls({ tenant: name }) };
}

/** Has the vendor's next stream wait before its last frames, until the result is called. */
function stallNext(reply?: Reply, heldFrames = 1): () => void {
  const { opened, open } = gate();
  vendors.next({
    reply,
    async send(frames, response) {
      response.write(Buffer.concat(frames.slice(0, -heldFrames)));
      await opened;
      response.end(Buffer.concat(frames.slice(-heldFrames)));
    },
  });
  return open;
}

function rawSocket(key: string, options: object = {}): WebSocket {
  return new WebSocket(`${gateway.url}/v1/responses`, { headers: { authorization: `Bearer ${key}` }, ...options });
}

async function overHttp(method: string, path: string, headers: object, body?: object): Promise<[number, Json]> {
  const sent = request(gateway.url + path, { method, headers: { ...headers }, agent: false });
  const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
  return [response.statusCode, JSON.parse(await text(response))];
}

const UPGRADE = {
  connection: 'Upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': 'AAAAAAAAAAAAAAAAAAAAAA==',
};

beforeAll(async () => {
  vendors = await Vendors.start();
  gateway = await startGateway({ config: configWith(), clock });
});

afterEach(async () => {
  for (const client of clients) client.sdk.close();
  await Promise.all(clients.map(({ closed }) => closed));
  clients = [];
  const rejections = [...vendors.rejections];
  vendors.reset();
  expect(rejections).toEqual([]);
});

afterAll(async () => {
  await vendors.close();
  await gateway.close();
});

describe('a Responses WebSocket', () => {
  it('runs a tool loop on every kind of provider from new input alone, with a row for each response', async () => {
    const tenant = await newTenant();
    const client = tenant.connect();
    for (const kind of KINDS) {
      const { response } = await client.ask({ model: kind, input: 'Été à Paris?', tools: [WEATHER] });
      const input = [{ type: 'function_call_output', call_id: response.output.at(-1).call_id, output: '晴れ' }];
      const second = await client.ask({ model: kind, previous_response_id: response.id, input, tools: [WEATHER] });
      expect([textOf(second), second.response.previous_response_id]).toEqual(['Results: 晴れ', response.id]);
      expect(vendors.last.prompt.texts).toEqual(['Été à Paris?']);
    }
    const heads = client.frames.flatMap(({ headers }) => headers ?? []);
    const rows = await tenant.rows();
    expect(rows.map(({ provider, costMicros }) => [provider, costMicros])).toEqual(
      KINDS.flatMap((kind) => Array(2).fill([kind, 3_000])),
    );
    expect(rows.map(({ requestId }) => requestId)).toEqual(heads.map((head) => head['x-tollgate-request-id']));
    expect(new Set(rows.map(({ requestId }) => requestId)).size).toBe(rows.length);
  });

  it('carries a conversation across a failover', async () => {
    const client = (await newTenant()).connect();
    const { response } = await client.ask({ model: 'failover', input: 'one', store: true });
    vendors.next({ wire: jsonWire({ error: { message: 'Unavailable' } }, 503) });
    const second = await client.ask({
      model: 'failover',
      input: 'two',
      previous_response_id: response.id,
      store: true,
    });
    expect([vendors.last.kind, textOf(second)]).toEqual(['anthropic', 'You said: one two']);
  });

  it('redacts the remembered turns too, and restores each answer', async () => {
    const client = (await newTenant({ redaction: { action: 'swap', detect: ['email'] } })).connect();
    const { response } = await client.ask({ model, input: 'ada@example.com' });
    const second = await client.ask({ model, input: 'again', previous_response_id: response.id });
    expect(textOf(second)).toBe('You said: ada@example.com again');
    expect(vendors.requests.map((each) => each.text.includes('ada@'))).toEqual([false, false]);
  });

  it("checks every frame's model, a warm-up's too, and stays open", async () => {
    const client = (await newTenant({}, { models: [model] })).connect();
    const { response } = await client.ask({ model, input: 'one' });
    const refused = { type: 'error', status: 403, error: { code: 'model_not_allowed' } };
    expect(await client.ask({ model: 'gemini', input: 'two', previous_response_id: response.id })).toMatchObject(
      refused,
    );
    expect(await client.ask({ model: 'gemini', generate: false })).toMatchObject(refused);
    expect(textOf(await client.ask({ model, input: 'three' }))).toBe('You said: three');
    expect(vendors.requests).toHaveLength(2);
  });

  it('warms up for nothing, and continues from the warm-up', async () => {
    const tenant = await newTenant();
    const client = tenant.connect();
    const warm = await client.ask({ model, input: 'one', generate: false });
    expect([warm.type, warm.response.output, vendors.requests]).toEqual(['response.completed', [], []]);
    expect(textOf(await client.ask({ model, input: 'two', previous_response_id: warm.response.id }))).toBe(
      'You said: one two',
    );
    expect(await tenant.rows()).toHaveLength(1);
  });

  it('cannot continue the response of another socket or tenant, or one whose continuation failed', async () => {
    const tenant = await newTenant();
    const client = tenant.connect();
    const stored = (await client.ask({ model, input: 'kept', store: true })).response.id;
    const { id } = (await client.ask({ model, input: 'one' })).response;
    const codeOf = async (asker: SocketClient, fields: object): Promise<string> =>
      (await asker.ask({ model, input: 'two', previous_response_id: id, ...fields })).error?.code;
    const stray = { input: [{ type: 'function_call_output', call_id: 'call_none', output: '' }] };
    const ofStored = { previous_response_id: stored, store: true };
    expect(await codeOf(tenant.connect(), {})).toBe('previous_response_not_found');
    const stranger = (await newTenant()).connect();
    for (const fields of [ofStored, { previous_response_id: id }]) {
      const refusal = await stranger.ask({ model, input: 'two', ...fields });
      expect([refusal.status, refusal.error.code]).toEqual([404, 'previous_response_not_found']);
    }
    // A fork that fails leaves the response to its own stream.
    expect(await codeOf(client, { ...stray, stream_id: 'fork' })).toBe('invalid_request');
    expect(await codeOf(client, stray)).toBe('invalid_request');
    expect(await codeOf(client, {})).toBe('previous_response_not_found');
    expect(vendors.requests).toHaveLength(2);
    expect(await codeOf(tenant.connect(), ofStored)).toBeUndefined();
    expect(vendors.last.body.previous_response_id).toBe(stored);
  });

  it('runs streams side by side, and the responses of one in order', async () => {
    const client = (await newTenant()).connect();
    const resume = stallNext();
    client.create({ model, stream_id: 'a', input: 'first' });
    await client.next('response.created');
    client.create({ model, stream_id: 'a', input: 'second' });
    const beside = await client.ask({ model, stream_id: 'b', input: 'beside' });
    expect(vendors.requests).toHaveLength(2);
    resume();
    const ends = [beside, await client.next(), await client.next()];
    const fork = await client.ask({ model, stream_id: 'c', input: 'fork', previous_response_id: beside.response.id });
    expect([...ends, fork].map((frame) => `${frame.stream_id} ${textOf(frame)}`)).toEqual([
      'b You said: beside',
      'a You said: first',
      'a You said: second',
      'c You said: beside fork',
    ]);
    expect(client.frames.filter((frame) => frame.stream_id === undefined)).toEqual([]);
  });

  it('names the cause of each bad frame, and stays open', async () => {
    const client = (await newTenant()).connect();
    const create = { type: 'response.create', model, input: 'hi' };
    const cases: [string | object, string][] = [
      ['{"type":', 'not valid JSON'],
      ['[]', 'must be a JSON object'],
      ['{"type":"response.create","model":"a","model":"b"}', '`model` appears more than once'],
      [{ type: 'response.append' }, '`type` must be'],
      [{ ...create, input: 7, generate: false }, '`input` must be a string or an array'],
      [{ ...create, background: true }, '`background`'],
      [{ ...create, generate: 'no' }, '`generate` must be true or false'],
      [{ ...create, stream_id: 'a b' }, '`stream_id` must be'],
      [{ ...create, model: 'none' }, 'There is no model "none"'],
    ];
    for (const [frame, cause] of cases) {
      client.sdk.sendRaw(typeof frame === 'string' ? frame : JSON.stringify(frame));
      expect(await client.next()).toMatchObject({ status: 400, error: { message: expect.stringContaining(cause) } });
    }
    for (let lane = 0; lane <= 32; lane++) client.create({ model, generate: false, stream_id: `s${lane}` });
    expect(await client.next('error')).toMatchObject({
      stream_id: 's32',
      error: { code: 'websocket_stream_limit_reached' },
    });
    expect(vendors.requests).toEqual([]);
  });

  it('bounds the responses that wait', async () => {
    const client = (await newTenant()).connect();
    stallNext();
    for (let count = 0; count < 258; count++) client.create({ model, input: 'hi' });
    expect(await client.next()).toMatchObject({
      status: 503,
      error: { message: expect.stringContaining('256 responses') },
    });
    await client.next('response.created');
    expect([client.frames.filter(({ type }) => type === 'error').length, vendors.requests.length]).toEqual([1, 1]);
  });

  it('ends a response that breaks with one frame', async () => {
    const client = (await newTenant()).connect();
    vendors.next({ send: (frames, response) => response.end(Buffer.concat(frames.slice(0, 5))) });
    expect(await client.ask({ model, input: 'one' })).toMatchObject({ type: 'response.failed' });
    expect(await client.ask({ model, input: 'two' })).toMatchObject({ type: 'response.completed' });
  });

  it('stops an interrupted response at the vendor, and continues from its whole items', async () => {
    const tenant = await newTenant();
    const client = tenant.connect();
    stallNext({ text: ['I will look.'], calls: [{ name: 'weather', arguments: '{"city":"Paris"}' }] }, 3);
    client.create({ model, input: 'one', tools: [WEATHER] });
    const { id } = (await client.next('response.created')).response;
    await client.next('response.function_call_arguments.delta');
    client.send({ type: 'response.interrupt', response_id: id, mode: 'discard_partial_items' });
    const last = await client.next();
    expect(last.response).toMatchObject({
      id,
      incomplete_details: { reason: 'interrupted' },
      output: [{ type: 'message' }],
    });
    expect(client.frames.at(-2)).toMatchObject({ type: 'response.output_item.interrupted', output_index: 1 });
    await client.ask({ model, input: 'two', previous_response_id: id });
    expect(vendors.last.body.input.map(({ role }: Json) => role)).toEqual(['user', 'assistant', 'user']);
    expect((await tenant.rows()).map(({ status }) => status)).toEqual(['aborted', 'ok']);
  });
});

describe('steering', () => {
  async function steered(client: SocketClient, fields: object): Promise<Json> {
    const resume = stallNext();
    client.create({ model, ...fields });
    const { id } = (await client.next('response.created')).response;
    client.send({ type: 'response.steer', previous_response_id: id, input: 'shorter' });
    const { steer } = await client.next('response.steer.accepted');
    resume();
    return { steer, ...(await client.next()) };
  }

  it('starts a further response, with the same settings and a row of its own', async () => {
    const tenant = await newTenant();
    const client = tenant.connect();
    const { response, sequence_number } = await steered(client, { input: 'one', instructions: 'Be kind' });
    const numbers = client.frames.slice(0, sequence_number + 1).map((frame) => frame.sequence_number);
    expect(numbers).toEqual([...numbers.keys()]);
    const second = await client.next();
    expect([textOf(second), second.response.previous_response_id]).toEqual([
      '[Be kind] You said: one shorter',
      response.id,
    ]);
    expect((await tenant.rows()).map(({ costMicros }) => costMicros)).toEqual([3_000, 3_000]);
    const refusals = {
      response_already_completed: {},
      invalid_input: { input: [] },
      response_not_found: { previous_response_id: 'x' },
    };
    for (const [code, fields] of Object.entries(refusals)) {
      client.send({ type: 'response.steer', previous_response_id: second.response.id, input: 'late', ...fields });
      expect((await client.next('response.steer.failed')).error.code).toBe(code);
    }
  });

  it("waits for a tool's result", async () => {
    const client = (await newTenant()).connect();
    const { response, steer } = await steered(client, { input: 'Paris', tools: [WEATHER] });
    const stub = { type: 'function_call_output', call_id: response.output[0].call_id };
    expect(await client.next('response.steer.pending')).toMatchObject({ steer, required_input: [stub] });
    await client.ask({
      model: 'anthropic',
      previous_response_id: response.id,
      input: [{ ...stub, output: 'sun' }],
      tools: [WEATHER],
    });
    expect([vendors.requests.length, vendors.last.prompt]).toMatchObject([
      2,
      { texts: ['Paris', 'shorter'], results: ['sun'] },
    ]);
  });

  it('starts no response that the budget cannot pay for, and ends the session', async () => {
    const client = (await newTenant({ limits: [{ window: 'total', usd: 0.003 }] })).connect();
    const { steer } = await steered(client, { input: 'one', max_output_tokens: 100 });
    const failed = { steer: { ...steer, input: 'shorter' }, error: { code: 'successor_creation_failed' } };
    expect(await client.next('response.steer.failed')).toMatchObject(failed);
    expect(await client.next()).toMatchObject({ status: 429, error: { code: 'budget_exceeded' } });
    expect([await client.closed, vendors.requests.length]).toEqual([1008, 1]);
  });
});

describe("the ingress's sockets", () => {
  it('refuse before the upgrade with an ordinary error', async () => {
    const { key } = await newTenant();
    const unknown = await overHttp('GET', '/v1/responses', { ...UPGRADE, authorization: `Bearer ${keyOf('nobody')}` });
    expect(unknown).toMatchObject([401, { error: { code: 'invalid_api_key' } }]);
    const old = await overHttp('GET', '/v1/responses', { ...UPGRADE, 'sec-websocket-version': '1', 'x-api-key': key });
    expect(old).toMatchObject([400, { error: { message: expect.stringContaining('Sec-WebSocket-Version') } }]);
  });

  it('leave other upgrades to the ordinary routes', async () => {
    const { key } = await newTenant();
    const h2c = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '', 'x-api-key': key };
    const [status, response] = await overHttp('POST', '/v1/responses', h2c, { model, input: 'hi' });
    expect([status, textOf({ response })]).toEqual([200, 'You said: hi']);
    expect(await overHttp('GET', '/healthz', UPGRADE)).toEqual([200, { status: 'ok' }]);
    expect(await overHttp('GET', '/v1/nothing', UPGRADE)).toMatchObject([404, { error: { code: 'not_found' } }]);
  });

  it('tell a caller whose proxy removed the upgrade', async () => {
    expect(await overHttp('GET', '/v1/responses?a=b', {})).toMatchObject([
      426,
      { error: { code: 'upgrade_required' } },
    ]);
  });

  it('drop a connection that asks to upgrade while an earlier request waits for its answer', async () => {
    const { key } = await newTenant();
    const head = (path: string, headers: object): string =>
      `GET ${path} HTTP/1.1\r\n${Object.entries({ host: 'gateway', ...headers })
        .map(([name, value]) => `${name}: ${value}\r\n`)
        .join('')}\r\n`;
    for (const offered of [{}, { 'x-api-key': key }]) {
      const connection = connect(Number(new URL(gateway.url).port), '127.0.0.1');
      connection.write(head('/v1/files', { 'x-api-key': key }) + head('/v1/responses', { ...UPGRADE, ...offered }));
      expect(await text(connection)).toBe('');
    }
  });

  it('take a key as a subprotocol, and neither echo nor log it', async () => {
    const { key } = await newTenant();
    const socket = new WebSocket(`${gateway.url}/v1/responses`, [`openai-insecure-api-key.${key}`, 'chat']);
    const [[response]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')]);
    socket.send(JSON.stringify({ type: 'response.create', model, input: 'hi' }));
    expect(JSON.parse((await once(socket, 'message'))[0]).type).toBe('response.created');
    socket.close();
    expect(socket.protocol).toBe('chat');
    expect(response.rawHeaders + gateway.output + JSON.stringify(vendors.last.headers)).not.toContain(key);
  });

  it.each([
    ['a revoked key', (name: string) => `/admin/tenants/${name}/keys/app/revoke`, 'invalid_api_key'],
    ['a suspended tenant', (name: string) => `/admin/tenants/${name}/suspend`, 'tenant_suspended'],
  ])('close for %s, whether idle or running', async (_, pathOf, code) => {
    const tenant = await newTenant();
    const [idle, running] = [tenant.connect(), tenant.connect()];
    await idle.ask({ model, generate: false });
    stallNext();
    running.create({ model, input: 'one' });
    await running.next('response.created');
    await gateway.admin(pathOf(tenant.name), { body: {} });
    for (const client of [idle, running])
      expect([(await client.next()).error.code, await client.closed]).toEqual([code, 1008]);
    await until('the response to be settled', async () => (await tenant.rows())[0]?.status === 'aborted');
  });

  it('close for a frame that is too large', async () => {
    const socket = rawSocket((await newTenant()).key);
    const [[response]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')]);
    // This is the head of a masked text frame of 64 MB.
    response.socket.write(Buffer.from('81ff000000000400000000000000', 'hex'));
    expect((await once(socket, 'close'))[0]).toBe(1009);
  });

  it("close for a frame that overflows its tenant's share of memory, and free what it took", async () => {
    await configure({ maxBufferedMegabytes: 32 });
    const tenant = await newTenant();
    const [first, second] = [tenant.connect(), tenant.connect()];
    const input = 'x'.repeat(6_000_000);
    await first.ask({ model, generate: false, input });
    second.sdk.sendRaw(' '.repeat(30_000_000));
    expect([(await second.next()).error.code, await second.closed]).toEqual(['overloaded', 1013]);
    await until('room', async () => (await first.ask({ model, generate: false, input })).type === 'response.completed');
    await configure();
  });

  it("count against their tenant's share of the load until they close", async () => {
    const [greedy, other] = [await newTenant(), await newTenant()];
    await configure({ maxConcurrentCalls: 4 });
    const open = [greedy.connect(), greedy.connect(), greedy.connect()];
    await Promise.all(open.map((client) => client.ask({ model, generate: false })));
    const fourth = await overHttp('GET', '/v1/responses', { ...UPGRADE, 'x-api-key': greedy.key });
    expect(fourth).toMatchObject([503, { error: { code: 'overloaded' } }]);
    expect((await gateway.post('/v1/responses', other.key, { model, input: 'hi' })).status).toBe(200);
    open[0].sdk.close();
    await until(
      'room',
      async () => (await gateway.post('/v1/responses', greedy.key, { model, input: 'hi' })).status === 200,
    );
    await configure();
  });

  it('notice an expiry while idle, and drop a caller that answers no ping', async () => {
    await configure({ heartbeat: '20ms' });
    const client = (await newTenant({}, { expiresAt: new Date(clock.now() + 5_000).toISOString() })).connect();
    await client.ask({ model, generate: false });
    clock.advance(6_000);
    expect([(await client.next()).error.message, await client.closed]).toEqual([
      'The API key "app" has expired.',
      1008,
    ]);
    await configure({ heartbeat: '20ms', downloadWait: '100ms' });
    const deaf = rawSocket((await newTenant()).key, { autoPong: false });
    expect((await once(deaf, 'close'))[0]).toBe(1006);
    await configure();
  });

  it('answer pings, and drop a caller that has stopped reading', async () => {
    await configure({ downloadWait: '100ms' });
    const tenant = await newTenant();
    const socket = rawSocket(tenant.key);
    await once(socket, 'open');
    socket.ping('there?');
    expect(String((await once(socket, 'pong'))[0])).toBe('there?');
    socket.pause();
    // The answer is repeated in five events, which is more than the system's buffers take.
    vendors.next({
      reply: { text: ['x'.repeat(2_000_000)] },
      send: (frames, response) => response.write(Buffer.concat(frames.slice(0, -1))),
    });
    socket.send(JSON.stringify({ type: 'response.create', model, input: 'hi' }));
    await until('the response to be settled', async () => (await tenant.rows())[0]?.status === 'aborted');
    socket.terminate();
    await configure();
  });

  it("forget a history that does not fit its tenant's share, and free the room of a closed socket", async () => {
    await configure({ maxBufferedMegabytes: 32 });
    const tenant = await newTenant();
    const [first, second] = [tenant.connect(), tenant.connect()];
    const isKept = async (client: SocketClient): Promise<boolean> => {
      const { response } = await client.ask({ model, generate: false, input: 'x'.repeat(6_500_000) });
      const { error } = await client.ask({ model: 'none', previous_response_id: response.id, stream_id: 'fork' });
      return error.code !== 'previous_response_not_found';
    };
    expect([await isKept(first), await isKept(second)]).toEqual([true, false]);
    first.sdk.close();
    await until('room', () => isKept(second));
    await configure();
  });

  it('close at the end of their life', async () => {
    await configure({ socketLife: '100ms' });
    const client = (await newTenant()).connect();
    expect([(await client.next()).error.code, await client.closed]).toEqual([
      'websocket_connection_limit_reached',
      1001,
    ]);
    await configure();
  });

  it('take a token, and close when it expires', async () => {
    const issuer = await startIssuer();
    const { name, rows } = await newTenant();
    const staff = { issuer: ISSUER, audience: AUDIENCE, jwksUrl: issuer.keysUrl, tenant: name };
    await configure({ identity: { staff } });
    const client = new SocketClient(gateway.url, await issuer.sign());
    await client.ask({ model, input: 'one' });
    // A token's life is judged by the system's time.
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * issuer.lifeSeconds * 1_000 });
    const refusal = await client.ask({ model, input: 'two' }).finally(() => vi.useRealTimers());
    expect([refusal.error.message, await client.closed]).toEqual(['The token has expired.', 1008]);
    expect(await rows()).toMatchObject([{ user: issuer.subject, status: 'ok' }]);
    issuer.close();
    await configure();
  });

  it("keep Codex's idle timer from running out, and send other clients no such event", async () => {
    await configure({ heartbeat: '20ms' });
    const tenant = await newTenant();
    const other = tenant.connect();
    stallNext();
    other.create({ model, input: 'one' });
    await other.next('response.created');
    const codex = rawSocket(tenant.key, { headers: { 'x-api-key': tenant.key, 'user-agent': 'codex_exec/0.177.3' } });
    const types: string[] = [];
    await once(
      codex.on('message', (frame) => types.push(JSON.parse(String(frame)).type)),
      'open',
    );
    stallNext();
    codex.send(JSON.stringify({ type: 'response.create', model, input: 'two' }));
    await until('keepalives', () => types.includes('response.created') && types.at(-1) === 'keepalive');
    codex.close();
    expect(other.frames.map(({ type }) => type)).not.toContain('keepalive');
    await configure();
  });

  it('let a running response finish when the gateway stops', async () => {
    const tenant = await newTenant();
    const [idle, running] = [tenant.connect(), tenant.connect()];
    await idle.ask({ model, generate: false });
    const resume = stallNext();
    running.create({ model, input: 'one' });
    await running.next('response.created');
    const stopped = gateway.stop();
    expect(await idle.closed).toBe(1012);
    resume();
    expect([textOf(await running.next()), await running.closed]).toEqual(['You said: one', 1012]);
    await stopped;
  });
});
