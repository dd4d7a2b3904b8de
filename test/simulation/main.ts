// Runs a range of seeds: npx tsx test/simulation/main.ts 1 200. One seed alone prints its course.
import { parseArgs } from 'node:util';
import { loadPatchedBuild, loadSource } from './builds.ts';
import { PLANTED_BUGS, UPGRADE_BUGS } from './planted-bugs.ts';
import { loadReleasedBuild, releaseTraitsOf } from './released-build.ts';
import { hasJobs, type Scenario, simulate } from './simulate.ts';
import { TRIALS, trialTraitsOf } from './trial.ts';

const PROGRESS_EVERY_SEEDS = 500;

const BUGS = { ...PLANTED_BUGS, ...UPGRADE_BUGS };
const UPGRADES = ['release', ...Object.keys(TRIALS)];
const USAGE = `Usage: tsx test/simulation/main.ts FIRST_SEED [LAST_SEED] [--bail] [--jobs] [--bug NAME] [--upgrade NAME [--early]]
  --bail          stop at the first seed that fails
  --jobs          run only the seeds that have jobs
  --bug NAME      plant a bug: ${Object.keys(BUGS).join(', ')}
  --upgrade NAME  mix two builds, and replace the old one by the new: ${UPGRADES.join(', ')}
  --early         switch the rules while gateways of the old build still run`;

function exitWithUsage(): never {
  console.error(USAGE);
  process.exit(2);
}

async function loadScenario({
  bug,
  upgrade,
  early,
}: {
  bug?: string;
  upgrade?: string;
  early?: boolean;
}): Promise<Scenario> {
  if (bug !== undefined && !Object.hasOwn(BUGS, bug)) exitWithUsage();
  if (upgrade === undefined ? early : !UPGRADES.includes(upgrade)) exitWithUsage();
  const patch = [...(TRIALS[upgrade] ?? []), ...(BUGS[bug]?.patch ?? [])];
  const build = patch.length === 0 ? await loadSource() : await loadPatchedBuild(patch);
  if (upgrade === undefined) return { build };
  if (upgrade !== 'release')
    return { from: await loadSource(), to: build, traitsOf: trialTraitsOf, switchesEarly: early };
  return { from: await loadReleasedBuild(), to: build, traitsOf: releaseTraitsOf, switchesEarly: early };
}

function addCounts(sums: Record<string, number>, counts: Record<string, number>): void {
  for (const [name, count] of Object.entries(counts)) sums[name] = (sums[name] ?? 0) + count;
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    jobs: { type: 'boolean' },
    bail: { type: 'boolean' },
    bug: { type: 'string' },
    upgrade: { type: 'string' },
    early: { type: 'boolean' },
  },
});
const [first, last = first] = positionals.map(Number);
if (!Number.isSafeInteger(first) || !Number.isSafeInteger(last) || last < first || positionals.length > 2)
  exitWithUsage();

const scenario = await loadScenario(values);
const totals = { passed: 0, failed: 0, commands: 0, fewestCommands: Infinity, fewestFaults: Infinity };
const faults: Record<string, number> = {};
const streams: Record<string, number> = {};
const jobs: Record<string, number> = {};
const setBacks: Record<string, number> = {};
const upgrade: Record<string, number> = {};

function summary(): string {
  const { user, system } = process.cpuUsage();
  const cpuMsPerSeed = Math.round((user + system) / 1_000 / (totals.passed + totals.failed));
  return JSON.stringify({ ...totals, cpuMsPerSeed, faults, streams, jobs, setBacks, upgrade });
}

for (let seed = first; seed <= last && !(values.bail && totals.failed > 0); seed++) {
  if (values.jobs && !hasJobs(seed)) continue;
  const course: string[] = [];
  try {
    const outcome = await simulate(seed, scenario, first === last ? (line) => course.push(line) : undefined);
    addCounts(faults, outcome.faults);
    addCounts(streams, outcome.streams);
    addCounts(jobs, outcome.jobs);
    addCounts(setBacks, outcome.setBacks);
    addCounts(upgrade, outcome.upgrade);
    totals.passed += 1;
    totals.commands += outcome.commands;
    totals.fewestCommands = Math.min(totals.fewestCommands, outcome.commands);
    totals.fewestFaults = Math.min(
      totals.fewestFaults,
      Object.values(outcome.faults).reduce((sum, count) => sum + count, 0),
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
