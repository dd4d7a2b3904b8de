/** Stores a history with a release, kills it with holds open, and opens what it left with this build. */
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { keyOf, outcomeOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import type { Cluster } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { tempFolder } from '../support/processes.ts';
import { PYTHON } from '../support/python.ts';
import { KAFKA, PGVECTOR, POSTGRES } from '../support/services.ts';
import { lacks } from '../support/tiers.ts';
import { until } from '../support/waiting.ts';
import { manageTenants } from './admin-requests.ts';
import { type AuditTrail, auditedSpend, exportTrail, spendByTenant, verifyTrail } from './audit-trail.ts';
import {
  type Build,
  CURRENT,
  describeReleases,
  type Installation,
  LONG_TEST_MS,
  newInstallation,
  outputOf,
  type Server,
} from './builds.ts';
import {
  type Call,
  LABELS,
  PARAPHRASE,
  requestOf,
  sendCalls,
  sendCallsWithoutUsage,
  sendLastRefusals,
} from './calls.ts';
import { differences } from './differences.ts';
import { Fixture } from './fixture.ts';
import { recordsIn } from './topics.ts';
import { Transcript } from './transcript.ts';

const HOLD_LEASE = '6s';
/** The tenant whose calls are running when the release is killed, and the number of those calls. */
const HELD = 'held';
const OPEN_HOLDS = 2;

/** The kinds of event that the history must have, for it to count as mixed. */
const EVENT_TYPES =
  'Reserved Extended Settled Released Recorded Refused Adjusted TenantChanged KeyChanged OrganisationChanged BudgetCrossed OutcomesCounted BreakerMoved Noted'.split(
    ' ',
  );

/** These move with the time of reading. */
const MOVING_FIELDS = new Set(['completeThrough', 'projected', 'runsOutAt']);

/** Everything that a gateway reports of its past, by path. */
async function readReports(server: Server): Promise<Record<string, Json>> {
  const [{ requestId }] = await server.calls({ tenant: 'private', status: 'ok' });
  const paths = [
    ...['calls', 'changes', 'adjustments', 'notes', 'crossings'].map((list) => `${list}?limit=1000`),
    ...['acme', 'globex', 'initech'].map((tenant) => `tenants/${tenant}`),
    'spend?by=tenant,key,user,session,model,provider,providerModel,charge,day,tag:job',
    'spend?by=tenant,model,month',
    'budgets?top=100',
    'tenants',
    'providers',
    'cache/samples',
    'users?tenant=private&user=ada',
    `content/${requestId}`,
  ];
  const reports: Record<string, Json> = {};
  for (const path of paths) {
    const { text } = await server.admin(`/admin/${path}`);
    reports[path] = JSON.parse(text, (field, value) => (MOVING_FIELDS.has(field) ? undefined : value));
  }
  reports.limits = await server.limits(keyOf('acme'), LABELS);
  return reports;
}

/** Leaves out what the open holds change when they expire: their tenant's rows, and the organisation's budget. */
function withoutHeld(reports: Record<string, Json>): Record<string, Json> {
  const isKept = (path: string, { tenant, labels }: Json): boolean =>
    (tenant ?? labels?.tenant) !== HELD && !(path.startsWith('budgets') && tenant === null);
  const filtered = Object.entries(reports).map(([path, report]) => [
    path,
    report.data ? { ...report, data: report.data.filter((row: Json) => isKept(path, row)) } : report,
  ]);
  const kept = Object.fromEntries(filtered);
  return { ...kept, limits: kept.limits.filter(({ scope }: Json) => scope !== 'organisation') };
}

/** The budgets that the open holds count against. */
function heldBudgets(reports: Record<string, Json>): { spent: number; held: number }[] {
  const rows = reports['budgets?top=100'].data.filter(({ tenant }: Json) => tenant === HELD || tenant === null);
  return rows.map(({ spent, held }: Json) => ({ spent, held }));
}

function defineSuite(release: Build, newCluster?: () => Promise<Cluster>): void {
  const fixture = new Fixture();
  const backup = join(tempFolder(), 'backup');
  let installation: Installation;
  let secrets: Record<string, string>;
  let released: { reports: Record<string, Json>; trail: AuditTrail; answers: Transcript['answers'] };
  let server: Server;

  const call = (given: Call) => server.send(...requestOf(given));
  const configOf = () => ({ ...fixture.config, holdLease: HOLD_LEASE });

  async function openHolds(): Promise<void> {
    for (const stream of [false, true]) call({ model: 'stalling', key: keyOf(HELD), stream }).catch(() => {});
    const hasRenewed = async () => (await server.admin('/admin/audit/events')).text.includes('"Extended"');
    await until('the calls to stall', () => fixture.mock.seen('stalling').length === OPEN_HOLDS);
    await until('a lease to be renewed', hasRenewed, undefined, 500);
  }

  /** The tenant's cell and the organisation's each expire their own holds, in either order. */
  function untilHoldsExpire(): Promise<unknown> {
    const haveExpired = async () =>
      (await server.calls({ tenant: HELD })).length >= OPEN_HOLDS &&
      (await server.admin('/admin/budgets?top=100')).body.data.every(({ held }: Json) => !held);
    return until('the open holds to expire', haveExpired, undefined, 250);
  }

  async function expectReportsToAgree(): Promise<void> {
    const reports = await readReports(server);
    expect(differences(withoutHeld(released.reports), withoutHeld(reports))).toEqual([]);
    const charged = heldBudgets(released.reports).map(({ spent, held }) => ({ spent: spent + held, held: 0 }));
    expect(heldBudgets(reports)).toEqual(charged);
    expect(await server.calls({ tenant: HELD })).toMatchObject(Array(OPEN_HOLDS).fill({ status: 'unconfirmed' }));
    expect((await spendByTenant(server))[HELD]).toBe(charged.at(-1)?.spent);
  }

  beforeAll(async () => {
    const cluster = await newCluster?.();
    installation = newInstallation(configOf(), cluster);
    // A drain writes snapshots, so this build must recover from those and from the events after them.
    server = await release.serve(installation);
    const transcript = new Transcript(server);
    await sendCalls(transcript, fixture);
    await sendCallsWithoutUsage(transcript);
    await sendLastRefusals(transcript);
    await outputOf(server.stop());
    if (cluster) expect(await recordsIn(cluster, 'snapshots')).toBeGreaterThan(0);

    server = await release.serve(installation);
    secrets = await manageTenants(new Transcript(server));
    for (const key of [keyOf('acme'), ...Object.values(secrets)]) await call({ key, headers: LABELS });
    await openHolds();
    released = { reports: await readReports(server), trail: await exportTrail(server), answers: transcript.answers };
    if (!cluster) await outputOf(server.run(['backup', backup]));
    await server.kill();

    server = await CURRENT.serve(installation);
    await untilHoldsExpire();
  }, LONG_TEST_MS);

  it('which has every kind of event, and holds that are open', () => {
    const types = released.trail.records.flatMap(({ events }) => events.map(({ type }: Json) => type));
    expect(EVENT_TYPES.filter((type) => !types.includes(type))).toEqual([]);
    expect(heldBudgets(released.reports).map(({ held }) => held > 0)).toEqual([true, true]);
    const failed = Object.entries(released.reports).flatMap(([path, { error, next }]) => (error || next ? path : []));
    expect(failed).toEqual(['tenants/initech']);
  });

  it('reports what the release did, and charges each open hold in full', expectReportsToAgree);

  it('charges nothing again after a restart and a rebuild of the ledger', { timeout: LONG_TEST_MS }, async () => {
    await outputOf(server.stop());
    server = await CURRENT.serve(installation);
    await outputOf(server.run(['ledger', 'rebuild']));
    await expectReportsToAgree();
  });

  it('accepts the keys that were live, and no other', async () => {
    const outcomes: Record<string, string> = {};
    for (const [fate, key] of Object.entries(secrets)) outcomes[fate] = outcomeOf(await call({ key }));
    const refused = '401 invalid_api_key';
    expect(outcomes).toEqual({
      ...{ created: 'ok', listed: 'ok', inGrace: 'ok', rotatedIn: 'ok', addedToFile: 'ok' },
      ...{ rotatedOut: refused, revoked: refused, expired: refused, ofRemovedTenant: refused },
    });
    expect(outcomeOf(await call({ key: keyOf('acme', 'european') }))).toBe(refused);
  });

  it('keeps spent budgets spent, empty buckets empty and an open breaker open', async () => {
    expect(outcomeOf(await call({ key: keyOf('capped') }))).toBe('429 budget_exceeded');
    expect(outcomeOf(await call({ key: keyOf('throttled'), fields: { max_tokens: 100 } }))).toBe('429 rate_limited');
    const trail = (await call({ model: 'tripping' })).headers.get('x-tollgate-trail');
    expect(trail).toBe(released.answers['an open breaker'].headers['x-tollgate-trail']);
  });

  it("serves the release's cache entries, and gives requests and users the same digests", async () => {
    const cacheOf = async (given: Call) => (await call(given)).headers.get('x-tollgate-cache');
    expect(await cacheOf({ model: 'cached', dialect: 'messages' })).toBe('hit');
    expect(await cacheOf({ model: 'cached', dialect: 'responses', stream: true })).toBe('hit');
    expect(await cacheOf({ model: 'similar', text: PARAPHRASE })).toBe('semantic-hit');

    await call({ key: keyOf('private'), text: 'Write to ada@example.com', headers: LABELS });
    const rows = await server.calls({ tenant: 'private', status: 'ok' });
    expect(rows.at(-1)).toMatchObject({ user: rows[0].user, requestDigest: rows[0].requestDigest });
    const placeholders = fixture.mock.requests.flatMap(({ raw }) => raw.match(/\[EMAIL_\w+\]/g) ?? []);
    expect(new Set(placeholders).size).toBe(1);
  });

  it("continues the release's chain, and verifies both exports", async () => {
    const trail = await exportTrail(server);
    expect(trail.lines.length).toBeGreaterThan(released.trail.lines.length);
    expect(trail.lines.slice(0, released.trail.lines.length)).toEqual(released.trail.lines);
    await verifyTrail(CURRENT, released.trail);
    await verifyTrail(CURRENT, trail, released.trail);
    const replay = ['audit', 'replay', released.trail.exportFile, '--by', 'tenant,model', '--format', 'csv'];
    expect(await outputOf(CURRENT.run(replay))).toBe(await outputOf(release.run(replay)));
  });

  const audited = "gives a chain that an auditor's checker accepts, with the ledger's spend";
  it.skipIf(lacks(audited, PYTHON))(audited, { timeout: LONG_TEST_MS }, async () => {
    expect(await auditedSpend(await exportTrail(server), released.trail)).toMatchObject(await spendByTenant(server));
  });

  if (newCluster) return;

  it("restores the release's backup", { timeout: LONG_TEST_MS }, async () => {
    const restored = newInstallation(configOf());
    await outputOf(CURRENT.run(['restore', backup], { cwd: restored.folder }));
    server = await CURRENT.serve(restored);
    await untilHoldsExpire();
    const trail = await exportTrail(server);
    expect(trail.lines.slice(0, released.trail.lines.length)).toEqual(released.trail.lines);
    const calls = withoutHeld(released.reports)['calls?limit=1000'].data;
    expect(
      differences(
        calls,
        (await server.calls()).filter(({ tenant }) => tenant !== HELD),
      ),
    ).toEqual([]);
    expect(outcomeOf(await call({ key: secrets.inGrace }))).toBe('ok');
    expect(outcomeOf(await call({ key: keyOf('capped') }))).toBe('429 budget_exceeded');
  });
}

describeReleases('This build opens an embedded history', [], (release) => defineSuite(release));
describeReleases('This build opens a history on Kafka and PostgreSQL', [KAFKA, POSTGRES, PGVECTOR], (release) =>
  defineSuite(release, freshCluster),
);
