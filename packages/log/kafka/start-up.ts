import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, OperatorError } from '../../base/errors.ts';
import {
  decodeInstallation,
  encodeInstallation,
  partitionCountOf,
  proposeInstallation,
  TOPICS,
} from '../installation.ts';
import type { Installation, LogRecord, NewRecord } from '../log.ts';
import { PartitionTable } from '../partition-table.ts';
import type { Cluster } from './cluster.ts';
import { errorFromCode } from './internals.ts';
import { produce } from './produce.ts';
import type { Reader } from './reader.ts';
import { checkTopics, createMissingTopics, type Layout, missingAfter, partitionsOf, replicasOf } from './topics.ts';

const CONNECT_WAIT_MS = 10_000;
const CONNECT_PAUSE_MS = 250;
const METADATA_LAG_MS = 2000;
const INSTALLATION = { topic: 'installation', partition: 0 } as const;
/** Follows the installation record once every topic exists. From then on a missing topic means lost data. */
const TOPICS_MADE: NewRecord = { key: 'topics-made', value: '' };
/** The key of an installation record that was seeded from another log. Until MOVED follows, history is incomplete. */
const MOVING_KEY = 'moving';
const MOVED: NewRecord = { key: 'moved', value: '' };

/** Finds or makes the installation and its topics. Any number of processes may do so at once, or die halfway. */
export async function startUp(cluster: Cluster, reader: Reader): Promise<Installation> {
  await connect(cluster);
  await createMissingTopics(cluster, new Map([['installation', 1]]));
  const records = await installationRecords(cluster, reader);
  const { installation, layout, established } = readInstallation(cluster, records);
  await (established ? requireTopics(cluster, layout) : createMissingTopics(cluster, layout));
  await checkTopics(cluster, layout);
  if (!established) {
    // A new partition is listed a moment before its leader serves it.
    await Promise.all(new PartitionTable(installation, (topic, partition) => reader.bounds({ topic, partition })).all);
    await record(cluster, reader, TOPICS_MADE);
  }
  if (replicasOf(cluster, 'events') === 1 && cluster.metadata.brokers.length > 1) {
    cluster.logger.warn({}, `${cluster.nameOf('events')} has one replica, so history would be lost with one broker`);
  }
  return installation;
}

/** The checks of `startUp`, with nothing made or written. Undefined where no first start has been completed. */
export async function lookOver(cluster: Cluster, reader: Reader): Promise<Installation | undefined> {
  await connect(cluster);
  const records = partitionsOf(cluster, 'installation').length === 0 ? [] : await storedRecords(cluster, reader);
  if (records.length === 0) {
    if (await hasHistory(cluster, reader)) throw lostInstallation(cluster);
    return undefined;
  }
  const { installation, layout, established } = readInstallation(cluster, records);
  if (!established) return undefined;
  await requireTopics(cluster, layout);
  await checkTopics(cluster, layout);
  return installation;
}

function readInstallation(
  cluster: Cluster,
  records: LogRecord[],
): { installation: Installation; layout: Layout; established: boolean } {
  const place = `The topic ${cluster.nameOf('installation')}`;
  const installation = decodeInstallation(records[0]?.value ?? '', place, cluster.options);
  if (isMoving(records) && cluster.options.installation === undefined) {
    throw new OperatorError(
      `History is still being moved to the topics ${cluster.options.prefix}.*. If \`tollgate move\` was cut short, run it again`,
    );
  }
  const layout: Layout = new Map([['installation', 1]]);
  for (const topic of TOPICS) layout.set(topic, partitionCountOf(topic, installation));
  return { installation, layout, established: records.some(({ key }) => key === TOPICS_MADE.key) };
}

function isMoving(records: LogRecord[]): boolean {
  return records[0]?.key === MOVING_KEY && !records.some(({ key }) => key === MOVED.key);
}

export async function awaitsHistory(reader: Reader): Promise<boolean> {
  return isMoving(await reader.read(INSTALLATION, 0));
}

export function recordMoved(cluster: Cluster, reader: Reader): Promise<void> {
  return record(cluster, reader, MOVED);
}

