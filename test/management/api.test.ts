import { describe, expect, it } from 'vitest';
import { CHAT, chatBody, keyOf, outcomeOf, PROVIDER_KEY } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { ADMIN_KEY } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import { Scene } from '../support/scene.ts';
import { times } from '../support/waiting.ts';

const admins = {
  finance: { secret: 'finance-secret-0123456789', role: 'reader' },
  ada: { secret: 'ada-secret-0123456789', role: 'admin' },
};
const clock = testClock('2030-06-11T00:00:00Z');
const scene = new Scene({ clock, settings: { admins, limits: [{ window: 'month', usd: 1_000 }] } });
scene.add({}, 'filed');
scene.add({}, 'other');

const send = (method, path, body?, key = ADMIN_KEY) => scene.gateway.send(`/admin${path}`, { method, body, key });
const get = async (path) => (await send('GET', path)).body;
const call = async (secret, model = 'filed') =>
  outcomeOf(await scene.gateway.post(CHAT, secret, chatBody(model, { max_tokens: 500 })));

/** Gives the secret of its key, `app`. */
async function newTenant(name, fields = {}, key = {}) {
  const reply = await send('POST', '/tenants', { name, ...fields, keys: { app: key } });
  expect(reply.status, reply.text).toBe(201);
  return reply.body.keys.app.secret;
}

describe('Tenants', () => {
  it("are created in the YAML's shape, with keys that work at once and limits that hold", async () => {
    const fields = { timezone: 'Europe/Berlin', reserve: { typical: 300 }, tags: { team: 'a' } };
    const secret = await newTenant('made', { ...fields, limits: [{ window: 'day', calls: 1 }] });
    expect([await call(secret), await call(secret)]).toEqual(['ok', '429 budget_exceeded']);
    expect(await get('/tenants/made')).toMatchObject({
      ...fields,
      owner: 'api',
      limits: [{ window: 'day', calls: 1 }],
    });
    expect(outcomeOf(await send('POST', '/tenants', { id: 'made' }))).toBe('409 conflict');
  });

  it('take back what GET gave, and change nothing', async () => {
    const limits = [{ scope: 'user', rate: 'minute', usd: 1.25, burst: 2.5 }];
    const secret = await newTenant('echo', { limits }, { limits, models: ['filed'], expiresAt: '2040-01-01' });
    const before = await get('/tenants/echo');
    expect((await send('PUT', '/tenants/echo', before)).body).toEqual(before);
    expect(await call(secret)).toBe('ok');
  });

  it('keep other fields on PATCH, and lose them on PUT', async () => {
    await send('PUT', '/tenants/edited', { tags: { a: '1', b: '2' }, timezone: 'Asia/Tokyo' });
    const patched = (await send('PATCH', '/tenants/edited', { mode: 'observe', tags: { a: null, c: '3' } })).body;
    expect(patched).toMatchObject({ mode: 'observe', onLogDown: 'allow', timezone: 'Asia/Tokyo' });
    expect(patched.tags).toEqual({ b: '2', c: '3' });
    expect((await send('PUT', '/tenants/edited', {})).body).toMatchObject({ mode: 'enforce', timezone: 'UTC' });
  });

  it('can be suspended and resumed', async () => {
    const secret = await newTenant('paused');
    await send('POST', '/tenants/paused/suspend');
    expect(await call(secret)).toBe('403 tenant_suspended');
    await send('POST', '/tenants/paused/resume');
    expect(await call(secret)).toBe('ok');
  });

  it('take their keys with them when deleted, for good', async () => {
    const secret = await newTenant('gone');
    expect((await send('DELETE', '/tenants/gone')).status).toBe(200);
    expect(outcomeOf(await send('GET', '/tenants/gone'))).toBe('404 not_found');
    expect((await send('PUT', '/tenants/gone', {})).body.keys).toEqual({});
    expect(await call(secret)).toBe('401 invalid_api_key');
  });

  it('are listed in pages', async () => {
    const all = (await get('/tenants')).data.map(({ name }) => name);
    const first = await get('/tenants?limit=1');
    const rest = await get(`/tenants?after=${first.next}`);
    expect([...first.data, ...rest.data].map(({ name }) => name)).toEqual(all.toSorted());
    expect([first.data.length, rest.next]).toEqual([1, null]);
  });

  it.each([
    [{ limits: [{ window: 'day' }] }, 'invalid_request', 'limits[0]: needs exactly one of usd'],
    [{ timezon: 'UTC' }, 'invalid_request', 'timezon: is not a known field'],
    [{ name: 'a/b' }, 'invalid_request', 'name: must be 1 to 64'],
    [{ name: undefined }, 'invalid_request', 'name: is required'],
    [{ limits: [{ window: 'day', usd: 1, provider: 'nobody' }] }, 'invalid_request', 'no provider "nobody"'],
    [{ keys: { a: {}, b: { models: ['constructor'] } } }, 'unknown_model', 'keys.b.models: there is no model'],
    [{ keys: { a: { tools: ['saw'] } } }, 'unknown_tool', 'no tool "saw"'],
    [{ keys: { a: { secret: 'twice' }, b: { secret: 'twice' } } }, 'conflict', 'keys.b.secret: is already in use'],
  ])('are not created, even in part, from %j', async (fields, code, cause) => {
    const { error } = (await send('POST', '/tenants', { name: 'bad', ...fields })).body;
    expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
    expect((await send('GET', '/tenants/bad')).status).toBe(404);
  });

  it.each(['{"name":', '[]', '{"name":"bad","__proto__":{}}', `{"name":"bad",${'"a":{'.repeat(99)}${'}'.repeat(100)}`])(
    'refuse a body that is not a plain, shallow JSON object (%#)',
    async (body) => expect(outcomeOf(await send('POST', '/tenants', body))).toBe('400 invalid_request'),
  );

  it("read JSON that curl's -d has labelled a form", async () => {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    expect((await scene.gateway.admin('/admin/tenants', { body: { name: 'curled' }, headers })).status).toBe(201);
  });
});

