import { type Command, Option } from 'commander';
import { type AdminOptions, withAdminOptions } from '../admin-client.ts';
import type { KeyCommand } from '../keys/run.ts';
import { collect } from '../spend-options.ts';

function withSettings(command: Command): Command {
  return command
    .option('--user <id>', 'the person behind every call of the key, whomever a request names')
    .option('--priority <level>', 'high, normal or low: the place of its calls among those that wait')
    .option('--max-wait <duration>', "how long its calls may wait for room in a limit (a new key: the tenant's)")
    .option('--models <aliases>', 'the aliases that it may use, comma-separated (a new key: all)', collect)
    .option('--tools <names>', 'the gateway tools that it may use, comma-separated (a new key: none)', collect)
    .option('--regions <labels>', 'the regions that may serve it, comma-separated (a new key: any)', collect)
    .option('--max-output-tokens <count>', 'clamp every output limit to this')
    .option('--expires-at <time>', 'a date, an RFC 3339 time, or a duration from now such as 90d')
    .option('--tag <name=value>', 'repeatable', collect)
    .option('--limit <limit>', 'as in the file, such as "window: day, usd: 20"; repeatable', collect);
}

function withSecret(command: Command): Command {
  return command.option('--secret-stdin', 'read the secret from standard input instead of generating one');
}

function subcommand(keys: Command, name: KeyCommand, description: string): Command {
  const command = keys.command(name).description(description).argument('[tenant]', 'or --tenant');
  command.option('--tenant <tenant>', "the tenant's name");
  if (name !== 'list') command.argument('[name]', 'or --name').option('--name <name>', "the key's name");
  return withAdminOptions(command)
    .addOption(new Option('--format <format>', 'how to print').choices(['table', 'json']).default('table'))
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .action(async () => {
      const { runKeyCommand } = await import('../keys/run.ts');
      await runKeyCommand(name, command.args, command.opts<AdminOptions>());
    });
}

export function register(program: Command): void {
  const keys = program.command('keys').description('manage virtual keys');
  withSecret(withSettings(subcommand(keys, 'create', 'create a key, and show its secret once')));
  subcommand(keys, 'list', "list a tenant's keys, or those of every tenant");
  withSettings(subcommand(keys, 'change', "change a key's settings; a list replaces the old one")).option(
    '--unset <fields>',
    'put fields back to their defaults, comma-separated, such as models,expiresAt',
    collect,
  );
  withSecret(subcommand(keys, 'rotate', 'give a key a new secret, and show it once')).option(
    '--grace <duration>',
    'how long the old secret still works, such as 24h',
    '0s',
  );
  subcommand(keys, 'expire', 'end a key, now or later').option(
    '--at <time>',
    'a date, an RFC 3339 time, or a duration from now such as 7d',
  );
  subcommand(keys, 'revoke', "end a key on every replica at once, even one of the file's");
}
