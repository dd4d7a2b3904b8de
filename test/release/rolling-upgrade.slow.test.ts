/** Follows docs/operations.md: replaces a release's processes one at a time, and then runs `tollgate upgrade`. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ask, configOf, keyOf, outcomeOf, STANDARD_PRICE } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import type { Cluster } from '../support/gateway.ts';
import { type Json, tally } from '../support/json.ts';
import { type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { KAFKA, POSTGRES } from '../support/services.ts';
import { until } from '../support/waiting.ts';
import { type AuditTrail, exportTrail, verifyTrail } from './audit-trail.ts';
import {
  CURRENT,
  describeReleases,
  type Installation,
  LONG_TEST_MS,
  newInstallation,
  outputOf,
  PARTITIONS,
  Server,
} from './builds.ts';
import { appendCommand, createTopics, recordsIn } from './topics.ts';
import { INTAKE_TENANT, TENANTS, Traffic } from './traffic.ts';

const PROCESSES = 3;
/** From each gateway and each producer, between two steps of the upgrade. */
const ANSWERS_PER_STEP = 6;
const LONG = { timeout: LONG_TEST_MS };

function recordsWith(eventType: string, { records }: AuditTrail): Json[] {
  return records.filter(({ events }) => events.some(({ type }: Json) => type === eventType));
}

async function untilEveryPartitionHalts(server: Server): Promise<void> {
  const halts = () => server.output.split('\n').filter((line) => line.includes('a partition has halted'));
  await until(
    'every partition to halt',
    () => new Set(halts().map((line) => JSON.parse(line).partition)).size === PARTITIONS,
  );
  for (const line of halts()) expect(line).toMatch(/upgrade Tollgate/i);
}

