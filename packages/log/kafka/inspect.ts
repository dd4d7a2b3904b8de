import type { Logger } from '../../base/logger.ts';
import type { Installation } from '../log.ts';
import { Cluster } from './cluster.ts';
import type { KafkaOptions } from './options.ts';
import { Reader } from './reader.ts';
import { lookOver } from './start-up.ts';
import { replicasOf } from './topics.ts';

export interface KafkaFacts {
  brokers: number;
  /** Absent before the first start. */
  installed?: Pick<Installation, 'logId' | 'partitions'> & { replicas: number };
}

/** Makes and writes nothing. Throws what a start would. */
export async function inspectKafka(options: KafkaOptions, logger: Logger): Promise<KafkaFacts> {
  const cluster = new Cluster(options, logger);
  const reader = new Reader(cluster);
  try {
    const installation = await lookOver(cluster, reader);
    const brokers = cluster.metadata.brokers.length;
    if (installation === undefined) return { brokers };
    const { logId, partitions } = installation;
    return { brokers, installed: { logId, partitions, replicas: replicasOf(cluster, 'events') } };
  } finally {
    reader.close();
    cluster.close();
  }
}
