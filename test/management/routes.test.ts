import { beforeAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import { ask, keyOf, outcomeOf } from '../support/cases.ts';
import { spawnGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { Scene } from '../support/scene.ts';

/** Makes the gateway print every route that fastify is given. */
const PRINT_ROUTES = `
  import { subscribe } from 'node:diagnostics_channel';
  subscribe('fastify.initialization', ({ fastify }) => fastify.addHook('onRoute', ({ method, url }) => {
    for (const each of [method].flat()) if (each !== 'HEAD') console.log('route: ' + each + ' ' + url);
  }));`;

const READER = 'reader-secret-0123456789';
const scene = new Scene({
  start: spawnGateway,
  nodeArgs: ['--import', `data:text/javascript,${encodeURIComponent(PRINT_ROUTES)}`],
  settings: { admins: { finance: { secret: READER, role: 'reader' } } },
});
scene.add({ limits: [{ window: 'day', usd: 1, warnAt: 0.001 }] }, 'acme');

let routes: { method: string; path: string; example: string }[];
let document: Json;

beforeAll(async () => {
  routes = [...scene.gateway.stdout.matchAll(/^route: (\w+) (\S+)$/gm)].map(([, method, url]) => ({
    method,
    path: url.replace(/:(\w+)/g, '{$1}').replace('*', '{name}'),
    example: url.replace(':key', 'app').replace(/:\w+|\*/g, 'acme'),
  }));
  document = (await scene.gateway.send('/openapi.json')).body;
  await ask(scene.gateway, 'acme');
  await scene.gateway.admin('/admin/adjustments', { body: { tenant: 'acme', at: '2020-01-01', usd: 1, reason: 'r' } });
});

describe('/openapi.json', () => {
  it('describes every route that is served, and no other', () => {
    const described = Object.entries(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    expect(described).toContain('POST /v1/chat/completions');
    expect(described.toSorted()).toEqual(routes.map(({ method, path }) => `${method} ${path}`).toSorted());
  });

  it('has unique operation ids, and no reference that leads nowhere', () => {
    const ids = Object.values(document.paths).flatMap((methods) =>
      Object.values(methods).map((each) => each.operationId),
    );
    expect(new Set(ids).size).toBe(ids.length);
    for (const [, pointer] of JSON.stringify(document).matchAll(/"\$ref":"#\/([^"]+)"/g)) {
      expect(document).toHaveProperty(pointer.split('/'));
    }
  });

  it('agrees with what the routes answer', async () => {
    const checked = [];
    for (const { path, example } of routes.filter(({ method }) => method === 'GET')) {
      const schema = document.paths[path]?.get.responses[200]?.content['application/json']?.schema;
      const reply = await scene.gateway.send(example, { key: path.startsWith('/v1/') ? keyOf('acme') : READER });
      if (schema === undefined || reply.status !== 200) continue;
      expect(z.fromJSONSchema(schema).safeParse(reply.body).error?.issues, path).toBeUndefined();
      checked.push(path);
    }
    expect(checked).toEqual(expect.arrayContaining(['/v1/limits', '/admin/calls', '/admin/tenants/{tenant}']));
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
    const [before, writes] = [await changes(), adminRoutes().filter(({ method }) => method !== 'GET')];
    expect(writes.length).toBeGreaterThan(10);
    for (const { method, example } of writes) {
      const reply = await scene.gateway.send(example, { method, key: READER, body: { name: 'new' } });
      expect(outcomeOf(reply), `${method} ${example}`).toBe('403 forbidden');
    }
    expect(await changes()).toEqual(before);
    expect(outcomeOf(await ask(scene.gateway, 'acme'))).toBe('ok');
  });
});
