/** The entry to the cells: takes a partition from one record to the next, by a command or by a stored record. */
import { PARTITION_CELL } from '../contracts/cell-ids.ts';
import { sealRecord } from '../contracts/chain.ts';
import type { CommandOf } from '../contracts/commands.ts';
import type { DirectoryEntry } from '../contracts/directory.ts';
import { type Event, type EventRecord, RECORD_VERSION, timeOf } from '../contracts/events.ts';
import { currentForm, type ReadCommand } from '../contracts/read-command.ts';
import type { Reply } from '../contracts/replies.ts';
import { rulesOf } from '../contracts/rules.ts';
import { movesBreaker } from './breakers/evolve.ts';
import { answerRead, decide, mistakeIn } from './decide.ts';
import { breakerEntries, entriesConcerning, keysMovedWith, rulesEntry } from './directory-entries.ts';
import { evolve } from './evolve.ts';
import { decideExpiries } from './holds/endings.ts';
import { assertFollows } from './invariants.ts';
import { withJobView } from './jobs/decide.ts';
import { startIndex } from './objects/evolve.ts';
import { RecordBuilder } from './record-builder.ts';
import { type Cell, emptyCell, type PartitionState } from './state.ts';
import { firstExpiry, sweep } from './sweep.ts';
import { noteTime } from './time/leaps.ts';
import { readTime } from './time/read.ts';
import { setTimeBack, timeToGoBackTo } from './time/set-back.ts';

/** Where and when the log stored a command. */
export interface Position {
  epoch: number;
  offset: number;
  appendTime: number;
}

export interface Handled {
  reply: Reply;
  /** Absent when the command changed nothing. */
  sealed?: { cell: string; line: string; events: Event[] };
  /** What the record changed in the directory. */
  entries: DirectoryEntry[];
}

type Unsealed = Omit<EventRecord, 'hash'>;

function closeRecord(state: PartitionState, record: Unsealed, hash: string, cell: Cell | undefined): void {
  assertFollows(state, record);
  state.head = { seq: record.seq, hash };
  state.epoch = record.epoch;
  state.offset = record.offset;
  const now = timeOf(record);
  if (rulesOf(record.rules).correctsTime) noteTime(state, now);
  state.now = now;
  state.latestAt = record.time === undefined ? undefined : record.now;
  const [first] = record.events;
  if (first?.type === 'RulesSwitched') {
    state.rules = rulesOf(first.rules).version;
    if (!rulesOf(record.rules).keepsObjects) startIndex(state);
  }
  if (first?.type === 'JobOpened') state.hasHadJobs = true;
  if (cell !== undefined) {
    state.cells.set(cell.id, cell);
    if (now >= cell.nextExpiry) cell.nextExpiry = firstExpiry(cell);
  }
  sweep(state);
}

function seal(
  state: PartitionState,
  { epoch, offset }: Position,
  decidedAt: number,
  { command, json }: ReadCommand,
  events: Event[],
  cell?: Cell,
): Handled['sealed'] {
  const { partition, head, rules } = state;
  const seq = head.seq + 1;
  const prev = head.hash;
  const id = cell?.id ?? PARTITION_CELL;
  const now = Math.max(decidedAt, state.latestAt ?? 0);
  const time = now === decidedAt ? undefined : decidedAt;
  const record = {
    v: RECORD_VERSION,
    partition,
    seq,
    prev,
    cell: id,
    epoch,
    offset,
    now,
    time,
    rules,
    command,
    events,
  };
  const { line, hash } = sealRecord(record, json);
  closeRecord(state, record, hash, cell);
  return { cell: id, line, events };
}

function reject(state: PartitionState, read: ReadCommand, reason: string, position: Position): Handled {
  const sealed = seal(state, position, state.now, read, [{ type: 'Rejected', reason }]);
  return { reply: { outcome: 'rejected', reason }, sealed, entries: [] };
}

function changesDirectory(event: Event): boolean {
  return event.type.endsWith('Changed') || event.type === 'ZoneExtended' || movesBreaker(event);
}

/** The record of a switch is the last one of the old rules. */
function switchRules(
  state: PartitionState,
  read: ReadCommand,
  version: number,
  position: Position,
  now: number,
): Handled {
  const isNewer = rulesOf(version).version > state.rules;
  const sealed = isNewer ? seal(state, position, now, read, [{ type: 'RulesSwitched', rules: version }]) : undefined;
  const entries = [rulesEntry(state)];
  return { reply: { outcome: 'done', entries }, sealed, entries: isNewer ? entries : [] };
}

