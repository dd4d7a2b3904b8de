import kafkajs, { type Admin, type Kafka } from 'kafkajs';
import type { Cluster } from '../support/gateway.ts';
import { until } from '../support/waiting.ts';
import { PARTITIONS } from './builds.ts';

/** The tests use plain kafkajs, so that no build's own client is trusted. */
function kafkaOf({ brokers }: Cluster): Kafka {
  return new kafkajs.Kafka({ brokers: brokers.split(','), logLevel: kafkajs.logLevel.NOTHING });
}

async function withKafkaAdmin<Result>(cluster: Cluster, use: (admin: Admin) => Promise<Result>): Promise<Result> {
  const admin = kafkaOf(cluster).admin();
  await admin.connect();
  return use(admin).finally(() => admin.disconnect());
}

/** Makes topics under the cluster's prefix, and gives their whole names. */
export function createTopics(cluster: Cluster, ...names: string[]): Promise<string[]> {
  const topics = names.map((name) => `${cluster.topicPrefix}.${name}`);
  return withKafkaAdmin(cluster, async (admin) => {
    const layouts = topics.map((topic) => ({ topic, numPartitions: PARTITIONS }));
    await admin.createTopics({ topics: layouts, waitForLeaders: false, timeout: 30_000 });
    await until('the topics', () => admin.fetchTopicMetadata({ topics }).catch(() => undefined));
    return topics;
  });
}

/** How many records were ever written to one of the installation's topics. */
export async function recordsIn(cluster: Cluster, name: string): Promise<number> {
  const offsets = await withKafkaAdmin(cluster, (admin) => admin.fetchTopicOffsets(`${cluster.topicPrefix}.${name}`));
  return offsets.reduce((sum, { high }) => sum + Number(high), 0);
}

export async function appendCommand(cluster: Cluster, partition: number, command: { cell: string }): Promise<void> {
  const producer = kafkaOf(cluster).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  const messages = [{ partition, key: command.cell, value: JSON.stringify(command) }];
  await producer.send({ topic: `${cluster.topicPrefix}.commands`, messages }).finally(() => producer.disconnect());
}
