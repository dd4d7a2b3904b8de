import type { Command } from 'commander';
import { AdminClient, type AdminOptions, withAdminOptions } from '../admin-client.ts';
import type { ReplayOptions } from '../audit/replay.ts';
import { withSpendOptions } from '../spend-options.ts';

const EXPORT_FILE = 'what "tollgate audit export" wrote';

export function register(program: Command): void {
  const audit = program.command('audit').description('export, verify and replay the event log');

  withAdminOptions(audit.command('export'))
    .description('write the event log to standard output, one JSON record a line')
    .action(async (options: AdminOptions) => {
      const { downloadExport } = await import('../audit/export.ts');
      await downloadExport(await AdminClient.connect(options));
    });

  withAdminOptions(audit.command('checkpoint'))
    .description("print every partition's head, to keep where the gateway's operators cannot change it")
    .action(async (options: AdminOptions) => {
      const client = await AdminClient.connect(options);
      process.stdout.write(`${JSON.stringify(await client.json('/admin/audit/checkpoint'))}\n`);
    });

  audit
    .command('verify')
    .description('check the chain offline and decide every command again; exit 1 names the first bad record')
    .argument('<file>', EXPORT_FILE)
    .option('--checkpoint <file>', 'an earlier checkpoint, whose records the export must all hold')
    .action(async (file: string, options: { checkpoint?: string }) => {
      const { verify } = await import('../audit/verify.ts');
      process.stdout.write(await verify(file, options.checkpoint));
    });

  withSpendOptions(audit.command('replay'))
    .description('recompute the spend report offline, from events alone')
    .argument('<file>', EXPORT_FILE)
    .option('--what-if <config>', "show what this configuration's limits and prices would have refused and cost")
    .action(async (file: string, options: ReplayOptions) => {
      const { replay } = await import('../audit/replay.ts');
      process.stdout.write(await replay(file, options));
    });
}