function setClock(
  state: PartitionState,
  read: ReadCommand,
  command: CommandOf<'SetClock'>,
  position: Position,
): Handled {
  const time = timeToGoBackTo(state, position.appendTime, command);
  if (time === undefined) return { reply: { outcome: 'done' }, entries: [] };
  const from = state.now;
  setTimeBack(state, time, state.head.seq + 1);
  const sealed = seal(state, position, time, read, [{ type: 'ClockSetBack', from }]);
  const entries = [rulesEntry(state), ...[...state.cells.values()].flatMap(breakerEntries)];
  return { reply: { outcome: 'done', entries }, sealed, entries };
}

/** Decides one command and applies what it causes. The same commands give every owner the same bytes. */
export function handleCommand(state: PartitionState, read: ReadCommand, position: Position): Handled {
  if ('reason' in read) return reject(state, read, read.reason, position);
  const command = currentForm(read.command);
  const rules = rulesOf(state.rules);
  const now = readTime(state.now, position.appendTime, command.sentAt, rules);
  if (command.type === 'SwitchRules') return switchRules(state, read, command.rules, position, now);
  // A build that does not know this version has halted at it, so every build that gets here agrees.
  if (read.command.v > rules.commandVersion) return reject(state, read, 'needs newer rules', position);
  if (command.type === 'SetClock') return setClock(state, read, command, position);
  const mistake = mistakeIn(command);
  if (mistake !== undefined) return reject(state, read, mistake, position);
  const cell = state.cells.get(command.cell) ?? emptyCell(command.cell);
  if (command.type === 'Read') return { reply: answerRead(state, cell, command, now).reply, entries: [] };

  const seq = state.head.seq + 1;
  const builder = new RecordBuilder(cell, { command, now, seq, rules });
  // Only these two need overdue holds gone, and the records of the others have no room to spare.
  if (command.type === 'Reserve' || command.type === 'Tick') builder.apply(decideExpiries(cell, now, rules));
  const decision = decide(cell, command, now, rules);
  const movedKeys = keysMovedWith(cell, decision.events, { seq, now, rules });
  builder.apply(decision.events);
  const { events } = builder;
  const hadJobs = state.hasHadJobs;
  const sealed = events.length === 0 ? undefined : seal(state, position, now, read, events, cell);
  if (command.type === 'Job') {
    const entries: DirectoryEntry[] =
      hadJobs === state.hasHadJobs ? [] : [{ kind: 'jobs', version: seq, partition: state.partition }];
    return { reply: withJobView(cell, command, decision.reply), sealed, entries };
  }
  if (command.type !== 'Configure' && cell.breaker === undefined) return { reply: decision.reply, sealed, entries: [] };

  const concerned = entriesConcerning(cell, command, state.head.seq);
  const reply = decision.reply.outcome === 'done' ? { ...decision.reply, entries: concerned } : decision.reply;
  return { reply, sealed, entries: events.some(changesDirectory) ? [...concerned, ...movedKeys] : [] };
}

/** Applies a stored record, whose place in the chain the caller has checked. */
export function applyRecord(state: PartitionState, record: EventRecord): void {
  const { command, seq, events } = record;
  const now = timeOf(record);
  const rules = rulesOf(record.rules);
  if (events[0]?.type === 'ClockSetBack') setTimeBack(state, now, seq);
  if (
    command.type === 'Malformed' ||
    command.type === 'SwitchRules' ||
    command.type === 'SetClock' ||
    events[0]?.type === 'Rejected'
  ) {
    closeRecord(state, record, record.hash, undefined);
    return;
  }
  const cell = state.cells.get(record.cell) ?? emptyCell(record.cell);
  const context = { command: currentForm(command), now, seq, rules };
  for (const event of events) evolve(cell, event, context);
  closeRecord(state, record, record.hash, cell);
}

/** The cells with a hold whose lease has run out, which a Tick would expire. */
export function overdueCells(state: PartitionState, now: number): string[] {
  const overdue: string[] = [];
  for (const cell of state.cells.values())
    if (cell.nextExpiry <= now && firstExpiry(cell) <= now) overdue.push(cell.id);
  return overdue;
}
