import type { Command } from 'commander';
import type { DoctorOptions } from '../doctor/run.ts';

export function register(program: Command): void {
  program
    .command('doctor')
    .description('check the configuration, the data folder, Kafka, PostgreSQL and each provider')
    .option('-c, --config <file>', 'the configuration (default: tollgate.yaml, or a first run if there is none)')
    .option('--data-dir <folder>', "the gateway's data folder", '.tollgate')
    .option('--host <host>', 'the address that "tollgate serve" listens on, to judge whether /metrics needs a key')
    .option('--live [alias...]', 'also send a few tiny, billed calls to each target of these aliases (default: all)')
    .addHelpText(
      'after',
      `
Run it with the environment that "tollgate serve" gets. It creates nothing. Without --live,
it sends providers only requests that are free. Exits 1 if a check fails; a warning
does not change the exit code.`,
    )
    .action(async (options: DoctorOptions) => {
      const { doctor } = await import('../doctor/run.ts');
      const isHealthy = await doctor(options, process.env, (text) => process.stdout.write(text));
      // A check that ran out of time may still hold a connection.
      process.stdout.write('', () => process.exit(isHealthy ? 0 : 1));
    });
}
