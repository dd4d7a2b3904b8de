import { describe, expect, it } from 'vitest';
import { CHAT, chatBody, keyOf, outcomeOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { Scene } from '../support/scene.ts';

const REFUSED = '401 invalid_api_key';
const DAY_MS = 86_400_000;

const clock = testClock();
const scene = new Scene({ clock });
scene.add({ otherKeys: { leaked: {} } }, 'acme');

const leaked = keyOf('acme', 'leaked');
const call = async (secret) => outcomeOf(await scene.gateway.post(CHAT, secret, chatBody('acme')));
const createKey = (body) => scene.gateway.admin('/admin/tenants/acme/keys', { body });

async function reload(tenants = scene.config.tenants) {
  scene.gateway.rewriteConfig({ ...scene.config, tenants });
  await scene.gateway.reload();
}

describe('A revoked secret', () => {
  it('I8: stays dead when its key or its tenant is renamed or left out, and after a restart', async () => {
    const { acme } = scene.config.tenants;
    await scene.gateway.admin('/admin/tenants/acme/keys/leaked', { method: 'DELETE' });
    const renamed = { ...acme, keys: { app: acme.keys.app, other: acme.keys.leaked } };
    for (const tenants of [{ acme: renamed }, { 'acme-ltd': acme }, { acme }]) {
      await reload({});
      await reload(tenants);
      expect([await call(leaked), await call(keyOf('acme'))]).toEqual([REFUSED, 'ok']);
    }
    await reload({ acme: renamed });
    await scene.gateway.restart();
    expect(await call(leaked)).toBe(REFUSED);
    expect((await scene.gateway.admin('/admin/tenants/acme/keys/other')).body.revoked).toBe(true);
    expect(outcomeOf(await createKey({ name: 'again', secret: leaked }))).toBe('409 conflict');
  });

  it('leaves its key to work with a new one', async () => {
    const { acme } = scene.config.tenants;
    await reload({ acme: { ...acme, keys: { ...acme.keys, leaked: { secret: keyOf('acme', 'new') } } } });
    expect([await call(leaked), await call(keyOf('acme', 'new'))]).toEqual([REFUSED, 'ok']);
  });
});

describe('A slip in the file', () => {
  const withKeys = (keys) => {
    const { acme } = scene.config.tenants;
    return { acme: { ...acme, keys: { ...acme.keys, ...keys } } };
  };

  it('kills no secret by listing it beside a revoked one', async () => {
    const [healthy, fresh] = [keyOf('acme'), keyOf('acme', 'fresh')];
    await reload(withKeys({ app: { secret: [healthy, leaked] }, leaked: { secret: keyOf('acme', 'new') } }));
    expect([await call(leaked), await call(healthy)]).toEqual([REFUSED, 'ok']);
    await reload();
    await reload(withKeys({ leaked: { secret: [leaked, fresh] } }));
    expect([await call(leaked), await call(fresh)]).toEqual([REFUSED, REFUSED]);
    await reload(withKeys({ leaked: { secret: fresh } }));
    expect([await call(leaked), await call(fresh)]).toEqual([REFUSED, 'ok']);
  });

  it('I8: revives no revoked key that has no secret', async () => {
    await reload(withKeys({ tokens: {} }));
    await scene.gateway.admin('/admin/tenants/acme/keys/tokens', { method: 'DELETE' });
    await reload({});
    await reload(withKeys({ tokens: {} }));
    expect((await scene.gateway.admin('/admin/tenants/acme/keys/tokens')).body.revoked).toBe(true);
    await reload();
  });
});

describe('A key that the API made', () => {
  it('does not come back with a secret that another key has been given meanwhile', async () => {
    const [{ secret: byApi }, { secret: byFile }] = [
      (await createKey({ name: 'one' })).body,
      (await createKey({ name: 'two' })).body,
    ];
    await reload({ beta: {} });
    await scene.gateway.admin('/admin/tenants/beta/keys', { body: { name: 'one', secret: byApi } });
    await scene.gateway.restart();
    await reload({ ...scene.config.tenants, beta: { keys: { two: { secret: byFile } } } });
    await scene.gateway.restart();
    for (const secret of [byApi, byFile]) {
      const { headers } = await scene.gateway.post(CHAT, secret, chatBody('acme'));
      const rows = await scene.gateway.calls({ requestId: headers.get('x-tollgate-request-id') });
      expect(rows).toMatchObject([{ tenant: 'beta', status: 'ok' }]);
    }
    await reload();
  });

  it('I8: comes back with a tenant that the file left out or renamed, unless it was revoked', async () => {
    const { secret } = (await createKey({ name: 'made' })).body;
    const { secret: revoked } = (await createKey({ name: 'ended' })).body;
    await scene.gateway.admin('/admin/tenants/acme/keys/ended', { method: 'DELETE' });
    for (const tenants of [{}, { 'acme-ltd': scene.config.tenants.acme }]) {
      await reload(tenants);
      await scene.gateway.restart();
      expect(await call(secret)).toBe(REFUSED);
      await reload();
      expect([await call(secret), await call(revoked)]).toEqual(['ok', REFUSED]);
    }
  });

  it("does not come back with the API's tenant of that name, or after 30 days", async () => {
    const { secret: first } = (await createKey({ name: 'first' })).body;
    await reload({});
    expect((await scene.gateway.admin('/admin/tenants', { body: { name: 'acme' } })).status).toBe(201);
    expect(await call(first)).toBe(REFUSED);
    await reload();
    const { secret: second } = (await createKey({ name: 'second' })).body;
    await reload({});
    clock.advance(31 * DAY_MS);
    await reload();
    expect([await call(first), await call(second), await call(keyOf('acme'))]).toEqual([REFUSED, REFUSED, 'ok']);
  });
});
