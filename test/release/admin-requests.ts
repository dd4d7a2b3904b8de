/** What admins send to a gateway that has the fixture's configuration. */
import { keyOf } from '../support/cases.ts';

import type { Json } from '../support/json.ts';
import { until } from '../support/waiting.ts';
import { NOON_ZONE, READER_KEY } from './fixture.ts';
import type { Transcript } from './transcript.ts';

const GLOBEX = '/admin/tenants/globex';
const MAX_ADMIN_BODY_BYTES = 1024 * 1024;

/** Makes and changes tenants and keys. Gives the secrets that it was shown or chose, by what became of them. */
export async function manageTenants(transcript: Transcript): Promise<Record<string, string>> {
  const admin = async (request: string, body?: unknown): Promise<Json> => (await transcript.admin(request, body)).body;
  const limits = [
    { window: 'month', usd: 20, warnAt: 0.5 },
    { scope: 'user', window: 'day', calls: 100 },
  ];
  const keys = { first: {}, pair: { secret: [keyOf('globex', 'left'), keyOf('globex', 'right')] } };
  const created = await admin('POST /admin/tenants', { name: 'globex', timezone: NOON_ZONE, limits, keys });
  const secrets: Record<string, string> = { created: created.keys.first.secret, listed: keyOf('globex', 'right') };
  const createKey = async (name: string, settings: object = {}): Promise<string> =>
    (await admin(`POST ${GLOBEX}/keys`, { name, ...settings })).secret;

  secrets.inGrace = await createKey('rotated', { models: ['plain'], limits: [{ window: 'total', usd: '5' }] });
  secrets.rotatedIn = (await admin(`POST ${GLOBEX}/keys/rotated/rotate`, { grace: '24h' })).secret;
  secrets.rotatedOut = await createKey('replaced', { secret: keyOf('globex', 'old') });
  await admin(`POST ${GLOBEX}/keys/replaced/rotate`, { secret: keyOf('globex', 'new') });
  secrets.revoked = await createKey('revoked');
  await admin(`POST ${GLOBEX}/keys/revoked/revoke`);
  secrets.expired = await createKey('expired');
  await admin(`POST ${GLOBEX}/keys/expired/expire`, { at: '2021-01-01' });
  await admin(`PUT ${GLOBEX}/keys/put`, { tags: { team: 'ops' }, expiresAt: '2099-01-01T00:00:00Z' });
  await admin(`PUT ${GLOBEX}/keys/put`, await admin(`GET ${GLOBEX}/keys/put`).then(({ tags }) => ({ tags })));
  await admin(`PATCH ${GLOBEX}/keys/put`, { tags: { team: null, site: 'Åre' }, maxOutputTokens: 300 });
  await admin(`DELETE ${GLOBEX}/keys/put`);
  await admin(`PATCH ${GLOBEX}`, { tags: { plan: 'gold' }, reserve: { typical: 300 }, keys: { first: { tags: {} } } });
  await admin(`POST ${GLOBEX}/suspend`);
  await admin(`POST ${GLOBEX}/resume`, {});
  secrets.ofRemovedTenant = (await admin('PUT /admin/tenants/initech', { keys: { app: {} } })).keys.app.secret;
  await admin('PUT /admin/tenants/initech', await admin('GET /admin/tenants/initech'));
  await admin('DELETE /admin/tenants/initech');
  secrets.addedToFile = (await admin('POST /admin/tenants/acme/keys', { id: 'added' })).secret;
  await admin('POST /admin/tenants/acme/keys/european/revoke');

  const adjustment = { tenant: 'acme', usd: -0.0025, reason: 'A wrong price', model: 'plain', user: 'ada' };
  await admin('POST /admin/adjustments', { ...adjustment, at: '2024-02-29', tags: { job: 'audit' } });
  const body = { ...adjustment, usd: 1.5, at: new Date().toISOString() };
  await transcript.send('a recent adjustment', '/admin/adjustments', { key: transcript.server.adminKey, body });
  return secrets;
}

