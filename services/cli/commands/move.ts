import { resolve } from 'node:path';
import type { Command } from 'commander';
import { explainFailure } from '../../../packages/audit/backup/files.ts';

export function register(program: Command): void {
  program
    .command('move')
    .description("move a stopped embedded installation's history to TOLLGATE_KAFKA_BROKERS and TOLLGATE_DATABASE_URL")
    .option('--data-dir <folder>', "the gateway's data folder", '.tollgate')
    .action(async ({ dataDir }: { dataDir: string }) => {
      const [{ move }, { newLogger }] = await Promise.all([import('../move/move.ts'), import('../serve/run.ts')]);
      const say = (line: string): void => void process.stdout.write(`${line}\n`);
      await move({ dataDir: resolve(dataDir), env: process.env, logger: newLogger(), say }).catch(
        explainFailure('The move'),
      );
    });
}
