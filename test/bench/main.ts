import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { messageOf } from '../../packages/base/errors.ts';
import { chartOf } from './chart.ts';
import { type Contestant, type ContestantName, startContestant, withRelease } from './contestants.ts';
import { readOptions } from './options.ts';
import { type Outcome, summarise, tableOf } from './report.ts';
import { type Figures, runTrial } from './round.ts';
import { benchFile, startServer } from './servers.ts';
import { Services } from './services.ts';
import { percentile } from './statistics.ts';
import { WORKLOADS, type Workload } from './workloads.ts';

const [SMALL] = WORKLOADS;
const options = readOptions();
const workloads = WORKLOADS.filter(({ name, halfLoadOf }) => {
  return options.workloads.includes(name) && (halfLoadOf === undefined || options.contestants.includes(halfLoadOf));
});
const mock = await startServer(['--import', 'tsx', benchFile('mock.ts')]);
const services = new Services();
const running = new Map<string, Contestant>();
const outcomes: Outcome[] = [];

function contestantsOf({ only }: Workload): ContestantName[] {
  const kinds = options.contestants.filter((kind) => only?.includes(kind) !== false);
  return options.release ? kinds.flatMap(withRelease) : kinds;
}

function mainFigureOf({ route, halfLoadOf }: Workload): string {
  return route === 'held' ? 'kilobytesPerStream' : halfLoadOf ? 'p99Ms' : 'callsPerSecond';
}

function halfLoad({ halfLoadOf }: Workload): number | undefined {
  if (halfLoadOf === undefined) return undefined;
  const full = outcomes.flatMap(({ workload, contestant, figures }) =>
    workload === SMALL.title && contestant === halfLoadOf && figures ? figures.callsPerSecond : [],
  );
  if (full.length === 0) throw new Error('every round at full load was void');
  return percentile(full, 0.5) / 2;
}

function start(name: ContestantName, tenants: number): Promise<Contestant> {
  const nodeArgs = options.profile ? ['--cpu-prof', `--cpu-prof-dir=${options.profile}`] : [];
  return startContestant(name, {
    mockUrl: `${mock.url}/${crypto.randomUUID()}`,
    tenants,
    services: services.freshCluster,
    nodeArgs,
  });
}

async function measure(name: ContestantName, workload: Workload): Promise<Figures> {
  // Memory that a process has once taken is reused, so open streams get new processes each time.
  const isFresh = workload.route === 'held';
  const contestant = running.get(name) ?? (await start(name, workload.tenants));
  if (!isFresh) running.set(name, contestant);
  try {
    const { generator, seconds } = options;
    const trial = { contestant, workload, generator, seconds, callsPerSecond: halfLoad(workload) };
    if (isFresh) await runTrial({ ...trial, workload: { ...SMALL, route: 'stream' } }).catch(() => {});
    return await runTrial(trial);
  } finally {
    if (isFresh) await contestant.stop();
  }
}

/** Every second round runs in reverse, so that no contestant always follows the same one. Those below 1 only warm up. */
async function runRound(workload: Workload, round: number): Promise<void> {
  const names = contestantsOf(workload);
  for (const contestant of round % 2 === 0 ? names.toReversed() : names) {
    const result: Partial<Outcome> = await measure(contestant, workload).then(
      (figures) => ({ figures }),
      (error) => ({ voidBecause: messageOf(error) }),
    );
    // A lasting fault voids the measured rounds too, as their check of the ledger covers every call so far.
    if (round > 0) outcomes.push({ workload: workload.title, contestant, round, ...result });
    const figure = mainFigureOf(workload);
    const shown = result.figures ? `${figure} ${result.figures[figure].toFixed(1)}` : `void: ${result.voidBecause}`;
    console.error(`${round > 0 ? `Round ${round}` : 'Warm-up'}, ${workload.title}, ${contestant}: ${shown}`);
  }
}

async function stopContestants(): Promise<void> {
  await Promise.allSettled([...running.values()].map((contestant) => contestant.stop()));
  running.clear();
}

/** A new process needs some 30,000 calls to be compiled, and one that has served another workload far fewer. */
async function runWorkload(workload: Workload, previous: Workload | undefined): Promise<void> {
  if (workload.tenants !== previous?.tenants || workload.route === 'held') await stopContestants();
  const warmUpRounds = workload.route === 'held' ? 0 : running.size === 0 ? options.warmUp : 1;
  for (let round = 1 - warmUpRounds; round <= options.rounds; round++) await runRound(workload, round);
}

function report(): void {
  const results = workloads.map((workload) => ({
    title: workload.title,
    mainFigure: mainFigureOf(workload),
    summaries: contestantsOf(workload).map((name) => summarise(outcomes, workload.title, name, mainFigureOf(workload))),
  }));
  const { rounds, seconds, generator } = options;
  const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
  console.log(`\nMedians of ${rounds} rounds of ${seconds} s with ${generator}, on ${machine}`);
  for (const { title, mainFigure, summaries } of results)
    console.log(tableOf(`${title} (ratios of ${mainFigure})`, summaries));
  if (options.json)
    writeFileSync(
      options.json,
      `${JSON.stringify({ machine, rounds, seconds, generator, results, outcomes }, null, 2)}\n`,
    );
  if (options.svg)
    writeFileSync(options.svg, chartOf(results.filter(({ mainFigure }) => mainFigure === 'callsPerSecond')));
}

try {
  for (const [index, workload] of workloads.entries()) await runWorkload(workload, workloads[index - 1]);
  report();
} finally {
  await Promise.all([mock.stop(), stopContestants()]);
  await services.close();
}
// A peer's failure is a finding; one of ours is a fault.
if (outcomes.some(({ contestant, voidBecause }) => voidBecause && contestant !== 'portkey')) process.exitCode = 1;
