import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { verifyChains } from '../../packages/audit/chains.ts';
import { partitionOf, tenantCell } from '../../packages/contracts/cell-ids.ts';
import { openEmbeddedLog } from '../../packages/log/embedded/index.ts';
import { openKafkaLog } from '../../packages/log/kafka/index.ts';
import { batchesAt, configOf, Tenant } from '../batches/vendor-rig.ts';
import { FREE_INPUT, outcomeOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { spawnGateway, startGateway, tollgate } from '../support/gateway.ts';
import { tempFolder } from '../support/processes.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster, freshDatabase } from '../support/services.ts';
import { readAll, recordingLogger } from '../support/services-log.ts';
import { Vendors } from '../support/vendors/server.ts';
import { times } from '../support/waiting.ts';
import { expectRefusal, serveOnce } from './refusals.ts';

describeCluster('Moving an embedded installation', { timeout: 180_000 }, () => {
  const scene = new Scene({ start: spawnGateway });
  const capped = scene.add({ price: FREE_INPUT, limits: [{ window: 'total', usd: 0.006 }] });
  const logger = recordingLogger();
  const twin = tempFolder();
  let cluster: Awaited<ReturnType<typeof freshCluster>>;
  let before: { rows: unknown[]; limit: object };
  let partition: number;

  const envOf = (changes = {}) => ({
    TOLLGATE_KAFKA_BROKERS: cluster.brokers,
    TOLLGATE_TOPIC_PREFIX: cluster.topicPrefix,
    TOLLGATE_DATABASE_URL: cluster.databaseUrl,
    ...changes,
  });
  const move = (changes = {}, dataDir = scene.gateway.dataDir) =>
    tollgate(['move', '--data-dir', dataDir], { env: envOf(changes) });
  const openSource = () => openEmbeddedLog({ dataDir: scene.gateway.dataDir, logger, evenIfRetired: true });
  const openTarget = (options = {}) =>
    openKafkaLog({ brokers: cluster.brokers.split(','), prefix: cluster.topicPrefix, logger, ...options });
  const valuesOf = async (log, topic, at) => (await readAll(log, topic, at)).map(({ key, value }) => ({ key, value }));

  beforeAll(async () => {
    cluster = await freshCluster();
    partition = partitionOf(tenantCell(capped().name), 12);
    await times(5, () => capped().ask({ max_tokens: 100 }), 1);
    before = { rows: await capped().rows(), limit: await capped().limit() };
  });

  it('needs a target, and a gateway that has stopped', async () => {
    await expectRefusal(move({ TOLLGATE_DATABASE_URL: '' }), /Set TOLLGATE_KAFKA_BROKERS and TOLLGATE_DATABASE_URL/);
    await expectRefusal(move(), /is in use by another Tollgate process/);
    await scene.gateway.kill();
    cpSync(join(scene.gateway.dataDir, 'log.mdb'), join(twin, 'log.mdb'));
  });

  it('keeps gateways away from a move that was cut short', async () => {
    const source = await openSource();
    const target = await openTarget({ installation: { ...source.installation, epoch: 2 } });
    const firstBatch = (await valuesOf(source, 'events', partition)).slice(0, 3);
    // Stored twice, as after a lost acknowledgement.
    await target.append('events', partition, [...firstBatch, ...firstBatch]);
    const note = { v: 1, cell: tenantCell(capped().name), id: 'undecided', sentAt: Date.now() };
    const value = JSON.stringify({ ...note, type: 'Note', kind: 'test', details: {} });
    await source.append('commands', partition, [{ key: note.cell, value }]);
    await Promise.all([source.close(), target.close()]);
    await expectRefusal(serveOnce(tempFolder(), envOf()), /still being moved.*run it again/);
  });

  it('goes on from there, decides what was undecided, and copies every byte', async () => {
    expect(await move()).toMatchObject({ code: 0, stdout: expect.stringMatching(/Moved \d+ event records/) });
    const [source, target] = await Promise.all([openSource(), openTarget()]);
    onTestFinished(() => Promise.all([source.close(), target.close()]));
    expect(target.installation).toEqual({ ...source.installation, epoch: 2 });
    const ends = await verifyChains(target);
    expect(ends).toEqual(await verifyChains(source));
    const events = await valuesOf(target, 'events', partition);
    expect(events.slice(3)).toEqual(await valuesOf(source, 'events', partition));
    expect(events.filter(({ value }) => value.includes('"id":"undecided"'))).toHaveLength(1);
    expect(await valuesOf(target, 'directory', 0)).toEqual(await valuesOf(source, 'directory', 0));
  });

  it('leaves the same budgets, keys, digests and ledger, and a chain that goes on', async () => {
    // Without the projector role, every row is one that the move wrote.
    const gateway = await spawnGateway({ config: scene.config, cluster, roles: ['ingress', 'decider'] });
    onTestFinished(() => gateway.kill());
    const client = capped().at(gateway);
    expect(await client.limit()).toEqual(before.limit);
    expect(await client.rows()).toEqual(before.rows);
    expect((await times(2, () => client.ask({ max_tokens: 100 }), 1)).map(outcomeOf)).toEqual([
      'ok',
      '429 budget_exceeded',
    ]);
    await gateway.stop();
    const target = await openTarget();
    expect((await verifyChains(target).finally(() => target.close()))[partition]).toMatchObject({ epoch: 2 });
  });

  it('can be run again, and lets no second history start', async () => {
    expect(await move()).toMatchObject({ code: 0, stdout: expect.stringContaining('in Kafka already') });
    await expectRefusal(serveOnce(scene.gateway.dataDir), /not in service.*moved to Kafka/);
    await expectRefusal(move({ TOLLGATE_TOPIC_PREFIX: `${cluster.topicPrefix}-2` }), /moved to Kafka/);
    await expectRefusal(move({}, twin), /moved from another copy of the folder/);
  });

  it('waits for an open batch, whose lines are not in the log', async () => {
    const vendors = await Vendors.start();
    onTestFinished(() => vendors.close());
    batchesAt(vendors, 'openai').endsWhenAsked = false;
    const gateway = await startGateway({ config: configOf(vendors, { acme: {} }) });
    await new Tenant('acme', () => gateway).ask('Hello').finally(() => gateway.close());
    const target = { TOLLGATE_TOPIC_PREFIX: `${cluster.topicPrefix}-3`, TOLLGATE_DATABASE_URL: await freshDatabase() };
    await expectRefusal(move(target, gateway.dataDir), /Nothing was moved.*still open \(1\)/);
    await (await openEmbeddedLog({ dataDir: gateway.dataDir, logger })).close();
  });

  it("refuses another installation's database and topics, which leaves the folder in service", async () => {
    const dataDir = tempFolder();
    await (await openEmbeddedLog({ dataDir, logger })).close();
    await expectRefusal(move({}, dataDir), /it was made from the log/);
    await expectRefusal(move({ TOLLGATE_DATABASE_URL: await freshDatabase() }, dataDir), /hold another installation/);
    await (await openEmbeddedLog({ dataDir, logger })).close();
  });
});
