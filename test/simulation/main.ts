// Runs a range of seeds: npx tsx test/simulation/main.ts 1 200. One seed alone prints its course.
import { parseArgs } from 'node:util';
import { loadPatchedBuild } from './builds.ts';
import { PLANTED_BUGS } from './planted-bugs.ts';
import * as source from './product.ts';
import { simulate } from './simulate.ts';

const PROGRESS_EVERY_SEEDS = 500;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { bail: { type: 'boolean' }, bug: { type: 'string' } },
});
const [first, last = first] = positionals.map(Number);
const isRange = Number.isSafeInteger(first) && Number.isSafeInteger(last) && first <= last && positionals.length <= 2;
if (!isRange || (values.bug !== undefined && !Object.hasOwn(PLANTED_BUGS, values.bug))) {
  console.error('Usage: tsx test/simulation/main.ts FIRST_SEED [LAST_SEED] [--bail] [--bug NAME]');
  console.error(`Bugs: ${Object.keys(PLANTED_BUGS).join(', ')}`);
  process.exit(2);
}

const build = values.bug === undefined ? source : await loadPatchedBuild(PLANTED_BUGS[values.bug].patch);
const totals = { passed: 0, failed: 0, commands: 0, fewestCommands: Infinity, fewestFaults: Infinity };
const faults: Record<string, number> = {};

function summary(): string {
  const { user, system } = process.cpuUsage();
  const cpuMsPerSeed = Math.round((user + system) / 1_000 / (totals.passed + totals.failed));
  return JSON.stringify({ ...totals, cpuMsPerSeed, faults });
}

for (let seed = first; seed <= last && !(values.bail && totals.failed > 0); seed++) {
  const course: string[] = [];
  try {
    const outcome = await simulate(seed, build, first === last ? (line) => course.push(line) : undefined);
    const struck = Object.entries(outcome.faults);
    for (const [kind, count] of struck) faults[kind] = (faults[kind] ?? 0) + count;
    totals.passed += 1;
    totals.commands += outcome.commands;
    totals.fewestCommands = Math.min(totals.fewestCommands, outcome.commands);
    totals.fewestFaults = Math.min(
      totals.fewestFaults,
      struck.reduce((sum, [, count]) => sum + count, 0),
    );
    if (first === last || seed === last) course.push(`seed ${seed} ends at ${outcome.fingerprint}`);
  } catch (error) {
    totals.failed += 1;
    course.push(`seed ${seed} failed: ${error.message}`);
  }
  if (course.length > 0) console.log(course.join('\n'));
  if (seed % PROGRESS_EVERY_SEEDS === 0 && seed < last) console.log(`after seed ${seed}: ${summary()}`);
}
console.log(summary());
process.exitCode = totals.failed > 0 ? 1 : 0;
