import { resolve } from 'node:path';
import type { Command } from 'commander';
import { explainFailure } from '../../../packages/audit/backup/files.ts';
import { OperatorError } from '../../../packages/base/errors.ts';

interface Options {
  dataDir: string;
}

export function register(program: Command): void {
  program
    .command('backup')
    .description("copy an embedded installation's log and keys to a new folder; the gateway may be running")
    .argument('<folder>', 'the backup to make')
    .option('--data-dir <folder>', "the gateway's data folder", '.tollgate')
    .action(backup);
  program
    .command('restore')
    .description('make a data folder from a backup')
    .argument('<folder>', 'the backup')
    .option('--data-dir <folder>', 'the data folder to make', '.tollgate')
    .action(restore);
}

async function backup(folder: string, { dataDir }: Options): Promise<void> {
  if (process.env.TOLLGATE_KAFKA_BROKERS) {
    throw new OperatorError('TOLLGATE_KAFKA_BROKERS is set, and only an embedded log can be backed up. Unset it');
  }
  const [{ takeBackup }, { newLogger }] = await Promise.all([
    import('../../../packages/audit/backup/take.ts'),
    import('../serve/run.ts'),
  ]);
  const { records } = await takeBackup(resolve(dataDir), resolve(folder), newLogger()).catch(
    explainFailure('The backup'),
  );
  process.stdout.write(`Backed up ${records} event records to ${folder}, and verified their chain.\n`);
}

async function restore(folder: string, { dataDir }: Options): Promise<void> {
  const { restoreBackup } = await import('../../../packages/audit/backup/restore.ts');
  const { records, takenAt } = await restoreBackup(resolve(folder), resolve(dataDir)).catch(
    explainFailure('The restore'),
  );
  process.stdout.write(
    `Restored ${records} event records to ${dataDir}. The gateway rebuilds the ledger when it starts.\n` +
      `Spend after ${takenAt} is not counted, and keys revoked since then work again.\n`,
  );
}
