// A second tenant gets 404 for each kind of object, on every route and in every field that can name one. The routes come
// from the running server, and the fields from the official SDKs' types.
import { randomBytes } from 'node:crypto';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { on, once } from 'node:events';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { WebSocket } from 'ws';
import { startRelay } from '../ledger/relay.ts';
import { alias } from '../stored-responses/site.ts';
import { keyOf, openAiFor } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { RealtimeVendor } from '../support/vendors/realtime.ts';
import { Vendors } from '../support/vendors/server.ts';
import { jsonWire, VENDOR_KEY } from '../support/vendors/vendor.ts';
import { until } from '../support/waiting.ts';
import { type Kind, kindAt, mayBeMadeUp, TYPES } from './fields.ts';
import { batchFile, makeObjects, type Owned, scripted } from './owned.ts';
import { messageItem, newId } from './vendor.ts';

type Api = keyof Owned;

interface Answer {
  status: number;
  text: string;
}

/** One way to name an object. */
interface Naming {
  title: string;
  api: Api;
  kind: Kind;
  send(tenant: string, id: string): Promise<Answer>;
}

/** The routes with an id in the path, and its kind. Those that destroy the object come last. */
const PATHS: [route: string, kind: Kind, apis: Api[]][] = [
  ['GET /v1/files/:id', 'file', ['openai', 'anthropic']],
  ['GET /v1/files/:id/content', 'file', ['openai', 'anthropic']],
  ['GET /v1/batches/:id', 'batch', ['openai']],
  ['POST /v1/batches/:id/cancel', 'batch', ['openai']],
  ['GET /v1/messages/batches/:id', 'batch', ['anthropic']],
  ['GET /v1/messages/batches/:id/results', 'batch', ['anthropic']],
  ['POST /v1/messages/batches/:id/cancel', 'batch', ['anthropic']],
  ['GET /v1/responses/:id', 'response', ['openai']],
  ['GET /v1/responses/:id?stream=true', 'response', ['openai']],
  ['POST /v1/responses/:id/cancel', 'response', ['openai']],
  ['GET /v1/responses/:id/input_items', 'response', ['openai']],
  ['GET /v1/conversations/:id', 'conversation', ['openai']],
  ['POST /v1/conversations/:id', 'conversation', ['openai']],
  ['GET /v1/conversations/:id/items', 'conversation', ['openai']],
  ['POST /v1/conversations/:id/items', 'conversation', ['openai']],
  ['GET /v1/conversations/:id/items/:item', 'conversation', ['openai']],
  ['GET /v1/files?after=:id', 'file', ['openai']],
  ['GET /v1/files?after_id=:id', 'file', ['anthropic']],
  ['GET /v1/files?before_id=:id', 'file', ['anthropic']],
  ['GET /v1/files?page=:id', 'file', ['anthropic']],
  ['GET /v1/batches?after=:id', 'batch', ['openai']],
  ['GET /v1/messages/batches?after_id=:id', 'batch', ['anthropic']],
  ['GET /v1/messages/batches?before_id=:id', 'batch', ['anthropic']],
  ['GET /v1/conversations/:conversation/items?after=:id', 'item', ['openai']],
  ['GET /v1/responses/:response/input_items?after=:id', 'item', ['openai']],
  ['GET /v1/conversations/:conversation/items/:id', 'item', ['openai']],
  ['DELETE /v1/conversations/:conversation/items/:id', 'item', ['openai']],
  ['DELETE /v1/conversations/:id/items/:item', 'conversation', ['openai']],
  ['DELETE /v1/conversations/:id', 'conversation', ['openai']],
  ['DELETE /v1/responses/:id', 'response', ['openai']],
  ['DELETE /v1/messages/batches/:id', 'batch', ['anthropic']],
  ['DELETE /v1/files/:id', 'file', ['openai', 'anthropic']],
];

/** The SDKs' types for the lists' queries. */
const LISTS: [path: string, type: string, api: Api][] = [
  ['/v1/files', 'FileListParams', 'openai'],
  ['/v1/files', 'FileListParams', 'anthropic'],
  ['/v1/batches', 'BatchListParams', 'openai'],
  ['/v1/messages/batches', 'BatchListParams', 'anthropic'],
  ['/v1/conversations/:conversation/items', 'ItemListParams', 'openai'],
  ['/v1/responses/:response/input_items', 'InputItemListParams', 'openai'],
];

/** `ids` only filters the tenant's own list, and the gateway passes on neither of the others. */
const NO_CURSORS = ['ids', 'scope_id', 'workspace_id'];

