import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, OperatorError } from '../../base/errors.ts';
import type { Cluster, KafkaTopic } from './cluster.ts';
import { protocolErrorOf, TOPIC_AUTHORIZATION_FAILED, TOPIC_RESOURCE, type TopicMetadata } from './internals.ts';
import type { BrokerCall } from './link.ts';
import { settingsOf } from './topic-settings.ts';

const USUAL_REPLICAS = 3;
const CREATE_TIMEOUT_MS = 10_000;
const RETRY_LIMIT_MS = 15_000;
const POLL_MS = 50;

/** Each topic with its number of partitions. */
export type Layout = Map<KafkaTopic, number>;

/** As of the latest metadata; empty if the topic does not exist. */
export function partitionsOf(cluster: Cluster, topic: KafkaTopic): TopicMetadata['partitionMetadata'] {
  const name = cluster.nameOf(topic);
  const found = cluster.metadata.topicMetadata.find((candidate) => candidate.topic === name);
  if (found?.topicErrorCode === TOPIC_AUTHORIZATION_FAILED) throw notAllowed(cluster, `use the topic ${name}`);
  return found?.partitionMetadata ?? [];
}

/** The topics that are still missing after the wait: news of a topic takes a moment to reach every broker. */
export async function missingAfter(cluster: Cluster, layout: Layout, waitMs: number): Promise<KafkaTopic[]> {
  const deadline = performance.now() + waitMs;
  for (;;) {
    const missing = [...layout.keys()].filter((topic) => partitionsOf(cluster, topic).length === 0);
    if (missing.length === 0 || performance.now() >= deadline) return missing;
    await sleep(POLL_MS);
    await cluster.refresh();
  }
}

/** Safe to run in several processes at once. */
export async function createMissingTopics(cluster: Cluster, layout: Layout): Promise<void> {
  const replicationFactor = replicasForNewTopics(cluster);
  const topics = (await missingAfter(cluster, layout, 0)).map((topic) => ({
    topic: cluster.nameOf(topic),
    numPartitions: layout.get(topic),
    replicationFactor,
    configEntries: settingsOf(topic, replicationFactor).map(({ name, value }) => ({ name, value })),
  }));
  if (topics.length === 0) return;
  const action = `create ${topics.map(({ topic }) => topic).join(', ')}`;
  await administer(cluster, action, (broker) =>
    broker.createTopics({ topics, timeout: CREATE_TIMEOUT_MS }).catch((error: { errors?: unknown[] }) => {
      const failure = (error.errors ?? [error]).find((cause) => protocolErrorOf(cause) !== 'TOPIC_ALREADY_EXISTS');
      if (failure !== undefined) throw failure;
    }),
  );
  const missing = await missingAfter(cluster, layout, RETRY_LIMIT_MS);
  if (missing.length > 0) throw new OperatorError(`Kafka agreed to ${action}, but does not list them`);
}

function replicasForNewTopics(cluster: Cluster): number {
  return cluster.options.replicationFactor ?? Math.min(USUAL_REPLICAS, cluster.metadata.brokers.length);
}

/** Throws an error that lists everything that has drifted, each with its fix. */
export async function checkTopics(cluster: Cluster, layout: Layout): Promise<void> {
  const resources = [...layout.keys()].map((topic) => {
    const configNames = settingsOf(topic, 1).map(({ name }) => name);
    return { type: TOPIC_RESOURCE, name: cluster.nameOf(topic), configNames };
  });
  const described = await administer(cluster, "read the topics' settings", (broker) =>
    broker.describeConfigs({ resources }),
  );
  const problems = [...layout].flatMap(([topic, partitionCount]) => {
    const entries = described.resources.find(({ resourceName }) => resourceName === cluster.nameOf(topic));
    const settings = new Map(entries?.configEntries.map(({ configName, configValue }) => [configName, configValue]));
    return [...layoutProblems(cluster, topic, partitionCount), ...settingProblems(cluster, topic, settings)];
  });
  if (problems.length > 0) throw new OperatorError(problems.join('\n'));
}

export function replicasOf(cluster: Cluster, topic: KafkaTopic): number {
  return Math.min(...partitionsOf(cluster, topic).map(({ replicas }) => replicas.length));
}

function* layoutProblems(cluster: Cluster, topic: KafkaTopic, partitionCount: number): Generator<string> {
  const name = cluster.nameOf(topic);
  const found = partitionsOf(cluster, topic).length;
  if (found !== partitionCount) {
    yield `The topic ${name} has ${found} partitions, and this installation needs ${partitionCount}. Restore the topic with ${partitionCount}, or start afresh under another TOLLGATE_TOPIC_PREFIX`;
  }
  const [replicas, wanted = 1] = [replicasOf(cluster, topic), cluster.options.replicationFactor];
  if (replicas < wanted) {
    yield `The topic ${name} has a replication factor of ${replicas}, below the ${wanted} of TOLLGATE_KAFKA_REPLICATION_FACTOR. Add replicas with kafka-reassign-partitions.sh, or lower the variable`;
  }
}

function* settingProblems(cluster: Cluster, topic: KafkaTopic, settings: Map<string, string>): Generator<string> {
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

async function administer<Answer>(cluster: Cluster, action: string, call: BrokerCall<Answer>): Promise<Answer> {
  const deadline = performance.now() + RETRY_LIMIT_MS;
  for (;;) {
    const links = cluster.newLinks();
    try {
      const controller = cluster.addressOf(cluster.metadata.controllerId) ?? (cluster.candidates()[0] as string);
      return await links.to(controller).call(call);
    } catch (error) {
      if (protocolErrorOf(error)?.endsWith('AUTHORIZATION_FAILED')) throw notAllowed(cluster, action);
      const refused = protocolErrorOf(error) !== undefined && !(error as { retriable: boolean }).retriable;
      if (refused || performance.now() > deadline) throw new OperatorError(`Could not ${action}: ${messageOf(error)}`);
    } finally {
      links.close();
    }
    await cluster.recover();
  }
}

function notAllowed(cluster: Cluster, action: string): OperatorError {
  return new OperatorError(
    `Kafka does not allow this user to ${action}. Grant Read, Write, Create and DescribeConfigs on topics that start with "${cluster.nameOf('')}"`,
  );
}
