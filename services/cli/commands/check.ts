import type { Command } from 'commander';
import { DEFAULT_DATA_DIR } from '../admin-client.ts';

function counted(entries: object, noun: string): string {
  const count = Object.keys(entries).length;
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

async function check({ config: path, dataDir }: { config: string; dataDir: string }): Promise<void> {
  const { loadConfig } = await import('../../gateway/load-config.ts');
  const { catalogueInUse } = await import('../prices/in-use.ts');
  const { config, warnings, notices } = await loadConfig(path, process.env, await catalogueInUse(dataDir));
  for (const warning of [...warnings, ...notices]) console.error(`warning: ${warning}`);
  const { providers, models, tenants } = config;
  console.log(
    `${path} is valid: ${counted(providers, 'provider')}, ${counted(models, 'model')}, ${counted(tenants, 'tenant')}`,
  );
}

export function register(program: Command): void {
  program
    .command('check')
    .description('validate a configuration file')
    .option('-c, --config <file>', 'the YAML or JSON file', 'tollgate.yaml')
    .option(
      '--data-dir <folder>',
      "the gateway's data folder, for the price tables that it has loaded",
      DEFAULT_DATA_DIR,
    )
    .addHelpText(
      'after',
      `
Reads the variables and files that the configuration refers to. It contacts nothing, unless
TOLLGATE_URL names a gateway to ask for the price tables that it has loaded.
Prints each problem as FILE:LINE: PATH: CAUSE and exits 1. A warning, such as a retired model
or an old price table, does not change the exit code.`,
    )
    .action(check);
}
