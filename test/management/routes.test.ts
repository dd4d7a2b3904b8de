import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { beforeAll, describe, expect, it } from 'vitest';
import { echo, ended, submit } from '../batches/local.ts';
import { cached, embedding, saying } from '../cache/support.ts';
import { ask, keyOf, outcomeOf } from '../support/cases.ts';
import type { Reply } from '../support/gateway-client.ts';
import type { Json } from '../support/json.ts';
import { Scene } from '../support/scene.ts';
import { gate, until } from '../support/waiting.ts';

const READER = 'reader-secret-0123456789';

/** Every route of the gateway's server, as fastify itself reports them. */
const routes: { method: string; path: string; example: string }[] = [];

subscribe('fastify.initialization', function recordRoutes({ fastify }: Json) {
  unsubscribe('fastify.initialization', recordRoutes);
  fastify.addHook('onRoute', ({ method, url }) => {
    const path = url.replace(/:(\w+)/g, '{$1}').replace('*', '{name}');
    const example = url.replace(':key', 'app').replace(/:\w+|\*/g, 'acme');
    for (const each of [method].flat()) if (each !== 'HEAD') routes.push({ method: each, path, example });
  });
});

const scene = new Scene({ settings: { admins: { finance: { secret: READER, role: 'reader' } } } });
scene.add(
  {
    limits: [{ window: 'day', usd: 1, warnAt: 0.001 }],
    tenant: { retention: { ttl: '1d', content: true, userIds: 'digest' } },
    alias: { cascade: {} },
    target: { cheap: true, retiresAt: '2999-01-01' },
    backup: {},
  },
  'acme',
);
const embedder = scene.add({}, 'embedder');
const similar = scene.add(cached({ semantic: { embedder: 'embedder', threshold: 0.75, mode: 'shadow' } }), 'similar');
const batcher = scene.add({ provider: { batches: false } }, 'batcher');

let document: Json;

beforeAll(async () => {
  document = (await scene.gateway.send('/openapi.json')).body;
});

function operations(): [name: string, operation: Json][] {
  return Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [`${method.toUpperCase()} ${path}`, operation]),
  );
}

const ajv = addFormats(new Ajv2020({ allowUnionTypes: true }));

/** The document lets an answer have more fields, but a field that is sent today must be described. */
function closed(schema: Json): Json {
  return JSON.parse(JSON.stringify(schema), (_key, value) =>
    value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
  );
}

function expectToMatch(schema: Json, value: unknown, what: string): void {
  const validate = ajv.compile(
    closed(schema.$ref ? document.components.schemas[schema.$ref.split('/').at(-1)] : schema),
  );
  validate(value);
  expect(validate.errors, `${what}: ${JSON.stringify(value)}`).toBeNull();
}

/** Each operation and status that `send` has checked. */
const checked = new Set<string>();

/** Sends a request such as `GET /admin/me`, and checks it and its answer against the document. */
async function send(request: string, body?: object, key = scene.gateway.adminKey): Promise<Reply> {
  const [method, url] = request.split(' ');
  const { pathname, searchParams } = new URL(url, scene.gateway.url);
  const matches = ([name]) => new RegExp(`^${name.replace(/{\w+}/g, '[^/]+')}$`).test(`${method} ${pathname}`);
  const [name, { parameters = [], requestBody, responses }] = operations().find(matches);
  const reply = await scene.gateway.send(url, { method, body, key });
  if (reply.status < 400) {
    const named = [...searchParams.keys()];
    expect(
      parameters.map((parameter) => parameter.name),
      request,
    ).toEqual(expect.arrayContaining(named));
    if (body) expectToMatch(requestBody.content['application/json'].schema, body, request);
    else expect(requestBody?.required, request).not.toBe(true);
  }
  const { content } = responses[reply.status < 400 ? reply.status : 'default'];
  const type = reply.headers.get('content-type').split(';')[0];
  expect(Object.keys(content), request).toContain(type);
  expectToMatch(content[type].schema, type === 'application/json' ? reply.body : reply.text, request);
  checked.add(`${name} ${reply.status}`);
  return reply;
}

/** An empty list would match any schema, so this waits for rows. */
async function rowsOf(request: string, key?: string): Promise<Json[]> {
  let rows: Json[] = [];
  await until(`rows from ${request}`, async () => {
    rows = (await send(request, undefined, key)).body.data;
    return rows.length > 0;
  });
  return rows;
}

