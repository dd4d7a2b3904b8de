// The vendor's own record of each job is the judge of its rows.
import type { EventRecord } from '../../packages/contracts/events.ts';
import { type Entry, entriesOf } from '../../packages/ledger/projection/entries.ts';
import { advance } from '../../packages/ledger/projection/positions.ts';
import { Violation } from './history.ts';
import type { WitnessedJob } from './jobs.ts';

const ONCE = 'each line is charged once';
const ENDS = 'every job ends';

interface Trail {
  rows: Entry[];
  /** What the organisation's cell charged for its lines. */
  pooledMicros: number;
  /** Where in `commands` it moved to `submitting`. */
  submittingAt: number;
}

function trailsOf(records: EventRecord[], jobs: WitnessedJob[]): Map<string, Trail> {
  const trails = new Map(jobs.map(({ id }) => [id, { rows: [], pooledMicros: 0, submittingAt: Infinity }]));
  for (const record of records) {
    const { cell, command, events, offset } = record;
    for (const entry of entriesOf(record)) trails.get(entry.labels.requestId)?.rows.push(entry);
    if (command.action?.state === 'submitting') trails.get(command.job).submittingAt = offset;
    if (cell !== 'organisation' || command.type !== 'SettleLines') continue;
    for (const { call } of events)
      if (call?.charge) trails.get(call.labels.requestId).pooledMicros += call.charge.costMicros;
  }
  return trails;
}

export function billOf({ lines }: WitnessedJob): number {
  return lines.reduce((sum, { result }) => sum + (result?.costMicros ?? 0), 0);
}

function mistakeInLines(job: WitnessedJob, rows: Entry[]): string | undefined {
  for (const { line, hold, result } of job.lines) {
    const own = rows.filter(({ id }) => id === `${job.id}.${hold}.${line}`);
    if (own.length !== (result ? 1 : 0)) return `has ${own.length} rows for line ${line}`;
    if (result && (own[0].costMicros !== (result.costMicros ?? 0) || own[0].overrun))
      return `charged line ${line} wrongly`;
  }
  return undefined;
}

function mistakeIn(job: WitnessedJob, { rows, pooledMicros, submittingAt }: Trail): string | undefined {
  const charged = rows.reduce((sum, { costMicros }) => sum + costMicros, 0);
  const [submittedAt] = job.submittedAt;
  if (job.submittedAt.length > 1 || new Set(job.started).size < job.started.length) return 'ran twice';
  if (submittedAt !== undefined && submittingAt >= submittedAt) return 'was sent before that was durable';
  if (job.isLost && rows.some(({ ending }) => ending.status === 'unconfirmed')) {
    return charged < billOf(job) ? 'was charged less than it cost' : undefined;
  }
  // A call whose gateway died before its job had adopted it expires, as any other does.
  if (job.kind === 'background' && submittedAt === undefined) return undefined;
  const mistake = job.kind === 'vendor' ? mistakeInLines(job, rows) : undefined;
  if (mistake !== undefined) return mistake;
  if (charged !== billOf(job)) return 'was not charged what it cost';
  return job.isPooled && pooledMicros !== charged ? `cost the organisation ${pooledMicros}` : undefined;
}

/** No lease ends a job's hold, and in the end neither a cell nor the ledger has anything open. */
function checkEndings(records: EventRecord[]): void {
  const open = new Set<string>();
  const kept = new Set<string>();
  const positions = new Map();
  for (const record of records) {
    const { cell, command, partition } = record;
    if (!positions.has(partition)) positions.set(partition, { openCalls: {} });
    advance(positions.get(partition), record);
    for (const { type, call } of record.events) {
      if (type === 'JobOpened') open.add(cell + command.job);
      else if (type === 'JobClosed') open.delete(cell + command.job);
      else if (type === 'Adopted') kept.add(cell + command.action.hold);
      else if (type === 'Reserved' && command.job) kept.add(cell + command.id);
      else if (type === 'Expired' && kept.has(cell + call.id))
        throw new Violation(ONCE, `${call.id} expired in its job`);
    }
  }
  if (open.size > 0) throw new Violation(ENDS, `${[...open]} is still open`);
  for (const [partition, { openCalls }] of positions) {
    if (Object.keys(openCalls).length > 0)
      throw new Violation(ENDS, `the ledger waits for a call of partition ${partition}`);
  }
}

export function checkJobs(records: EventRecord[], jobs: WitnessedJob[]): void {
  checkEndings(records);
  const trails = trailsOf(records, jobs);
  for (const job of jobs) {
    const trail = trails.get(job.id);
    const mistake = mistakeIn(job, trail);
    if (mistake === undefined) continue;
    const rows = trail.rows.map(({ id, ending, costMicros }) => `${id} ${ending.status} ${costMicros}`);
    throw new Violation(ONCE, `${job.id} ${mistake} (it cost ${billOf(job)}; rows: ${rows})`);
  }
}

/** What the jobs went through, so that a test can tell that the simulation reaches each case. */
export function countJobs(records: EventRecord[]): Record<string, number> {
  const counts: Record<string, number> = {};
  const count = (name: string): void => {
    counts[name] = (counts[name] ?? 0) + 1;
  };
  const jobs = new Map<string, { state: string; holder?: string; partition: number }>();
  for (const { cell, command, events, now, partition } of records) {
    const { action } = command;
    const job = jobs.get(command.job);
    for (const { type, call, drawn, lines } of events) {
      if (type === 'ClockSetBack' && [...jobs.values()].some((each) => each.partition === partition))
        count('open at a set-back');
      if (!cell.startsWith('tenant:')) continue;
      if (type === 'JobOpened') jobs.set(command.job, { state: 'holding', holder: action.holder, partition });
      else if (type === 'JobMoved' || type === 'JobClosing') job.state = action.state ?? 'closing';
      else if (type === 'JobLeft') job.holder = undefined;
      else if (type === 'JobClaimed') {
        if (job.holder !== undefined && job.holder !== action.holder) count(`taken over in ${job.state}`);
        job.holder = action.holder;
      } else if (type === 'JobClosed') {
        count(`closed by ${action.end.rest}`);
        jobs.delete(command.job);
      } else if (type === 'Adopted') count('adopted');
      else if (type === 'LineSettled')
        count(Math.floor(call.at / 60_000) === Math.floor(now / 60_000) ? 'lines' : 'lines of another window');
      else if (drawn) count('draws');
      else if (type === 'Resized' && command.type === 'Release') count('draws given back');
      else if (lines?.length < command.lines?.length) count('chunks with repeats');
      else if (type === 'Refused' && command.job) count('holds refused');
    }
  }
  return counts;
}