/**
 * The routes whose body can name an object, and the SDK's type for that body. `WS` is a WebSocket's frame, `LINE` a line of
 * a vendor's batch, and `LOCAL` a line of one that the gateway runs.
 */
const BODIES: [route: string, type: string, api: Api][] = [
  ['POST /v1/responses', 'ResponseCreateParamsBase', 'openai'],
  ['POST /v1/responses/compact', 'ResponseCompactParams', 'openai'],
  ['POST /v1/responses/input_tokens', 'InputTokenCountParams', 'openai'],
  ['POST /v1/conversations', 'ConversationCreateParams', 'openai'],
  ['POST /v1/conversations/:conversation/items', 'ItemCreateParams', 'openai'],
  ['POST /v1/chat/completions', 'ChatCompletionCreateParamsBase', 'openai'],
  ['POST /v1/batches', 'BatchCreateParams', 'openai'],
  ['POST /v1/messages', 'MessageCreateParamsBase', 'anthropic'],
  ['POST /v1/messages/count_tokens', 'MessageCountTokensParams', 'anthropic'],
  ['WS /v1/responses', 'ResponsesClientEvent', 'openai'],
  ['WS /v1/realtime?model=voice', 'RealtimeClientEvent', 'openai'],
  ['LINE /v1/responses', 'ResponseCreateParamsBase', 'openai'],
  ['LINE /v1/chat/completions', 'ChatCompletionCreateParamsBase', 'openai'],
  ['POST /v1/messages/batches', 'MessageCreateParamsBase', 'anthropic'],
  ['LOCAL /v1/responses', 'ResponseCreateParamsBase', 'openai'],
  ['LOCAL /v1/chat/completions', 'ChatCompletionCreateParamsBase', 'openai'],
  ['LOCAL /v1/messages/batches', 'MessageCreateParamsBase', 'anthropic'],
];

/** These are tried with every object of a kind, such as a file that the gateway keeps itself. The others, with the first. */
const WITH_EVERY_OBJECT = /^POST \/v1\/(?:batches|responses|messages)$/;

/** The SDK sends an edit as a form, so its types lack the JSON that OpenAI documents. */
const EDITS: Record<string, (id: string) => object> = {
  images: (id) => ({ images: [{ file_id: id }] }),
  mask: (id) => ({ images: [{ image_url: 'https://pictures.test/a.png' }], mask: { file_id: id } }),
};

/** These take nothing that a tenant can own. `named.test.ts` has what only an operator can make, such as Gemini's files. */
const NAME_NOTHING =
  /^\w+ (?:\*|\/(?:admin|console|healthz|readyz|metrics|openapi\.json|$)|\/v1\w*\/models)|^POST \/v1\/(?:files|realtime\/.*|embeddings|completions|moderations|images\/generations|audio\/(?:speech|transcriptions|translations))$|^POST (?:\/v[12])?\/rerank$|^GET \/v1\/limits$/;

const shapeOf = (route: string): string => route.replace(/\?.*/, '').replace(/:\w+/g, ':');

/** The same form as the id, so that only its owner differs. */
const unknownLike = (id: string): string => id.replace(/.{6}$/, (end) => (end === '000000' ? '111111' : '000000'));

