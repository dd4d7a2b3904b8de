import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { ask, CHAT, chatBody, keyOf, outcomeOf } from '../support/cases.ts';
import { ADMIN_KEY } from '../support/gateway.ts';
import { Scene } from '../support/scene.ts';
import { until } from '../support/waiting.ts';

const scene = new Scene({ env: { TOLLGATE_ADMIN_KEY: undefined }, settings: { revision: 5 } });
scene.add({ otherKeys: { leaked: {}, dropped: {} } }, 'acme');

const adminKeyFile = () => join(scene.gateway.dataDir, 'admin-key');
const call = async (secret) => outcomeOf(await scene.gateway.post(CHAT, secret, chatBody('acme')));
const changes = async (query) => (await scene.gateway.admin(`/admin/changes?${query}`)).body.data;

async function reload(config = scene.config) {
  const count = () => scene.gateway.output.match(/was (not )?reloaded|changes nothing/g)?.length ?? 0;
  const before = count();
  scene.gateway.rewriteConfig(config);
  await scene.gateway.reload();
  await until('the reload', () => count() > before);
}

beforeAll(() => {
  scene.gateway.adminKey = readFileSync(adminKeyFile(), 'utf8').trim();
});

describe('Without TOLLGATE_ADMIN_KEY', () => {
  it('a generated key, kept private in the data folder, serves the API and the commands', async () => {
    expect((await scene.gateway.admin('/admin/me')).body).toEqual({ name: 'admin', role: 'admin' });
    expect((await scene.gateway.send('/admin/me', { key: ADMIN_KEY })).status).toBe(401);
    expect((await scene.gateway.cli('keys', 'list', 'acme')).stdout).toContain('leaked');
    expect(statSync(adminKeyFile()).mode & 0o077).toBe(0);
    expect(scene.gateway.output).not.toContain(scene.gateway.adminKey);
  });
});

describe('A virtual key', () => {
  it('comes in either header, whatever placeholder the other holds', async () => {
    for (const headers of [
      { authorization: `Bearer ${keyOf('acme')}` },
      { 'x-api-key': keyOf('acme') },
      { 'x-api-key': keyOf('acme'), authorization: 'Bearer unused' },
    ]) {
      expect(outcomeOf(await scene.gateway.post(CHAT, undefined, chatBody('acme'), headers))).toBe('ok');
    }
    expect(await call(scene.gateway.adminKey)).toBe('401 invalid_api_key');
  });
});

describe('SIGHUP', () => {
  it("applies the file and records its changes, and keeps the API's keys and revocations", async () => {
    const { secret } = (await scene.gateway.admin('/admin/tenants/acme/keys', { body: { name: 'added' } })).body;
    await scene.gateway.admin('/admin/tenants/acme/keys/leaked', { method: 'DELETE' });
    delete scene.config.tenants.acme.keys.dropped;
    scene.config.tenants.acme.limits = [{ window: 'total', usd: 500 }];
    scene.config.admins = { late: { secret: 'late-secret-0123456789', role: 'reader' } };
    await reload();
    const outcomes = await Promise.all([secret, keyOf('acme', 'leaked'), keyOf('acme', 'dropped')].map(call));
    expect(outcomes).toEqual(['ok', '401 invalid_api_key', '401 invalid_api_key']);
    expect((await scene.gateway.send('/admin/me', { key: 'late-secret-0123456789' })).body.name).toBe('late');
    expect(await changes('kind=tenant')).toMatchObject([
      { actor: 'file', before: null, after: { limits: [{ amount: 1_000e6 }] } },
      { actor: 'file', before: { limits: [{ amount: 1_000e6 }] }, after: { limits: [{ amount: 500e6 }] } },
    ]);
    expect((await changes('name=dropped')).at(-1)).toMatchObject({ actor: 'file', before: {}, after: null });
  });

  it('leaves the old configuration running after a bad file, or a lower revision', async () => {
    const before = await changes('');
    await reload({ ...scene.config, tenants: { acme: { limitz: [] } } });
    expect(scene.gateway.output).toMatch(/tollgate\.yaml:\d+: tenants\.acme\.limitz/);
    await reload({ revision: 4 });
    expect(outcomeOf(await ask(scene.gateway, 'acme'))).toBe('ok');
    expect(await changes('')).toEqual(before);
  });

  it("suspends a file's tenant", async () => {
    scene.config.tenants.acme.suspended = true;
    await reload();
    expect(outcomeOf(await ask(scene.gateway, 'acme'))).toBe('403 tenant_suspended');
  });
});