describeReleases('A rolling upgrade on Kafka and PostgreSQL', [KAFKA, POSTGRES], (release) => {
  const traffic = new Traffic();
  let mock: MockProvider;
  let config: object;
  let cluster: Cluster;
  let installation: Installation;
  let servers: Server[];
  let releasedTrail: AuditTrail;
  let upgradedTrail: AuditTrail;

  async function runTraffic(): Promise<void> {
    await traffic.untilEachAnswers(ANSWERS_PER_STEP, [release, CURRENT]);
    expect(traffic.failures).toEqual([]);
  }

  async function replace(index: number): Promise<void> {
    await traffic.withdraw(servers[index]);
    await outputOf(servers[index].stop());
    servers[index] = await CURRENT.serve(installation);
    traffic.inService.add(servers[index]);
    await runTraffic();
  }

  /** One build makes a key, and the other accepts it and revokes it. */
  async function expectSharedKeys(maker: Server, other: Server, name: string): Promise<void> {
    const keys = `/admin/tenants/${INTAKE_TENANT}/keys`;
    const { secret } = (await maker.admin(keys, { body: { name } })).body;
    expect(outcomeOf(await other.send('/v1/limits', { key: secret }))).toBe('ok');
    expect(outcomeOf(await other.admin(`${keys}/${name}`, { method: 'DELETE' }))).toBe('ok');
    const body = { model: INTAKE_TENANT, input: '0' };
    expect(outcomeOf(await maker.post('/v1/responses', secret, body))).toBe('401 invalid_api_key');
  }

  beforeAll(async () => {
    mock = await startMockProvider(traffic.provider);
    cluster = await freshCluster();
    const [topic, results] = await createTopics(cluster, 'requests', 'results');
    const limits = [
      { window: 'total', usd: 1_000 },
      { scope: 'key', rate: 'second', calls: 10_000 },
    ];
    const cases = Object.fromEntries(TENANTS.map((name) => [name, { limits, target: { endpoint: 'chat' } }]));
    config = { ...configOf(mock, cases), limits: [{ window: 'total', usd: 5_000 }] };
    const intakes = [{ topic, results, tenant: INTAKE_TENANT, key: 'app' }];
    installation = newInstallation({ ...config, intakes }, cluster);
    servers = await Promise.all(Array.from({ length: PROCESSES }, () => release.serve(installation)));
    for (const server of servers) traffic.inService.add(server);
    for (const build of [release, CURRENT])
      await traffic.startProducer(build, { brokers: cluster.brokers.split(','), topic, results });
    traffic.startCallers();
    await runTraffic();
    releasedTrail = await exportTrail(servers[0]);
  }, LONG_TEST_MS);

  afterAll(async () => {
    await traffic.stop();
    await mock?.close();
  });

  it('fails no call while the builds are mixed, and refuses to switch rules meanwhile', LONG, async () => {
    await replace(0);
    await expectSharedKeys(servers[0], servers[1], 'new');
    await expectSharedKeys(servers[1], servers[0], 'old');
    expect(await servers[0].run(['upgrade'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('older build'),
    });
    for (let index = 1; index < PROCESSES; index++) await replace(index);
  });

  it('has decided as the release would, by the verdict of the release', LONG, async () => {
    await verifyTrail(release, await exportTrail(servers[0]), releasedTrail);
  });

  it('fails no call while `tollgate upgrade` switches the rules', LONG, async () => {
    await outputOf(servers[0].run(['upgrade']));
    await runTraffic();
    await traffic.stop();
    expect(traffic.failures).toEqual([]);

    upgradedTrail = await exportTrail(servers[0]);
    await verifyTrail(CURRENT, upgradedTrail, releasedTrail);
    expect(recordsWith('RulesSwitched', upgradedTrail)).toHaveLength(PARTITIONS);
    expect(recordsWith('Rejected', upgradedTrail)).toEqual([]);
    const settlements = recordsWith('Settled', upgradedTrail);
    expect(settlements.at(-1).rules).toBeGreaterThan(settlements[0].rules);
  });

  it('leaves a ledger and budgets that match what the provider served, with no call made twice', async () => {
    const { served, sent } = traffic;
    expect(served.map(({ serial }) => serial).toSorted((a, b) => a - b)).toEqual([...Array(sent).keys()]);
    const rows = (await servers[0].calls()).filter(({ errorCode }) => errorCode !== 'invalid_api_key');
    expect(tally(rows.map(({ status }) => status))).toEqual({ ok: sent });

    const costOf = (calls: typeof served): number =>
      calls.reduce(
        (sum, call) => sum + call.inputTokens * STANDARD_PRICE.input + call.outputTokens * STANDARD_PRICE.output,
        0,
      );
    for (const tenant of TENANTS) {
      const calls = served.filter((call) => call.tenant === tenant);
      expect(await servers[1].spend({ tenant })).toMatchObject([{ calls: calls.length, costMicros: costOf(calls) }]);
      expect(await servers[2].limits(keyOf(tenant))).toContainEqual(
        expect.objectContaining({ scope: 'tenant', spent: costOf(calls), held: 0 }),
      );
    }
    const organisation = async () => (await servers[0].admin('/admin/budgets')).body.data[0];
    await expect
      .poll(organisation, { timeout: 30_000 })
      .toMatchObject({ tenant: null, spent: costOf(served), held: 0 });
  });

  it('halts a decider of the release that starts after the switch, before it writes an event', LONG, async () => {
    await Promise.all(servers.map((server) => outputOf(server.stop())));
    const events = await recordsIn(cluster, 'events');
    const late = new Server(release, installation);
    await untilEveryPartitionHalts(late);
    await late.kill();
    expect(await recordsIn(cluster, 'events')).toBe(events);
  });

  it('halts a running decider of the release at the switch, and this build goes on from there', LONG, async () => {
    const other = await freshCluster();
    const unswitched = newInstallation({ ...config, logWait: '1s' }, other);
    const old = await release.serve(unswitched);
    const before = await exportTrail(old);
    // `tollgate upgrade` would refuse, so this sends the commands that it sent to the first cluster.
    for (const { partition, command } of recordsWith('RulesSwitched', upgradedTrail)) {
      await appendCommand(other, partition, { ...command, sentAt: Date.now() });
    }
    await untilEveryPartitionHalts(old);
    expect(outcomeOf(await ask(old, INTAKE_TENANT))).toBe('503 budget_unavailable');
    await old.stop();

    const server = await CURRENT.serve(unswitched);
    expect(outcomeOf(await ask(server, INTAKE_TENANT, { messages: [{ role: 'user', content: '0' }] }))).toBe('ok');
    const trail = await exportTrail(server);
    await verifyTrail(CURRENT, trail, before);
    expect(recordsWith('RulesSwitched', trail)).toHaveLength(PARTITIONS);
    expect(recordsWith('Rejected', trail)).toEqual([]);
  });
});