describeBothWays("Another tenant's objects", (newCluster) => {
  const served = new Set<string>();
  /** Each tenant's own conversation and response, below which it can name an item. */
  const parents: Record<string, Record<string, string>> = {};
  let vendors: Vendors;
  let speaker: MockProvider;
  let realtime: RealtimeVendor;
  let relay: Awaited<ReturnType<typeof startRelay>> | undefined;
  let maker: Gateway;
  /** In a cluster, this is a second replica. It has seen no object being made, and cannot reach the ledger. */
  let asked: Gateway;
  let owned: Owned;

  function noteRoutes(message: Json): void {
    message.fastify.addHook('onRoute', ({ method, url }: Json) => {
      for (const each of [method].flat()) if (each !== 'HEAD') served.add(`${each} ${url}`);
    });
  }

  beforeAll(async () => {
    vendors = await Vendors.start();
    [speaker, realtime] = await Promise.all([startMockProvider(scripted), RealtimeVendor.start(VENDOR_KEY)]);
    // With `foreignIds: allow`, an unknown id in a body goes to the vendor. `objects.both.test.ts` has that.
    const [openai, anthropic] = ['openai', 'anthropic'].map((kind) => ({
      ...vendors.providers[kind],
      foreignIds: 'refuse',
    }));
    const at = (baseUrl: string) => ({ ...openai, baseUrl });
    const providers = {
      openai,
      anthropic,
      'openai-local': { ...openai, batches: false },
      'anthropic-local': { ...anthropic, batches: false },
      speaker: at(speaker.baseUrl),
      coder: { ...anthropic, baseUrl: speaker.origin },
      voice: at(realtime.baseUrl('voice')),
    };
    const models = {
      gpt: alias('openai', 'gpt-5-nano'),
      claude: alias('anthropic', 'claude-haiku-4-5'),
      'gpt-local': alias('openai-local', 'gpt-5-nano'),
      'claude-local': alias('anthropic-local', 'claude-haiku-4-5'),
      painter: alias('openai', 'gpt-image-1'),
      coder: alias('coder', 'mock'),
      speaker: alias('speaker', 'mock'),
      voice: alias('voice', 'gpt-realtime', { price: undefined }),
    };
    const stores = { retention: { ttl: '1d', content: true } };
    const settings = Object.entries({ owner: stores, stranger: {}, keeper: stores });
    const tenants = Object.fromEntries(
      settings.map(([name, rest]) => [name, { keys: { app: { secret: keyOf(name) } }, ...rest }]),
    );
    const config = { providers, models, tenants };
    const cluster = await newCluster();
    relay = cluster && (await startRelay(cluster.databaseUrl));
    subscribe('fastify.initialization', noteRoutes);
    const second =
      relay && startGateway({ config, cluster: { ...cluster, databaseUrl: relay.url }, roles: ['ingress'] });
    [maker, asked = maker] = await Promise.all([startGateway({ config, cluster }), second]).finally(() =>
      unsubscribe('fastify.initialization', noteRoutes),
    );
    relay?.cut();
    if (relay) await until('the ledger to be down', async () => (await asked.admin('/admin/spend')).status === 503);
    owned = await makeObjects(maker, vendors, 'owner');
    parents.owner = { conversation: owned.openai.conversation[0], response: owned.openai.response[0] };
    const sdk = openAiFor(maker, 'stranger');
    const made = await Promise.all([
      sdk.conversations.create(),
      sdk.responses.create({ model: 'gpt', input: 'Hello' }),
    ]);
    parents.stranger = { conversation: made[0].id, response: made[1].id };
  });

  afterAll(async () => {
    await Promise.all([...new Set([maker, asked])].map((gateway) => gateway?.close()));
    await Promise.all([vendors.close(), speaker.close(), realtime.close(), relay?.close()]);
  });

  function call(gateway: Gateway, tenant: string, api: Api, route: string, body?: object): Promise<Answer> {
    const [method, path] = route.replace(/:(conversation|response)/, (_, kind) => parents[tenant][kind]).split(' ');
    const headers = api === 'anthropic' ? { 'anthropic-version': '2023-06-01' } : undefined;
    return gateway.send(path.replace(':item', owned.openai.item[0]), { method, key: keyOf(tenant), headers, body });
  }

  async function frame(tenant: string, path: string, body: object): Promise<Answer> {
    const socket = new WebSocket(asked.url.replace('http', 'ws') + path, {
      headers: { authorization: `Bearer ${keyOf(tenant)}` },
    });
    const frames = on(socket, 'message');
    await once(socket, 'open');
    socket.send(JSON.stringify(body));
    try {
      for await (const [bytes] of frames) {
        const { type, status, error } = JSON.parse(bytes);
        // Realtime's errors have a code and no status.
        if (type !== 'session.created')
          return { status: status ?? (error?.code === 'not_found' ? 404 : 200), text: String(bytes) };
      }
      throw new Error('The socket gave no answer');
    } finally {
      socket.close();
    }
  }

  /** A batch's lines are stored in the ledger's database, so they go to the replica that has it. */
  async function inBody(tenant: string, api: Api, route: string, fields: Json): Promise<Answer> {
    const [how, path] = route.split(' ');
    const model = (api === 'anthropic' ? 'claude' : 'gpt') + (how === 'LOCAL' ? '-local' : '');
    const prompt = /messages|chat/.test(path)
      ? { messages: fields.messages?.length ? fields.messages : [{ role: 'user', content: 'Hello' }] }
      : { input: fields.input ?? 'Hello' };
    const body = /conversations|realtime|^\/v1\/batches/.test(path) ? fields : { ...fields, ...prompt, model };
    if (how === 'WS') return frame(tenant, path, body);
    if (path === '/v1/messages/batches')
      return call(maker, tenant, api, `POST ${path}`, { requests: [{ custom_id: 'a', params: body }] });
    if (how === 'POST') return call(asked, tenant, api, route, body);
    const file = await openAiFor(maker, tenant).files.create({ file: batchFile(path, body), purpose: 'batch' });
    return call(maker, tenant, api, 'POST /v1/batches', {
      input_file_id: file.id,
      endpoint: path,
      completion_window: '24h',
    });
  }

  /** One place for each field and kind. `fields.test.ts` has all the places within a field. */
  function namingsIn([route, type, api]: (typeof BODIES)[number]): (Naming & { isMadeUp: boolean })[] {
    const namings = TYPES[api].placesIn(type).flatMap((place) => {
      const kind = kindAt(place);
      const send = (tenant: string, id: string) => inBody(tenant, api, route, place.with(id));
      const isMadeUp = mayBeMadeUp(place);
      const group = `${/^(?:\[.*?\]\.)?\w+/.exec(place.path)} ${kind} ${isMadeUp}`;
      return kind === undefined ? [] : [[group, { title: `${route} ${place.path}`, api, kind, send, isMadeUp }]];
    });
    return [...new Map(namings).values()];
  }

  async function expectRefused({ title, send }: Naming, id: string, tenant = 'stranger'): Promise<Answer> {
    vendors.reset();
    const answer = await send(tenant, id);
    const seen = { title, status: answer.status, text: answer.text, asked: vendors.requests.map(({ url }) => url) };
    expect.soft(seen).toEqual({ title, status: 404, text: expect.stringContaining(id), asked: [] });
    expect.soft(JSON.stringify(realtime.account('voice').received)).not.toContain(id);
    return answer;
  }

  async function expectLikeUnknown(naming: Naming, id: string, tenant = 'stranger'): Promise<void> {
    const { text } = await expectRefused(naming, id, tenant);
    const unknown = await naming.send(tenant, unknownLike(id));
    const words = (said: string, named: string): string =>
      said.replaceAll(named, 'ID').replace(/(?:req|event)_[\w-]+/g, 'OWN');
    expect
      .soft([naming.title, unknown.status, words(unknown.text, unknownLike(id))])
      .toEqual([naming.title, 404, words(text, id)]);
  }

  it('I9: the tables here have every route that the gateway serves', () => {
    const covered = [...PATHS, ...BODIES, ['POST /v1/images/edits']].map(([route]) => shapeOf(route));
    const routes = [...served].filter((route) => !NAME_NOTHING.test(route)).map(shapeOf);
    expect(new Set(routes)).toEqual(new Set(covered.filter((route) => !/^(?:WS|LINE|LOCAL) /.test(route))));
  });

  it.each(LISTS)('I9: the tables here have every cursor of %s, by %s of %s', (path, type, api) => {
    const cursors = TYPES[api].placesIn(type).filter(({ field }) => !NO_CURSORS.includes(field));
    const covered = PATHS.filter(([, , apis]) => apis.includes(api)).map(([route]) => route);
    expect(cursors).not.toEqual([]);
    for (const { field } of cursors) expect(covered).toContain(`GET ${path}?${field}=:id`);
  });

  it.each(BODIES)('I9: get 404 in each field of %s', async (...body) => {
    const namings = namingsIn(body);
    expect(namings).not.toEqual([]);
    for (const naming of namings) {
      const ids = owned[naming.api][naming.kind].slice(0, WITH_EVERY_OBJECT.test(body[0]) ? undefined : 1);
      for (const id of ids) await (naming.isMadeUp ? expectRefused(naming, id) : expectLikeUnknown(naming, id));
    }
  });

  it('I9: get 404 in an edit of an image', async () => {
    for (const [title, fields] of Object.entries(EDITS)) {
      const send = (tenant: string, id: string) =>
        call(asked, tenant, 'openai', 'POST /v1/images/edits', { model: 'painter', prompt: 'Bluer', ...fields(id) });
      await expectLikeUnknown({ title, api: 'openai', kind: 'file', send }, owned.openai.file[0]);
    }
  });

  it('I9: get 404 from a tenant whose own responses the gateway stores', async () => {
    const copies = await openAiFor(maker, 'owner').responses.create({ model: 'claude', input: 'Hello' });
    const references = {
      response: [(id: string) => ({ input: 'Go on', previous_response_id: id }), [...owned.openai.response, copies.id]],
      item: [
        (id: string) => ({ input: [{ type: 'item_reference', id }] }),
        [owned.openai.item[1], copies.output[0].id],
      ],
    };
    for (const [kind, [fields, ids]] of Object.entries(references)) {
      const send = (tenant: string, id: string) =>
        call(maker, tenant, 'openai', 'POST /v1/responses', { model: 'gpt', ...fields(id) });
      for (const id of ids)
        for (const tenant of ['keeper', 'stranger'])
          await expectLikeUnknown({ title: `${kind} ${tenant}`, api: 'openai', kind, send }, id, tenant);
    }
  });

  it("I9: are in no other tenant's lists", async () => {
    for (const [api, path] of [
      ['openai', 'files'],
      ['openai', 'batches'],
      ['anthropic', 'files'],
      ['anthropic', 'messages/batches'],
    ] as const) {
      const idsOf = async (tenant: string, query = '') =>
        JSON.parse((await call(maker, tenant, api, `GET /v1/${path}${query}`)).text).data.map(({ id }) => id);
      const all = Object.values(owned[api]).flat();
      const [first] = owned[api][path === 'files' ? 'file' : 'batch'];
      expect(await idsOf('owner')).toContain(first);
      for (const query of ['', `?ids=${first}`])
        expect((await idsOf('stranger', query)).filter((id) => all.includes(id))).toEqual([]);
    }
  });

  it('I9: are still served to their owner, at the vendor that has them, by a replica that never saw them', async () => {
    const { file, response, conversation, container, item } = owned.openai;
    const reading = { input: [{ role: 'user', content: [{ type: 'input_file', file_id: file[0] }] }] };
    const named = [
      reading,
      { previous_response_id: response[1] },
      { conversation: conversation[0] },
      { input: [{ id: item[1] }] },
      { tools: [{ type: 'code_interpreter', container: container[0] }] },
    ];
    for (const fields of named) {
      vendors.reset();
      await inBody('owner', 'openai', 'POST /v1/responses', fields);
      expect(vendors.requests).toMatchObject([{ kind: 'openai', body: fields }]);
    }
  });

  it("I9: are out of reach of a path that a provider's proxy might resolve to another", async () => {
    const { file, response, conversation } = owned.openai;
    const paths = ['/..', '\\..', '/?', '#', ' '].flatMap((end) => [
      `files/${encodeURIComponent(file[0] + end)}`,
      `responses/${encodeURIComponent(response[0] + end)}`,
      `conversations/${encodeURIComponent(conversation[0] + end)}`,
    ]);
    for (const up of ['../..', '%2e%2e/%2e%2e'])
      paths.push(`conversations/:conversation/items/${encodeURIComponent(`${up}/${parents.stranger.conversation}`)}`);
    vendors.reset();
    for (const path of paths)
      expect([path, (await call(maker, 'owner', 'openai', `GET /v1/${path}`)).status]).toEqual([path, 404]);
    expect(vendors.requests).toEqual([]);
  });

  it('I9: cannot be claimed by a tenant that gives an item the same id', async () => {
    const file = newId('file');
    vendors.next({ wire: jsonWire({ object: 'list', data: [messageItem(file)] }) });
    expect((await call(maker, 'stranger', 'openai', 'GET /v1/responses/:response/input_items')).text).toContain(file);
    const send = (tenant: string, id: string) =>
      inBody(tenant, 'openai', 'POST /v1/responses', {
        input: [{ role: 'user', content: [{ type: 'input_file', file_id: id }] }],
      });
    await expectRefused({ title: 'file', api: 'openai', kind: 'file', send }, file);
  });

  it("I9: may have ids as long as another gateway's", async () => {
    const id = `resp_${randomBytes(150).toString('base64')}`;
    const usage = { input_tokens: 1, output_tokens: 1 };
    vendors.next({ wire: jsonWire({ id, object: 'response', status: 'completed', output: [], usage }) });
    await openAiFor(maker, 'owner').responses.create({ model: 'gpt', input: 'Hello' });
    const path = `/v1/responses/${encodeURIComponent(id)}`;
    const send = (tenant: string) => call(asked, tenant, 'openai', `GET ${path}`);
    await expectRefused({ title: path, api: 'openai', kind: 'response', send }, id);
    await send('owner');
    expect(vendors.requests).toMatchObject([{ url: expect.stringContaining(path) }]);
  });

  // This comes last, since the owner's own requests delete the objects.
  it.each(PATHS)('I9: get 404 at %s, which their owner does not', async (route, kind, apis) => {
    const body = route.startsWith('POST /v1/conversations')
      ? route.endsWith('items')
        ? { items: [{ role: 'user', content: 'More' }] }
        : { metadata: {} }
      : undefined;
    for (const api of apis) {
      const at = (gateway: Gateway) => (tenant: string, id: string) =>
        call(gateway, tenant, api, route.replace(':id', id), body);
      for (const id of owned[api][kind])
        await expectLikeUnknown({ title: `${route} ${id}`, api, kind, send: at(asked) }, id);
      expect((await at(maker)('owner', owned[api][kind][0])).text).not.toContain('This tenant has no');
    }
  });
});
