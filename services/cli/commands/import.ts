import { type Command, InvalidArgumentError } from 'commander';

interface Price {
  input: number;
  output: number;
}

function parsePrice(written: string): Price {
  const [, input, output] = /^(\d{1,6}(?:\.\d{1,9})?), ?(\d{1,6}(?:\.\d{1,9})?)$/.exec(written) ?? [];
  if (input === undefined)
    throw new InvalidArgumentError('Expected two rates in dollars per million tokens, such as 0.5,2.');
  return { input: Number(input), output: Number(output) };
}

async function importLitellm(path: string, { defaultPrice }: { defaultPrice?: Price }): Promise<void> {
  const { readTextFile } = await import('../../../packages/base/text-file.ts');
  const { convertLitellm } = await import('../litellm/convert.ts');
  const { text, variables, notes } = convertLitellm(readTextFile(path), path, defaultPrice);
  process.stdout.write(text);
  for (const note of notes) console.error(note);
  if (variables.length > 0) console.error(`Set ${variables.join(', ')}, then run \`tollgate check\`.`);
}

export function register(program: Command): void {
  program
    .command('import')
    .description("convert another gateway's configuration")
    .command('litellm')
    .description('print a Tollgate configuration made from a LiteLLM proxy configuration')
    .argument('<file>', "LiteLLM's config.yaml")
    .option(
      '--default-price <input,output>',
      'dollars per million tokens for models with no known price, which are otherwise left out',
      parsePrice,
    )
    .addHelpText(
      'after',
      `
Carries over models, fallbacks, prices, budgets and rate limits. Everything else is listed on
standard error and in a comment. Secrets in the file are replaced by variables.

Example:
  tollgate import litellm config.yaml > tollgate.yaml`,
    )
    .action(importLitellm);
}
