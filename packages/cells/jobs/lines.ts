/** Settles the lines of a job's hold, each at most once. */
import type { Charge } from '../../contracts/calls.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { Event } from '../../contracts/events.ts';
import type { HoldRest, LineDemand, SettledLine } from '../../contracts/jobs.ts';
import type { Rules } from '../../contracts/rules.ts';
import { tokenCostMicros } from '../../pricing/cost.ts';
import { MAX_ROW_BYTES, takeWithin } from '../bounds.ts';
import { sum } from '../budgets/counters.ts';
import { type Decision, done } from '../decision.ts';
import { chargedAmounts, NOTHING } from '../holds/books.ts';
import { chargeOfUsage } from '../holds/charges.ts';
import { endedCall, endHold } from '../holds/rows.ts';
import type { Cell, Hold } from '../state.ts';
import { hasLine, restOf, restWithout } from './rest.ts';

type SettleLines = CommandOf<'SettleLines'>;

interface LineResult {
  line: number;
  event: Extract<Event, { type: 'LineSettled' }>;
  /** What is held once this line and those before it are settled. */
  rest: HoldRest;
}

function partHeldFor({ demand }: Hold, { inputTokens, outputTokens, feeMicros = 0 }: LineDemand): HoldRest {
  const micros = tokenCostMicros(inputTokens, demand.inputRate, outputTokens, demand.outputRate) + feeMicros;
  return { micros, inputTokens, outputTokens, calls: 1 };
}

function partCharged(charge: Charge | undefined): HoldRest {
  const { inputTokens = 0, outputTokens = 0 } = charge?.usage ?? {};
  return { micros: charge?.costMicros ?? 0, inputTokens, outputTokens, calls: 1 };
}

/** A sender in the decider's process passes undefined fields, which the stored text lacks. They must change no byte. */
function definedFields<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}

function labelled(hold: Hold, { requestId = hold.labels.requestId }: SettleLines, { labels }: SettledLine): Hold {
  const merged = labels === undefined ? hold.labels : { ...definedFields(hold.labels), ...definedFields(labels) };
  return { ...hold, labels: { ...merged, requestId } };
}

function* newLines(hold: Hold, command: SettleLines, rules: Rules): Generator<LineResult> {
  const seen = new Set<number>();
  let rest = restOf(hold);
  for (const settled of command.lines) {
    const { line, ending, meter, held } = settled;
    if (seen.has(line) || hasLine(hold.settled ?? {}, line)) continue;
    seen.add(line);
    const part = held && partHeldFor(hold, held);
    const micros = Math.min(rest.micros, part?.micros ?? Infinity);
    const charge = meter && chargeOfUsage(meter, { demand: hold.demand, micros }, rules);
    rest = restWithout(rest, part ?? partCharged(charge));
    const result = { ending, charge, wouldRefuse: command.wouldRefuse };
    const call = endedCall(`${command.hold}.${line}`, labelled(hold, command, settled), result);
    yield { line, event: { type: 'LineSettled', call }, rest };
  }
}

/** A hold of one call ends with its line. If it expired before its job adopted it, the line corrects that charge. */
function settleOneCall(cell: Cell, command: SettleLines, rules: Rules): Decision {
  const [{ ending, meter }] = command.lines as [SettledLine];
  const event = endHold(cell, command.hold, (hold) => {
    return { ending, charge: meter && chargeOfUsage(meter, hold, rules), wouldRefuse: command.wouldRefuse };
  });
  return event === undefined ? done() : done(event);
}

export function decideSettleLines(cell: Cell, command: SettleLines, rules: Rules): Decision {
  const hold = cell.holds.get(command.hold);
  if (hold?.demand.calls === undefined) return settleOneCall(cell, command, rules);
  const results = [...newLines(hold, command, rules)];
  const taken = takeWithin(results, Infinity, MAX_ROW_BYTES);
  const rest = taken.at(-1)?.rest;
  if (rest === undefined) return done();
  const charged = taken.reduce((total, { event }) => sum(total, chargedAmounts(event.call.charge)), NOTHING);
  const resized: Event = { type: 'Resized', hold: command.hold, rest, lines: taken.map(({ line }) => line), charged };
  const events = [...taken.map(({ event }) => event), resized];
  return { events, reply: { outcome: taken.length < results.length ? 'unfinished' : 'done' } };
}