async function manageTenantsAndKeys(): Promise<void> {
  const limits = [
    { window: 'day', usd: 2, models: ['acme'] },
    { scope: 'user', rate: 'minute', calls: 5, burst: 9 },
  ];
  const key = {
    models: ['acme'],
    regions: ['eu'],
    maxOutputTokens: 9,
    expiresAt: '2999-01-01',
    tags: { a: 'b' },
    limits,
  };
  const policy = { redaction: { patterns: { badge: 'B-\\d+' } }, retention: { ttl: '7d' } };
  await send('POST /admin/tenants', { name: 'new', reserve: { typical: 9 }, limits, ...policy, keys: { first: key } });
  const tenant = await send('GET /admin/tenants/new');
  await send('PUT /admin/tenants/new', tenant.body);
  await send('PUT /admin/tenants/other', {});
  await send('PATCH /admin/tenants/new', { redaction: null });
  await send('POST /admin/tenants/new/suspend');
  await send('POST /admin/tenants/new/resume');
  await send('DELETE /admin/tenants/other');

  const keys = '/admin/tenants/new/keys';
  await send(`POST ${keys}`, { name: 'one', secret: 'one-secret-0123456789' });
  await send(`PUT ${keys}/two`, { secret: ['two-secret-0123456789', 'spare-secret-0123456789'] });
  await send(`PUT ${keys}/two`, key);
  await send(`PATCH ${keys}/one`, { tags: { c: 'd' } });
  await send(`POST ${keys}/one/rotate`, { grace: '1h' });
  await send(`GET ${keys}/one`);
  await send(`POST ${keys}/one/expire`);
  await send(`POST ${keys}/one/revoke`);
  await send(`DELETE ${keys}/two`);
  await rowsOf(`GET ${keys}?limit=1`);
  await rowsOf('GET /admin/tenants');
}

async function useFeatures(): Promise<void> {
  await ask(scene.gateway, 'acme', {}, { 'x-tollgate-user': 'ada', 'x-tollgate-tags': 'team=red' });
  const [{ requestId }] = await rowsOf('GET /admin/calls?tenant=acme');
  await until('the stored content', async () => (await send(`GET /admin/content/${requestId}`)).status === 200);
  await send('GET /admin/users?tenant=acme&user=ada');
  await send('POST /admin/erasures', { tenant: 'acme', user: 'ada' });
  await rowsOf('GET /admin/cascades');
  expect((await rowsOf('GET /admin/retirements'))[0].keys).toHaveLength(1);
  await send('POST /admin/pins', { model: 'acme' });

  embedder().script(embedding());
  await similar().ask(saying('How do I reset the password of my account?'));
  await similar().ask(saying('How can I reset the password of my account?'));
  const [sample] = await rowsOf('GET /admin/cache/samples?limit=1');
  await send(`PUT /admin/cache/samples/${sample.id}`, { falseHit: true });
  await send('GET /admin/cache/review');
  await rowsOf('GET /admin/cache');
  await send('DELETE /admin/cache?model=similar');
}

async function listJobs(): Promise<void> {
  const listed = gate();
  batcher().script((request, response) => listed.opened.then(() => echo(request, response)));
  const { id } = await submit(batcher(), ['one']);
  await rowsOf('GET /admin/jobs?tenant=batcher').finally(() => listed.open());
  await ended(batcher(), id);
}

async function readReports(): Promise<void> {
  await send('POST /admin/adjustments', { tenant: 'acme', at: '2020-01-01', usd: 1, reason: 'a refund', key: 'app' });
  await send('POST /admin/upgrade');
  await send('POST /admin/clock/reset');
  const entry = { litellm_provider: 'openai', input_cost_per_token: 1e-6, output_cost_per_token: 2e-6 };
  await send('POST /admin/prices', { source: 'prices.json', table: { 'gpt-6.2-sol': entry, 'gpt-new': entry } });
  await rowsOf('GET /admin/prices');
  await rowsOf('GET /admin/spend?by=tenant,day,user,charge,tag:team');
  for (const list of [
    'calls',
    'targets',
    'changes',
    'notes',
    'adjustments',
    'crossings',
    'budgets',
    'providers',
    'models',
  ]) {
    await rowsOf(`GET /admin/${list}`);
  }
  for (const path of ['spend?format=csv', 'me', 'ledger', 'audit/checkpoint', 'audit/events']) {
    await send(`GET /admin/${path}`);
  }
  await send('POST /admin/ledger/rebuild');
  await until('the ledger to be filled again', async () => (await send('GET /admin/ledger')).body.lag === 0);
}

