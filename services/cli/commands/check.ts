import type { Command } from 'commander';

function counted(entries: object, noun: string): string {
  const count = Object.keys(entries).length;
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

async function check({ config: path }: { config: string }): Promise<void> {
  const { loadConfig } = await import('../../gateway/load-config.ts');
  const { config, warnings } = await loadConfig(path, process.env);
  for (const warning of warnings) console.error(`warning: ${warning}`);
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
    .addHelpText(
      'after',
      `
Reads the variables and files that the configuration refers to, and contacts nothing.
Prints each problem as FILE:LINE: PATH: CAUSE and exits 1. A warning, such as a model id
without a pinned version, does not change the exit code.`,
    )
    .action(check);
}
