import { setTimeout as sleep } from 'node:timers/promises';
import type { Gateway } from '../support/gateway.ts';
import { residentBytes } from '../support/processes.ts';
import { until } from '../support/waiting.ts';
import { type Contestant, tenantKey } from './contestants.ts';
import { cpuMicroseconds } from './cpu.ts';
import { type Generator, type Job, type Load, loadOf, startJob } from './load/job.ts';
import { printed } from './servers.ts';
import { CALL_MICROS, requestBody, type Workload } from './workloads.ts';

const USERS = 64;
const CATCH_UP_LIMIT_MS = 60_000;
/** The projector's batches trail by a quarter of a second. Much more means that it is not keeping up. */
const MAX_LAG_SECONDS = 1;
const OPENING_LIMIT_MS = 180_000;
const SETTLING_MS = 2_000;
/** Lets calls that the generator abandoned at its end reach their own, outside any measurement. */
const REST_MS = 300;

export interface Trial {
  contestant: Contestant;
  workload: Workload;
  generator: Generator;
  seconds: number;
  callsPerSecond?: number;
}

/** Figures by name, such as `callsPerSecond` or `cpuMicroseconds.decider`. */
export type Figures = Record<string, number>;

function jobOf({ contestant, workload, seconds, callsPerSecond }: Trial): Job {
  const { url, headers } = contestant.target(workload.route);
  const headerSets = Array.from({ length: Math.max(USERS, workload.tenants) }, (_, index) => ({
    'content-type': 'application/json',
    authorization: `Bearer ${tenantKey(index % workload.tenants)}`,
    'x-tollgate-user': `user-${index % USERS}`,
    ...headers,
  }));
  const kind = workload.route === 'held' ? 'held' : callsPerSecond === undefined ? 'closed' : 'paced';
  return { kind, url, body: requestBody(workload), headerSets, callers: workload.callers, seconds, callsPerSecond };
}

async function askMock({ mockUrl }: Contestant, what: 'seen' | 'release'): Promise<number> {
  return Number(await (await fetch(`${mockUrl}/${what}`)).text());
}

function byRole({ pids }: Contestant, measure: (pid: number) => number): Figures {
  return Object.fromEntries(Object.entries(pids).map(([role, pid]) => [role, measure(pid)]));
}

function sum(figures: Figures): number {
  return Object.values(figures).reduce((total, value) => total + value, 0);
}

/** A total under `name`, and each process's part under `name.ROLE`. */
function withParts(name: string, parts: Figures, scale: (value: number, role: string) => number): Figures {
  const scaled = Object.fromEntries(
    Object.entries(parts).map(([role, value]) => [`${name}.${role}`, scale(value, role)]),
  );
  return { [name]: sum(scaled), ...scaled };
}

/** Waits until the ledger holds every call that the mock has seen, and checks that each answer is at its exact cost. */
async function checkBooks(contestant: Contestant, books: Gateway): Promise<void> {
  let seen = 0;
  let report = { calls: 0, costMicros: 0, estimatedMicros: 0 };
  const complete = async (): Promise<boolean> => {
    report = (await books.spend().catch(() => []))[0] ?? report;
    seen = await askMock(contestant, 'seen');
    return report.calls >= seen;
  };
  await until('the ledger', complete, CATCH_UP_LIMIT_MS).catch(() => {
    throw new Error(`the ledger holds ${report.calls} of the ${seen} calls that the mock saw`);
  });
  const exactCalls = (report.costMicros - report.estimatedMicros) / CALL_MICROS;
  if (!Number.isInteger(exactCalls) || exactCalls < contestant.answered || exactCalls > seen) {
    throw new Error(`the ledger has ${exactCalls} exact calls for ${contestant.answered} answers`);
  }
}

async function secondsOf(task: () => unknown): Promise<number> {
  const began = performance.now();
  await task();
  return (performance.now() - began) / 1_000;
}

/** Opens every stream, and gives each process's memory while they are all open. */
async function holdStreams(trial: Trial): Promise<{ load: Load; resident: Figures }> {
  const running = startJob(jobOf(trial), trial.generator);
  try {
    await printed(running, /all open/, OPENING_LIMIT_MS);
    await sleep(SETTLING_MS);
    const resident = byRole(trial.contestant, residentBytes);
    await askMock(trial.contestant, 'release');
    return { resident, load: await loadOf(running) };
  } finally {
    running.child.kill();
  }
}

/** One contestant's turn at one workload. Throws, with the reason, if the round is void. */
export async function runTrial(trial: Trial): Promise<Figures> {
  const { contestant, workload } = trial;
  await sleep(REST_MS);
  const residentBefore = byRole(contestant, residentBytes);
  const cpuBefore = byRole(contestant, cpuMicroseconds);

  const held = workload.route === 'held' ? await holdStreams(trial) : undefined;
  const { answers, errors, seconds, medianMs, p99Ms } =
    held?.load ?? (await loadOf(startJob(jobOf(trial), trial.generator)));
  contestant.answered += answers;
  if (errors > 0 || answers === 0) throw new Error(`${errors} errors beside ${answers} answers`);
  const { books } = contestant;
  const checkSeconds = books ? await secondsOf(() => checkBooks(contestant, books)) : 0;
  const cpu = byRole(contestant, cpuMicroseconds);
  if ((await askMock(contestant, 'seen')) < contestant.answered)
    throw new Error('the mock saw fewer calls than were answered');
  if (held)
    return withParts(
      'kilobytesPerStream',
      held.resident,
      (bytes, role) => (bytes - residentBefore[role]) / answers / 1e3,
    );

  // The check's own report is not part of catching up, so the time of a second one is taken off.
  const catchUpSeconds = books ? Math.max(0, checkSeconds - (await secondsOf(() => books.spend()))) : 0;
  if (catchUpSeconds > MAX_LAG_SECONDS) throw new Error(`the ledger was ${catchUpSeconds.toFixed(1)} s behind`);
  return {
    callsPerSecond: answers / seconds,
    medianMs,
    p99Ms,
    ...(books && { catchUpMs: catchUpSeconds * 1_000 }),
    ...withParts('cpuMicroseconds', cpu, (used, role) => (used - cpuBefore[role]) / answers),
    ...withParts('megabytes', byRole(contestant, residentBytes), (bytes) => bytes / 1e6),
  };
}
