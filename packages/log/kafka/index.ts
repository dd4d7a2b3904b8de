import type { Logger } from '../../base/logger.ts';
import type { KafkaLog } from './kafka-log.ts';
import type { KafkaOptions } from './options.ts';

export { type KafkaOptions, kafkaOptionsFromEnv } from './options.ts';

/** Makes or checks the topics. kafkajs is loaded only now, so that an embedded installation never pays for it. */
export async function openKafkaLog(options: KafkaOptions & { logger: Logger }): Promise<KafkaLog> {
  const { KafkaLog } = await import('./kafka-log.ts');
  return KafkaLog.open(options, options.logger);
}