describe('/openapi.json', () => {
  it('is valid OpenAPI 3.1, with unique operation ids and a summary for each', async () => {
    const validator = new Validator();
    expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
    expect(validator.version).toBe('3.1');
    expect(new Set(operations().map(([, { operationId }]) => operationId)).size).toBe(operations().length);
    expect(operations().filter(([, { summary }]) => !summary)).toEqual([]);
  });

  it('describes every route that is served, and no other', () => {
    const described = operations().map(([name]) => name);
    expect(described).toContain('POST /v1/chat/completions');
    expect(described.toSorted()).toEqual(routes.map(({ method, path }) => `${method} ${path}`).toSorted());
  });

  it('agrees with real requests and answers of every admin route, for each status of success', async () => {
    await manageTenantsAndKeys();
    await useFeatures();
    await listJobs();
    await readReports();
    const described = operations()
      .filter(([name]) => name.includes(' /admin/'))
      .flatMap(([name, { responses }]) => Object.keys(responses).map((status) => `${name} ${status}`));
    expect(described.filter((each) => !each.endsWith('default') && !checked.has(each))).toEqual([]);
  });

  it("agrees with errors, probes and the callers' own routes", async () => {
    expect(outcomeOf(await send('GET /admin/spend?tz=Mars'))).toBe('400 invalid_request');
    expect(outcomeOf(await send('GET /admin/tenants/nobody'))).toBe('404 not_found');
    for (const path of ['/healthz', '/readyz', '/metrics', '/console', '/v1/models', '/v1/models/acme']) {
      expect((await send(`GET ${path}`, undefined, keyOf('acme'))).status, path).toBe(200);
    }
    await rowsOf('GET /v1/limits', keyOf('acme'));
  });

  it('describes forms and sound as what they are, and asks for a key on every call', () => {
    const { requestBody } = document.paths['/v1/audio/transcriptions'].post;
    expect(Object.keys(requestBody.content)).toEqual(['multipart/form-data']);
    expect(requestBody.required).toBe(true);
    expect(requestBody.content['multipart/form-data'].schema.properties.file).toMatchObject({ format: 'binary' });
    const edits = document.paths['/v1/images/edits'].post.requestBody.content;
    expect(Object.keys(edits)).toEqual(['multipart/form-data', 'application/json']);
    const speech = document.paths['/v1/audio/speech'].post.responses[200].content;
    expect(speech['audio/mpeg'].schema).toEqual({ type: 'string', format: 'binary' });
    const calls = operations().filter(([name]) => / \/v\d/.test(name));
    expect(calls.filter(([, { security }]) => security.length === 0)).toEqual([]);
  });

  it("lets a new key's secret be a string", () => {
    const { schema } = document.paths['/admin/tenants/{tenant}/keys'].post.responses[201].content['application/json'];
    expect(schema.required).toContain('secret');
    expectToMatch(schema.properties.secret, 'tg-secret', 'a secret');
  });
});

describe('Every route under /admin', () => {
  const adminRoutes = () => routes.filter(({ path }) => path.startsWith('/admin/'));

  it("refuses no key, a wrong key and a tenant's key", async () => {
    for (const { method, example } of adminRoutes()) {
      for (const key of [undefined, 'wrong', keyOf('acme')]) {
        expect(outcomeOf(await scene.gateway.send(example, { method, key })), example).toBe('401 invalid_api_key');
      }
    }
  });

  it('lets a reader change nothing', async () => {
    const changes = async () => (await scene.gateway.send('/admin/changes', { key: READER })).body.data;
    const before = await changes();
    const writes = adminRoutes().filter(({ method }) => method !== 'GET');
    expect(writes.length).toBeGreaterThan(10);
    for (const { method, example } of writes) {
      const reply = await scene.gateway.send(example, { method, key: READER, body: { name: 'new' } });
      expect(outcomeOf(reply), `${method} ${example}`).toBe('403 forbidden');
    }
    expect(await changes()).toEqual(before);
    expect(outcomeOf(await ask(scene.gateway, 'acme'))).toBe('ok');
  });
});