describe('Keys', () => {
  it('show their secret once, and never its hash', async () => {
    const secret = await newTenant('shy');
    const paths = ['/tenants', '/tenants/shy', '/tenants/shy/keys', '/tenants/filed', '/models', '/changes'];
    const seen = JSON.stringify(await Promise.all(paths.map(get))) + scene.gateway.output;
    for (const hidden of [secret, keyOf('filed'), PROVIDER_KEY]) expect(seen).not.toContain(hidden);
    expect(seen).not.toMatch(/[0-9a-f]{64}/);
  });

  it('refuse a secret that a key or an admin has', async () => {
    for (const secret of [keyOf('other'), ADMIN_KEY, admins.finance.secret]) {
      expect(outcomeOf(await send('POST', '/tenants/filed/keys', { name: 'copy', secret }))).toBe('409 conflict');
    }
    const race = times(6, (index) => send('PUT', `/tenants/filed/keys/racer${index}`, { secret: 'only-one' }));
    expect(tally((await race).map(({ status }) => String(status)))).toEqual({ 201: 1, 409: 5 });
    expect(await call('only-one')).toBe('ok');
  });

  it('keep their secret through a change', async () => {
    const secret = await newTenant('narrow');
    await send('PATCH', '/tenants/narrow/keys/app', { models: ['other'] });
    expect([await call(secret), await call(secret, 'other')]).toEqual(['403 model_not_allowed', 'ok']);
    expect((await send('PUT', '/tenants/narrow/keys/app', {})).body.secret).toBeUndefined();
    expect(await call(secret)).toBe('ok');
  });

  it('accept an old secret for the grace time, which a later rotation does not lengthen', async () => {
    const rotate = async (body?) => (await send('POST', '/tenants/turn/keys/app/rotate', body)).body.secret;
    const secrets = [await newTenant('turn'), await rotate({ grace: '10s' }), await rotate({ grace: '1h' })];
    const outcomes = () => Promise.all(secrets.map(async (secret) => (await call(secret)) === 'ok'));
    expect(await outcomes()).toEqual([true, true, true]);
    clock.advance(10_000);
    expect(await outcomes()).toEqual([false, true, true]);
    secrets.push(await rotate());
    expect(await outcomes()).toEqual([false, false, false, true]);
  });

  it('expire, and can be given more time', async () => {
    const secret = await newTenant('brief');
    expect((await send('POST', '/tenants/brief/keys/app/expire')).body.status).toBe('expired');
    expect(await call(secret)).toBe('401 invalid_api_key');
    await send('PATCH', '/tenants/brief/keys/app', { expiresAt: null });
    expect(await call(secret)).toBe('ok');
  });

  it('stay revoked whatever is sent, until they are created again with a new secret', async () => {
    const secret = await newTenant('ended');
    const path = '/tenants/ended/keys/app';
    expect((await send('DELETE', path, '')).body.status).toBe('revoked');
    for (const reply of [
      await send('PATCH', path, { revoked: false }),
      await send('PUT', path, {}),
      await send('POST', `${path}/rotate`, { grace: '1h' }),
      await send('POST', '/tenants/ended/keys', { name: 'app', secret }),
    ]) {
      expect(outcomeOf(reply)).toBe('409 conflict');
    }
    const again = (await send('POST', '/tenants/ended/keys', { name: 'app' })).body.secret;
    expect([await call(secret), await call(again)]).toEqual(['401 invalid_api_key', 'ok']);
  });
});

describe('What the file owns', () => {
  it.each([
    ['POST', '/tenants', { name: 'filed' }],
    ['PUT', '/tenants/filed', {}],
    ['PATCH', '/tenants/filed', { mode: 'observe' }],
    ['DELETE', '/tenants/filed'],
    ['POST', '/tenants/filed/suspend'],
    ['POST', '/tenants/filed/keys', { name: 'app' }],
    ['PATCH', '/tenants/filed/keys/app', { models: [] }],
    ['POST', '/tenants/filed/keys/app/rotate'],
    ['POST', '/tenants/filed/keys/app/expire'],
  ])('is not changed by %s %s', async (method, path, body = undefined) => {
    expect(outcomeOf(await send(method, path, body))).toBe('409 managed_by_file');
  });
});

