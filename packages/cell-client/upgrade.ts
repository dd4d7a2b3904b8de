/** Switches a running installation to the newest rules. */
import { gatewayError } from '../base/errors.ts';
import type { PartitionHead } from '../contracts/replies.ts';
import { FIRST_RULES, RULES_VERSION } from '../contracts/rules.ts';
import type { Cells } from './cells.ts';

export interface PartitionRules {
  partition: number;
  /** The rules in force. */
  rules: number;
  /** The newest rules that the partition's present decider knows. */
  knownRules: number;
}

function rulesAtHead(head: PartitionHead, partition: number): PartitionRules {
  return { partition, rules: head.rules ?? FIRST_RULES.version, knownRules: head.knownRules ?? FIRST_RULES.version };
}

/** Asks every partition's decider, which may be of any build. */
export async function readRules({ client }: Pick<Cells, 'client'>): Promise<PartitionRules[]> {
  return (await client.heads()).map(rulesAtHead);
}

/**
 * Switches every partition that is behind, and reports each one's rules before and after. It is idempotent, so after
 * a `LogUnavailableError` it can be run again. A decider that would halt at the switch makes it refuse; an old process
 * that decides no partition at the moment cannot be seen.
 */
export async function upgradeRules(
  cells: Pick<Cells, 'client' | 'directory'>,
): Promise<(PartitionRules & { previousRules: number })[]> {
  const before = await readRules(cells);
  const outdated = before.filter(({ knownRules }) => knownRules < RULES_VERSION).map(({ partition }) => partition);
  if (outdated.length > 0) {
    throw gatewayError(
      'conflict',
      `Nothing was switched: an older build, which does not know rules ${RULES_VERSION}, decides these partitions: ${outdated.join(', ')}. Upgrade every process first.`,
    );
  }
  const switches = before.map(async (current) => {
    const previousRules = current.rules;
    if (previousRules >= RULES_VERSION) return { ...current, previousRules };
    const { entries } = await cells.client.switchRules(current.partition, RULES_VERSION);
    cells.directory.merge(entries);
    return { ...current, rules: RULES_VERSION, previousRules };
  });
  return Promise.all(switches);
}
