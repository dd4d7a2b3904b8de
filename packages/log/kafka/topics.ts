/** Creates the log's topics, and checks that they have not drifted. */
import { messageOf, OperatorError } from '../../base/errors.ts';
import { sleep } from '../../base/waiting.ts';
import { protocolErrorOf } from '../../kafka/client.ts';
import type { BrokerCall } from '../../kafka/connection.ts';
import type { TopicMetadata } from '../../kafka/internals.ts';
import { createTopics, describeTopics, TOPIC_AUTHORIZATION_FAILED } from '../../kafka/topics.ts';
import { type KafkaTopic, type LogCluster, RETRY_LIMIT_MS } from './log-cluster.ts';
import { settingsOf } from './topic-settings.ts';

const USUAL_REPLICAS = 3;
const POLL_MS = 50;

/** Each topic with its number of partitions. */
export type Layout = Map<KafkaTopic, number>;

/** The partitions in the latest metadata, or none if the topic does not exist. */
export function partitionsOf(cluster: LogCluster, topic: KafkaTopic): TopicMetadata['partitionMetadata'] {
  const name = cluster.nameOf(topic);
  const found = cluster.topicMetadata(name);
  if (found?.topicErrorCode === TOPIC_AUTHORIZATION_FAILED) throw notAllowed(cluster, `use the topic ${name}`);
  return found?.partitionMetadata ?? [];
}

/** The topics that are still missing after the wait: news of a topic takes a moment to reach every broker. */
export async function missingAfter(cluster: LogCluster, layout: Layout, waitMs: number): Promise<KafkaTopic[]> {
  const deadline = performance.now() + waitMs;
  for (;;) {
    const missing = [...layout.keys()].filter((topic) => partitionsOf(cluster, topic).length === 0);
    if (missing.length === 0 || performance.now() >= deadline) return missing;
    await sleep(POLL_MS);
    await cluster.refresh();
  }
}

/** Safe to run in several processes at once. */
export async function createMissingTopics(cluster: LogCluster, layout: Layout): Promise<void> {
  const replicationFactor = replicasForNewTopics(cluster);
  const topics = (await missingAfter(cluster, layout, 0)).map((topic) => ({
    topic: cluster.nameOf(topic),
    numPartitions: layout.get(topic),
    replicationFactor,
    configEntries: settingsOf(topic, replicationFactor).map(({ name, value }) => ({ name, value })),
  }));
  if (topics.length === 0) return;
  const action = `create ${topics.map(({ topic }) => topic).join(', ')}`;
  await administer(cluster, action, (broker) => createTopics(broker, topics));
  const missing = await missingAfter(cluster, layout, RETRY_LIMIT_MS);
  if (missing.length > 0) throw new OperatorError(`Kafka agreed to ${action}, but does not list them`);
}

function replicasForNewTopics(cluster: LogCluster): number {
  return cluster.options.replicationFactor ?? Math.min(USUAL_REPLICAS, cluster.metadata.brokers.length);
}

/** Throws an error that lists everything that has drifted, each with its fix. */
export async function checkTopics(cluster: LogCluster, layout: Layout): Promise<void> {
  const wanted = [...layout.keys()].map((topic) => {
    return { name: cluster.nameOf(topic), configNames: settingsOf(topic, 1).map(({ name }) => name) };
  });
  const settings = await administer(cluster, "read the topics' settings", (broker) => describeTopics(broker, wanted));
  const problems = [...layout].flatMap(([topic, partitionCount]) => [
    ...layoutProblems(cluster, topic, partitionCount),
    ...settingProblems(cluster, topic, settings.get(cluster.nameOf(topic)) ?? new Map()),
  ]);
  if (problems.length > 0) throw new OperatorError(problems.join('\n'));
}

export function replicasOf(cluster: LogCluster, topic: KafkaTopic): number {
  return Math.min(...partitionsOf(cluster, topic).map(({ replicas }) => replicas.length));
}

function* layoutProblems(cluster: LogCluster, topic: KafkaTopic, partitionCount: number): Generator<string> {
  const name = cluster.nameOf(topic);
  const found = partitionsOf(cluster, topic).length;
  if (found !== partitionCount) {
    yield `The topic ${name} has ${found} partitions, and this installation needs ${partitionCount}. Restore the topic with ${partitionCount}, or start afresh under another TOLLGATE_TOPIC_PREFIX`;
  }
  const replicas = replicasOf(cluster, topic);
  const wanted = cluster.options.replicationFactor ?? 1;
  if (replicas < wanted) {
    yield `The topic ${name} has a replication factor of ${replicas}, below the ${wanted} of TOLLGATE_KAFKA_REPLICATION_FACTOR. Add replicas with kafka-reassign-partitions.sh, or lower the variable`;
  }
}

function* settingProblems(cluster: LogCluster, topic: KafkaTopic, settings: Map<string, string>): Generator<string> {
  const topicName = cluster.nameOf(topic);
  for (const { name, value, accepts, risk } of settingsOf(topic, replicasOf(cluster, topic))) {
    const found = settings.get(name);
    // Services that speak Kafka's protocol do not all have every setting.
    if (found === undefined)
      cluster.logger.warn({}, `Kafka does not report ${name} of ${topicName}; it should be ${value}`);
    else if (!accepts(found)) {
      const fix = `kafka-configs.sh --bootstrap-server ${cluster.options.brokers[0]} --alter --entity-type topics --entity-name ${topicName} --add-config ${name}=${value}`;
      yield `The topic ${topicName} has ${name}=${found}, so ${risk}. Fix it with: ${fix}`;
    }
  }
}

async function administer<Answer>(cluster: LogCluster, action: string, call: BrokerCall<Answer>): Promise<Answer> {
  const isRefusal = (error: unknown): boolean =>
    protocolErrorOf(error) !== undefined && !(error as { retriable: boolean }).retriable;
  try {
    return await cluster.retry(RETRY_LIMIT_MS, () => cluster.callController(call), isRefusal);
  } catch (error) {
    if (protocolErrorOf(error)?.endsWith('AUTHORIZATION_FAILED')) throw notAllowed(cluster, action);
    throw new OperatorError(`Could not ${action}: ${messageOf(error)}`);
  }
}

function notAllowed(cluster: LogCluster, action: string): OperatorError {
  return new OperatorError(
    `Kafka does not allow this user to ${action}. Grant Read, Write, Create and DescribeConfigs on topics that start with "${cluster.nameOf('')}"`,
  );
}
