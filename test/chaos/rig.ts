import type { Admin } from 'kafkajs';
import { type LocalKafka, startKafka } from '../../infra/local/kafka.ts';
import { type LocalPostgres, startPostgres } from '../../infra/local/postgres.ts';
import { createKafka } from '../../packages/kafka/client.ts';
import { openKafkaLog } from '../../packages/log/kafka/index.ts';
import type { Log } from '../../packages/log/log.ts';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import { recordingLogger } from '../support/services-log.ts';
import { times, until } from '../support/waiting.ts';

export const REPLICAS = 3;
const TOPIC_PREFIX = 'chaos';
const SYNC_POLL_MS = 250;

/** For anything to recover, on a busy machine. */
export const RECOVERY_LIMIT_MS = 180_000;

const BROKER_PROPERTIES = {
  // With the default of 9 s, a dead controller and its election come close to `logWait`.
  'broker.session.timeout.ms': 4_000,
  'broker.heartbeat.interval.ms': 500,
  // A broker that is back soon leads again, so that its next fault matters.
  'leader.imbalance.check.interval.seconds': 5,
};

/** Three brokers, PostgreSQL and three gateways, all on loopback. */
export class Rig {
  kafka!: LocalKafka;
  postgres!: LocalPostgres;
  readonly gateways: GatewayProcess[] = [];
  /** The gateways that a load balancer would use now. */
  readonly inService = new Set<GatewayProcess>();

  async start(config: object): Promise<void> {
    this.postgres = await startPostgres();
    this.kafka = await startKafka({ brokers: REPLICAS, properties: BROKER_PROPERTIES, isShortLived: true });
    const cluster = { brokers: this.kafka.brokers.join(), topicPrefix: TOPIC_PREFIX, databaseUrl: this.postgres.url };
    const env = { TOLLGATE_KAFKA_REPLICATION_FACTOR: String(REPLICAS) };
    await times(REPLICAS, async () => this.gateways.push(await spawnGateway({ config, cluster, env })));
    for (const gateway of this.gateways) this.inService.add(gateway);
  }

  openLog(): Promise<Log> {
    return openKafkaLog({ brokers: this.kafka.brokers, prefix: TOPIC_PREFIX, logger: recordingLogger() });
  }

  /** Until then, the loss of another broker would be a second fault. */
  async untilBrokersInSync(limitMs: number): Promise<void> {
    const admin = createKafka({ brokers: this.kafka.brokers }, recordingLogger()).admin();
    let obstacle = '';
    const isInSync = async (): Promise<boolean> => {
      obstacle = await laggingPartitions(admin).then((names) => names.join(', '), String);
      return obstacle === '';
    };
    try {
      await until('every replica to be in sync', isInSync, limitMs, SYNC_POLL_MS);
    } catch (error) {
      throw new Error(`${(error as Error).message}: ${obstacle}`);
    } finally {
      await admin.disconnect();
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.gateways.map((gateway) => gateway.kill()));
    await Promise.all([this.kafka?.close(), this.postgres?.close()]);
  }
}

async function laggingPartitions(admin: Admin): Promise<string[]> {
  await admin.connect();
  const { topics } = await admin.fetchTopicMetadata();
  return topics.flatMap(({ name, partitions }) =>
    partitions
      .filter(({ isr }) => isr.length < REPLICAS)
      .map(({ partitionId, isr }) => `${name}-${partitionId} [${isr}]`),
  );
}
