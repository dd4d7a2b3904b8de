import { join } from 'node:path';
import { writeDurably } from '../../../packages/audit/backup/files.ts';
import { type ChainEnds, countRecords, verifyChains } from '../../../packages/audit/chains.ts';
import { CallError, OperatorError } from '../../../packages/base/errors.ts';
import type { Logger } from '../../../packages/base/logger.ts';
import { type Ledger, openLedger } from '../../../packages/ledger/index.ts';
import { openEmbeddedLog } from '../../../packages/log/embedded/index.ts';
import { requireLogFile } from '../../../packages/log/embedded/log-file.ts';
import { RETIREMENT_FILE, retirementOf } from '../../../packages/log/embedded/retirement.ts';
import { type KafkaOptions, kafkaOptionsFromEnv, openKafkaLog } from '../../../packages/log/kafka/index.ts';
import type { KafkaLog } from '../../../packages/log/kafka/kafka-log.ts';
import { type Log, LogUnavailableError } from '../../../packages/log/log.ts';
import { decideEverything, fillLedger } from './catch-up.ts';
import { copyHistory } from './copy.ts';
import { refuseOpenJobs } from './open-jobs.ts';

export interface MoveOptions {
  dataDir: string;
  env: NodeJS.ProcessEnv;
  logger: Logger;
  say(line: string): void;
}

/** Also how a second run knows that the folder went to this target, and not to another. */
function noticeFor({ brokers, prefix }: KafkaOptions): string {
  const variables = `TOLLGATE_KAFKA_BROKERS=${brokers.join(',')} TOLLGATE_TOPIC_PREFIX=${prefix}`;
  return `Its history has moved to Kafka. Set ${variables} and TOLLGATE_DATABASE_URL.`;
}

/**
 * At most one of the two logs can be served at any moment: the target is closed to gateways until the last step, and
 * the folder is retired just before it.
 */
async function handOver(source: Log, target: KafkaLog, notice: string, options: MoveOptions): Promise<ChainEnds> {
  const { dataDir, logger, say } = options;
  const isSameLog = target.installation.logId === source.installation.logId;
  if (isSameLog && (await target.awaitsHistory())) {
    const ends = await decideEverything(source, logger);
    await refuseOpenJobs(source);
    say(`Copying ${countRecords(ends)} event records to Kafka.`);
    await copyHistory(source, target);
    await writeDurably(join(dataDir, RETIREMENT_FILE), `${notice}\n`);
    await target.finishMove();
    return ends;
  }
  if (isSameLog && retirementOf(dataDir) === notice) {
    say('The history is in Kafka already.');
    return verifyChains(source);
  }
  const holding = isSameLog ? 'this installation, moved from another copy of the folder' : 'another installation';
  throw new OperatorError(`The topics already hold ${holding}. Choose another TOLLGATE_TOPIC_PREFIX`);
}

async function moveWith(source: Log, ledger: Ledger, kafka: KafkaOptions, options: MoveOptions): Promise<void> {
  const { logger, say } = options;
  const { partitions, epoch } = source.installation;
  if ((kafka.partitions ?? partitions) !== partitions) {
    throw new OperatorError(`This log has ${partitions} partitions, and keeps them. Unset TOLLGATE_KAFKA_PARTITIONS`);
  }
  // Fails for a database that is down, or belongs to another log.
  await ledger.sql.query('SELECT 1');
  const target = await openKafkaLog({ ...kafka, installation: { ...source.installation, epoch: epoch + 1 }, logger });
  try {
    const ends = await handOver(source, target, noticeFor(kafka), options);
    say('Filling the ledger.');
    await fillLedger(target, ledger, ends, logger);
    say(`Moved ${countRecords(ends)} event records. Start the gateways with the same variables.`);
  } finally {
    await target.close();
  }
}

/** Moves an embedded installation to Kafka and PostgreSQL. After a crash at any step, it can be run again. */
export async function move(options: MoveOptions): Promise<void> {
  const { dataDir, env, logger } = options;
  const kafka = kafkaOptionsFromEnv(env);
  const databaseUrl = env.TOLLGATE_DATABASE_URL;
  if (kafka === undefined || !databaseUrl) {
    throw new OperatorError('Set TOLLGATE_KAFKA_BROKERS and TOLLGATE_DATABASE_URL to where the history is to go');
  }
  requireLogFile(dataDir);
  const evenIfRetired = retirementOf(dataDir) === noticeFor(kafka);
  const source = await openEmbeddedLog({ dataDir, logger, evenIfRetired });
  try {
    const ledger = await openLedger({ databaseUrl, dataDir, logId: source.installation.logId, logger });
    await moveWith(source, ledger, kafka, options).finally(() => ledger.close());
  } catch (error) {
    const isOutage = error instanceof LogUnavailableError || error instanceof CallError;
    throw isOutage ? new OperatorError(`The move stopped, and can be run again. ${error.message}`) : error;
  } finally {
    await source.close();
  }
}
