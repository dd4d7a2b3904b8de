import type { Cluster } from './gateway.ts';
import { describeCluster, freshDatabase, freshTopicPrefix, kafkaBrokers } from './services.ts';
import { describeQuick } from './tiers.ts';

/** New topics and a new database. Only for use inside `describeCluster`. */
export async function freshCluster(): Promise<Cluster> {
  return { brokers: String(kafkaBrokers), topicPrefix: freshTopicPrefix(), databaseUrl: await freshDatabase() };
}

/** Defines the same tests once for each tier. `newCluster` gives nothing for the embedded gateway. */
export function describeBothWays(
  title: string,
  define: (newCluster: () => Promise<Cluster | undefined>) => void,
): void {
  describeQuick(`${title}, embedded`, () => define(async () => undefined));
  describeCluster(`${title}, on Kafka and PostgreSQL`, () => define(freshCluster));
}
