import { RULES_VERSION } from '../../../packages/contracts/rules.ts';
import { kafkaOptionsFromEnv } from '../../../packages/log/kafka/index.ts';
import { type Finding, fail, ok, warn } from './findings.ts';

export function checkRules(partitionRules: number[]): Finding[] {
  const newest = Math.max(...partitionRules);
  if (newest > RULES_VERSION)
    return [
      fail(`The log uses rules ${newest}, and this build knows ${RULES_VERSION}. Run a later version of Tollgate`),
    ];
  const behind = partitionRules.filter((rules) => rules < RULES_VERSION).length;
  if (behind === 0) return [];
  return [
    warn(
      `An upgrade is waiting: ${behind} of ${partitionRules.length} partitions are not on rules ${RULES_VERSION} yet. Once every process is new, run "tollgate upgrade"`,
    ),
  ];
}

/** `logId` is that of the installation, if there is one. */
export async function checkKafka(env: NodeJS.ProcessEnv): Promise<{ findings: Finding[]; logId?: string }> {
  const options = kafkaOptionsFromEnv(env);
  if (options === undefined) return { findings: [ok('Not used: without TOLLGATE_KAFKA_BROKERS, the log is embedded')] };
  const warnings: Finding[] = [];
  const ignore = (): void => {};
  const note = (_fields: object, message: string): void => void warnings.push(warn(message));
  const { inspectKafka } = await import('../../../packages/log/kafka/start-up.ts');
  const { brokers, installed } = await inspectKafka(options, { debug: ignore, info: ignore, warn: note, error: note });
  const reached = `Reached ${brokers} broker${brokers === 1 ? '' : 's'}`;
  const topics = `the topics ${options.prefix}.*`;
  if (installed === undefined) {
    const wanted = options.replicationFactor ?? 1;
    const finding =
      wanted > brokers
        ? fail(`${reached}, too few for ${wanted} replicas. Add brokers, or lower TOLLGATE_KAFKA_REPLICATION_FACTOR`)
        : ok(`${reached}; the first start will make ${topics}`);
    return { findings: [finding, ...warnings] };
  }
  if (installed.replicas === 1)
    warnings.push(warn('The events have one replica, so history would be lost with one disk. Use three in production'));
  const found = ok(`${reached}; ${topics} have ${installed.partitions} partitions and the right settings`);
  return { findings: [found, ...warnings, ...checkRules(installed.partitionRules)], logId: installed.logId };
}