describe('Admins', () => {
  it('learn their own name and role', async () => {
    expect((await send('GET', '/me', undefined, admins.finance.secret)).body).toEqual({
      name: 'finance',
      role: 'reader',
    });
    expect(await get('/me')).toEqual({ name: 'admin', role: 'admin' });
  });

  it('are on record for each change, with before and after', async () => {
    await newTenant('watched');
    await send('PATCH', '/tenants/watched', { mode: 'observe' }, admins.ada.secret);
    await send('DELETE', '/tenants/watched/keys/app', undefined, admins.ada.secret);
    expect((await get('/changes?tenant=watched')).data).toMatchObject([
      { actor: 'admin', kind: 'tenant', before: null, after: { mode: 'enforce' } },
      { actor: 'admin', kind: 'key', name: 'app', before: null, after: { revoked: false } },
      { actor: 'ada', kind: 'tenant', before: { mode: 'enforce' }, after: { mode: 'observe' } },
      { actor: 'ada', kind: 'key', name: 'app', before: { revoked: false }, after: { revoked: true } },
    ]);
  });

  it("adjust spend in the tenant's budget, the organisation's and the ledger", async () => {
    await newTenant('billed', { tags: { team: 'b' }, limits: [{ window: 'month', usd: 20 }] });
    const organisation = async () => (await get('/budgets?limit=1')).data.find(({ tenant }) => tenant === null).spent;
    const before = await organisation();
    const body = { tenant: 'billed', at: '2030-06-02T00:00:00Z', reason: 'wrong price' };
    for (const usd of [12.5, -2.5]) await send('POST', '/adjustments', { ...body, usd }, admins.ada.secret);
    const [budget, ...others] = (await get('/budgets?tenant=billed')).data;
    expect([budget.spent, others, (await organisation()) - before]).toEqual([10e6, [], 10e6]);
    // Half of it went in ten days.
    expect(budget.runsOutAt).toMatch(/^2030-06-21T00:0/);
    expect(await scene.gateway.spend({ tenant: 'billed', by: 'tag:team' })).toMatchObject([
      { 'tag:team': 'b', costMicros: 10e6 },
    ]);
    expect((await get('/adjustments?tenant=billed')).data[0]).toMatchObject({ actor: 'ada', reason: 'wrong price' });
    for (const [wrong, outcome] of [
      [{ usd: 0 }, '400 invalid_request'],
      [{ usd: 1, at: '2031-01-01' }, '400 invalid_request'],
      [{ usd: 1, tenant: 'nobody' }, '404 not_found'],
    ]) {
      expect(outcomeOf(await send('POST', '/adjustments', { ...body, ...wrong }))).toBe(outcome);
    }
  });
});

describe('A tenant', () => {
  it("sees neither another's limits nor its calls", async () => {
    const secret = await newTenant('nosy', { limits: [{ id: 'mine', window: 'day', usd: 1 }] });
    await call(keyOf('other'), 'other');
    const headers = { 'x-tollgate-tenant': 'other' };
    const { body } = await scene.gateway.send('/v1/limits?tenant=other', { key: secret, headers });
    expect(body.data).toMatchObject([{ id: 'mine', spent: 0 }]);
    for (const path of ['/calls?tenant=other', '/calls?tenant=nosy', '/budgets', '/tenants/other']) {
      expect(outcomeOf(await send('GET', path, undefined, secret))).toBe('401 invalid_api_key');
    }
  });
});

describe('tollgate keys', () => {
  const keys = (...args) => scene.gateway.cli('keys', ...args);
  const json = async (...args) => JSON.parse((await keys(...args, '--format', 'json')).stdout);

  it('takes a key from creation to revocation', async () => {
    const created = await keys('create', 'other', 'ci', '--models', 'filed', '--limit', 'window=day,usd=2.5');
    const first = created.stdout.trim().split('\n').at(-1);
    expect([await call(first), await call(first, 'other')]).toEqual(['ok', '403 model_not_allowed']);
    const changed = await json('change', '--tenant', 'other', '--name', 'ci', '--unset', 'models', '--tag', 'a=b');
    expect(changed).toMatchObject({ tags: { a: 'b' }, limits: [{ window: 'day', usd: 2.5 }] });
    const { secret } = await json('rotate', 'other/ci', '--grace', '1h');
    expect([await call(first, 'other'), await call(secret)]).toEqual(['ok', 'ok']);
    expect((await json('expire', 'other', 'ci', '--at', '2041-01-01')).expiresAt).toBe('2041-01-01T00:00:00.000Z');
    await keys('revoke', 'other', 'ci');
    expect([await call(first), await call(secret)]).toEqual(['401 invalid_api_key', '401 invalid_api_key']);
    expect((await keys('list')).stdout).toMatch(/^other +app +active +file +all.*\nother +ci +revoked +api/m);
  });

  it('exits 1 with the cause', async () => {
    expect(await keys('rotate', 'filed', 'app')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('managed_by_file'),
    });
    expect(await keys('create', 'filed')).toMatchObject({ code: 1, stderr: expect.stringContaining('TENANT NAME') });
  });
});
