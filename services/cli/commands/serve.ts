import { type Command, InvalidArgumentError } from 'commander';
import { ROLES } from '../../gateway/roles.ts';
import type { ServeOptions } from '../serve/run.ts';

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('A port is a number from 0 to 65535.');
  return Number(text);
}

export function register(program: Command): void {
  program
    .command('serve')
    .description('run the gateway; SIGHUP reloads the configuration, and SIGTERM drains')
    .option('--config <file>', 'the configuration (default: tollgate.yaml, or a first run if there is none)')
    .option('--host <host>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', 'the port; 0 picks a free one', parsePort, 4000)
    .option(
      '--data-dir <folder>',
      'where the embedded log, the embedded ledger and generated keys are kept',
      '.tollgate',
    )
    .option('--roles <list>', 'what this process does', ROLES.join(','))
    .action(async (options: ServeOptions) => {
      const { serve } = await import('../serve/run.ts');
      await serve(options);
      // A call that was cut off may have left a retry timer behind.
      process.exit();
    });
}
