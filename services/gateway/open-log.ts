import type { Clock } from '../../packages/base/clock.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { kafkaOptionsFromEnv, openKafkaLog } from '../../packages/log/kafka/index.ts';
import type { Log } from '../../packages/log/log.ts';

/** Kafka where the environment names brokers, and otherwise the embedded log in the data folder. */
export async function openLog(dataDir: string, env: NodeJS.ProcessEnv, logger: Logger, clock?: Clock): Promise<Log> {
  const kafka = kafkaOptionsFromEnv(env);
  if (kafka !== undefined) return openKafkaLog({ ...kafka, logger });
  const { openEmbeddedLog } = await import('../../packages/log/embedded/index.ts');
  return openEmbeddedLog({ dataDir, logger, clock });
}