async function connect(cluster: Cluster): Promise<void> {
  const deadline = performance.now() + CONNECT_WAIT_MS;
  for (;;) {
    try {
      await cluster.refresh();
      if (cluster.metadata.brokers.length === 0) throw new Error('no broker is ready');
      return;
    } catch (error) {
      const cause = messageOf(error);
      const advice = adviceOnRefusal(cause);
      if (advice !== undefined || performance.now() > deadline) {
        throw new OperatorError(
          `Cannot connect to Kafka at ${cluster.options.brokers.join(',')}: ${cause}. ${advice ?? 'Check that it is running, and TOLLGATE_KAFKA_BROKERS, TOLLGATE_KAFKA_TLS and the SASL variables'}`,
        );
      }
    }
    await sleep(CONNECT_PAUSE_MS);
  }
}

/** For failures that waiting cannot mend. kafkajs wraps errors so often that only their text survives. */
function adviceOnRefusal(cause: string): string | undefined {
  if (/SASL/.test(cause)) return 'Check TOLLGATE_KAFKA_SASL_MECHANISM, _USERNAME and _PASSWORD';
  if (/certificate/i.test(cause))
    return "Check TOLLGATE_KAFKA_CA_FILE, _CERT_FILE and _KEY_FILE, and the broker's name";
  return undefined;
}

async function storedRecords(cluster: Cluster, reader: Reader): Promise<LogRecord[]> {
  if ((await reader.bounds(INSTALLATION)).start > 0) throw lostInstallation(cluster);
  return reader.read(INSTALLATION, 0);
}

async function installationRecords(cluster: Cluster, reader: Reader): Promise<LogRecord[]> {
  const found = await storedRecords(cluster, reader);
  if (found.length > 0) return found;
  // Another process may have installed and begun to work since that read, which the last read then shows.
  if (!(await hasHistory(cluster, reader))) {
    // Topics that an operator made beforehand set the count.
    const partitions = partitionsOf(cluster, 'commands').length || cluster.options.partitions;
    const value = encodeInstallation(proposeInstallation({ ...cluster.options, partitions }));
    await record(cluster, reader, { key: cluster.options.installation ? MOVING_KEY : 'installation', value });
  }
  const records = await storedRecords(cluster, reader);
  if (records.length === 0) throw lostInstallation(cluster);
  return records;
}

async function hasHistory(cluster: Cluster, reader: Reader): Promise<boolean> {
  for (const topic of ['commands', 'events'] as const) {
    for (const { partitionId: partition } of partitionsOf(cluster, topic)) {
      if ((await reader.bounds({ topic, partition })).end > 0) return true;
    }
  }
  return false;
}

function lostInstallation(cluster: Cluster): OperatorError {
  return new OperatorError(
    `The topic ${cluster.nameOf('installation')} has lost its first record, which holds the key of this log's digests and key hashes. Restore it, or start afresh under another TOLLGATE_TOPIC_PREFIX`,
  );
}

async function requireTopics(cluster: Cluster, layout: Layout): Promise<void> {
  const missing = await missingAfter(cluster, layout, METADATA_LAG_MS);
  const advice = missing.map((topic) => {
    const fix =
      topic === 'replies' || topic === 'snapshots'
        ? `Create it again, empty, with ${layout.get(topic)} partitions`
        : 'An empty one would lose budgets or history: restore it, or start afresh under another TOLLGATE_TOPIC_PREFIX';
    return `The topic ${cluster.nameOf(topic)} of this installation is missing. ${fix}`;
  });
  if (advice.length > 0) throw new OperatorError(advice.join('\n'));
}

function record(cluster: Cluster, reader: Reader, message: NewRecord): Promise<void> {
  const topicData = [{ topic: cluster.nameOf('installation'), partitions: [{ partition: 0, records: [message] }] }];
  return reader.atLeader(
    INSTALLATION,
    (broker) => produce(broker, topicData),
    ({ topics }) => {
      const errorCode = topics[0]?.partitions[0]?.errorCode ?? -1;
      if (errorCode !== 0) throw errorFromCode(errorCode);
    },
  );
}