/** Well-formed requests that the state of the gateway refuses. */
export async function sendConflicts(transcript: Transcript): Promise<void> {
  const requests: [string, unknown?][] = [
    ['POST /admin/tenants', { name: 'globex' }],
    ['POST /admin/tenants', { name: 'a b' }],
    ['POST /admin/tenants', { name: 'x', id: 'y' }],
    ['POST /admin/tenants', { name: 'x', limits: [{ window: 'day' }] }],
    ['POST /admin/tenants', { name: 'x', limits: [{ window: 'year', usd: -1 }] }],
    ['POST /admin/tenants', { name: 'x', limit: [] }],
    ['POST /admin/tenants', { name: 'x', guardrail: { name: 'unknown' } }],
    ['POST /admin/tenants', { name: 'x', keys: { app: { models: ['unknown'] } } }],
    ['POST /admin/tenants', { name: 'x', tags: { pad: ' '.repeat(MAX_ADMIN_BODY_BYTES) } }],
    ['PATCH /admin/tenants/acme', { suspended: true }],
    ['DELETE /admin/tenants/acme'],
    ['POST /admin/tenants/acme/keys/app/rotate'],
    ['GET /admin/tenants/initech'],
    ['GET /admin/tenants/a%20b'],
    ['GET /admin/tenants/%E0%A4%A'],
    [`GET ${GLOBEX}/keys/unknown`],
    [`POST ${GLOBEX}/keys`, { name: 'first' }],
    [`POST ${GLOBEX}/keys`, { name: 'twin', secret: keyOf('acme') }],
    [`POST ${GLOBEX}/keys`, { name: 'x', tools: ['unknown'] }],
    [`PATCH ${GLOBEX}/keys/revoked`, { models: ['plain'] }],
    [`POST ${GLOBEX}/keys/first/rotate`, { grace: '91d' }],
    ['POST /admin/adjustments', { tenant: 'acme', at: '2099-01-01', usd: 1, reason: 'Early' }],
    ['POST /admin/adjustments', { tenant: 'unknown', at: '2020-01-01', usd: 1, reason: 'Lost' }],
    ['POST /admin/pins', { model: 'unknown' }],
    ['GET /admin/spend?by=colour'],
    ['GET /admin/calls?limit=1001'],
    ['GET /admin/unknown'],
    ['GET /admin/tenants/'],
    ['GET /unknown'],
  ];
  for (const [request, body] of requests) await transcript.admin(request, body);
}

/** Reads the reports with each of their options, and then purges and erases. */
export async function readReports(transcript: Transcript): Promise<void> {
  const get = async (path: string): Promise<Json> => (await transcript.admin(`GET ${path}`)).body;
  for (const path of [
    `spend?by=tenant,key,user,session,model,provider,providerModel,charge,day,month,tag:job&tz=${encodeURIComponent(NOON_ZONE)}`,
    'spend?by=model&tenant=acme&tenant=private&user=&format=csv',
    'spend?month=2024-02&format=focus',
    'spend?tag:job=nightly&from=2020-01-01&to=2099-01-01T00:00:00%2B02:00&asOf=2099-01-01',
    'calls?limit=1000',
    'calls?status=refused&errorCode=budget_exceeded&order=desc&q=capped',
    'targets?model=failover',
    'budgets?tenant=acme&top=1',
    'changes?tenant=globex&kind=key',
    'notes?kind=tool_run',
    'cache?model=similar',
  ]) {
    await get(`/admin/${path}`);
  }
  for (const list of ['calls', 'tenants', 'tenants/globex/keys', 'budgets', 'adjustments']) {
    const path = `/admin/${list}?limit=1`;
    const { next } = await get(path);
    await transcript.send(`the second page of ${list}`, `${path}&after=${encodeURIComponent(next)}`, {
      key: READER_KEY,
    });
  }

  const { server } = transcript;
  const [{ requestId }] = await server.calls({ tenant: 'private', status: 'ok' });
  await until(
    'the content to be stored',
    async () => (await server.admin(`/admin/content/${requestId}`)).status === 200,
  );
  await get(`/admin/content/${requestId}`);
  await get('/admin/users?tenant=private&user=ada');
  const [{ id }] = (await get('/admin/cache/samples?limit=1')).data;
  const verdict = { method: 'PUT', key: server.adminKey, body: { falseHit: true } };
  await transcript.send('a verdict', `/admin/cache/samples/${id}`, verdict);
  await get('/admin/cache/review?model=similar');
}

export async function removeStoredData(transcript: Transcript): Promise<void> {
  await transcript.admin('POST /admin/erasures', { tenant: 'private', user: 'ada' });
  await transcript.admin('DELETE /admin/cache?model=similar');
  await transcript.admin('DELETE /admin/cache', { tenant: 'acme' });
}
