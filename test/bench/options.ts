import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { CONTESTANTS, type ContestantKind } from './contestants.ts';
import type { Generator } from './load/job.ts';
import { WORKLOADS } from './workloads.ts';

export interface Options {
  workloads: string[];
  contestants: ContestantKind[];
  release?: boolean;
  rounds: number;
  seconds: number;
  warmUp: number;
  generator: Generator;
  json?: string;
  svg?: string;
  profile?: string;
}

function listOf(known: readonly string[]): (text: string) => string[] {
  return (text) => {
    const names = text === 'all' ? known : text.split(',');
    if (names.some((name) => !known.includes(name))) throw new InvalidArgumentError(`Choose from ${known.join(', ')}.`);
    return known.filter((name) => names.includes(name));
  };
}

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,2}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 999.');
  return Number(text);
}

export function readOptions(): Options {
  const workloads = [...new Set(WORKLOADS.map((workload) => workload.name))];
  const hasWrk = spawnSync('wrk', ['--version']).error === undefined;
  const generator = new Option('--generator <name>', 'the load generator').choices(['wrk', 'autocannon']);
  const options = new Command('npm run bench --')
    .option('--workloads <list>', `all, or some of ${workloads.join(', ')}`, listOf(workloads), ['small', 'single'])
    .option(
      '--contestants <list>',
      `all, or some of ${CONTESTANTS.join(', ')}`,
      listOf(CONTESTANTS),
      CONTESTANTS.slice(0, 3),
    )
    .option('--release', "run the latest release beside each of Tollgate's contestants")
    .option('--rounds <count>', 'rounds of each workload', wholeNumber, 3)
    .option('--seconds <count>', 'the length of one turn', wholeNumber, 4)
    .option('--warm-up <rounds>', 'unmeasured rounds for new processes', wholeNumber, 5)
    .addOption(generator.default(hasWrk ? 'wrk' : 'autocannon'))
    .option('--json <file>', 'write the summaries and every round')
    .option('--svg <file>', 'write a chart of the throughput')
    .option('--profile <folder>', "write CPU profiles of Tollgate's processes, which slows them", (path) =>
      resolve(path),
    )
    .parse()
    .opts<Options>();
  // Half load is half of what `small` reached.
  if (options.workloads.includes('half-load')) options.workloads.push('small');
  return options;
}
