import { type Command, Option } from 'commander';
import type { UpgradeReport } from '../../admin/routes/upgrade.ts';
import { AdminClient, type AdminOptions, withAdminOptions } from '../admin-client.ts';

interface UpgradeOptions extends AdminOptions {
  format: 'text' | 'json';
}

const NO_ROUTE =
  'Nothing was switched: the gateway has no /admin/upgrade, so it runs an older Tollgate or lacks the ingress role. ' +
  'Upgrade every process first, and name one with that role in TOLLGATE_URL.';

export function register(program: Command): void {
  const command = program
    .command('upgrade')
    .description('switch a cluster to the newest rules, once every process is new')
    .addOption(new Option('--format <format>', 'how to print').choices(['text', 'json']).default('text'))
    .addHelpText(
      'after',
      `
The switch cannot be undone: an older build can no longer decide this log. Running it again is safe.
Embedded and new installations switch by themselves.`,
    );
  withAdminOptions(command).action(upgrade);
}

/** Partitions with the same outcome share a line. */
function describe({ partitions }: UpgradeReport): string {
  const groups = new Map<string, number[]>();
  for (const { partition, previousRules, rules } of partitions) {
    const outcome =
      previousRules === rules ? `Already on rules ${rules}` : `Switched from rules ${previousRules} to rules ${rules}`;
    groups.set(outcome, [...(groups.get(outcome) ?? []), partition]);
  }
  const lines = [...groups].map(
    ([outcome, numbers]) => `${outcome}: partition${numbers.length === 1 ? '' : 's'} ${numbers.join(', ')}.`,
  );
  return lines.join('\n');
}

async function upgrade(options: UpgradeOptions): Promise<void> {
  const client = await AdminClient.connect(options);
  const report = await client.json<UpgradeReport>('/admin/upgrade', { method: 'POST', notFoundMessage: NO_ROUTE });
  process.stdout.write(`${options.format === 'json' ? JSON.stringify(report) : describe(report)}\n`);
}
