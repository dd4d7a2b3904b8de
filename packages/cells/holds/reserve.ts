import type { CallLabels } from '../../contracts/calls.ts';
import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { CommandOf, Query } from '../../contracts/commands.ts';
import type { CounterRef, Event, EventOf } from '../../contracts/events.ts';
import type { Unit } from '../../contracts/limits.ts';
import type { Allowance, Grant, Refusal } from '../../contracts/replies.ts';
import type { Rules } from '../../contracts/rules.ts';
import { checkCaller } from '../access.ts';
import { MAX_COUNTERS, MAX_HOLDS } from '../bounds.ts';
import { type Admission, admit, explainShortfall } from '../budgets/admission.ts';
import { crossingsOf } from '../budgets/alerts.ts';
import { budgetNow, type MatchedBudget } from '../budgets/budgets.ts';
import { drainTimeMs, resetTimeMs } from '../budgets/counters.ts';
import { countersOf, countersWithinRoom, limitsOfCall, type MatchedLimit } from '../budgets/matching.ts';
import { type Decision, declinedBefore, isStale, stale, unrecorded } from '../decision.ts';
import { checkJobTakesHold, demandOfOneLine, limitsCounting } from '../jobs/admission.ts';
import { creditedWith, drawOn, holdToDrawOn } from '../jobs/draws.ts';
import type { Cell, Hold } from '../state.ts';

type Reserve = CommandOf<'Reserve'>;
type RoomQuery = Extract<Query, { kind: 'room' }>;

/** A refusal, with its ledger row. */
export function refusedCall(command: Reserve | CommandOf<'Record'>, refusal: Refusal, now: number): Decision {
  const ending = { status: 'refused', errorCode: refusal.code } as const;
  const call = { id: command.id, at: now, labels: command.labels, ending, limitId: refusal.limit?.id };
  return { events: [{ type: 'Refused', refusal, call }], reply: { outcome: 'refused', refusal } };
}

function replyToRepeat(cell: Cell, command: Reserve, now: number): Decision | undefined {
  const hold = cell.holds.get(command.id);
  if (hold !== undefined) {
    const { outputLimit, micros: heldMicros, outputTokens: heldOutputTokens, wouldRefuse } = hold;
    return unrecorded({ outcome: 'granted', outputLimit, heldMicros, heldOutputTokens, wouldRefuse });
  }
  const hasEnded = cell.finished.has(command.id) || cell.expired.has(command.id);
  return declinedBefore(cell, command) ?? (hasEnded || isStale(command, now) ? stale(now) : undefined);
}

function isFull(cell: Cell, budgets: MatchedBudget[]): boolean {
  if (cell.holds.size >= MAX_HOLDS) return true;
  return cell.counters.size >= MAX_COUNTERS && budgets.some((each) => !cell.counters.has(each.ref.key));
}

/** What the tightest limit of a unit has left once this call is in. */
function allowance(budgets: MatchedBudget[], unit: Unit, taken: number, now: number): Allowance | undefined {
  let tightest: Allowance | undefined;
  for (const { matched, limit, counter } of budgets) {
    if (counter.unit !== unit || matched.isPerRequest) continue;
    const { spent, held } = counter;
    const remaining = Math.max(0, limit - spent - held - taken);
    const resetMs = drainTimeMs(counter, spent + taken) ?? resetTimeMs(counter, now);
    if (tightest === undefined || remaining < tightest.remaining) tightest = { limit, remaining, resetMs };
  }
  return tightest;
}

function exhaustions(cell: Cell, { short, amounts }: Admission, now: number): Event[] {
  return short.flatMap((budget) => {
    return crossingsOf(cell, budget, { type: 'refused', amount: amounts[budget.counter.unit] }, now);
  });
}

function grant(
  enforced: MatchedBudget[],
  admission: Admission,
  wouldRefuse: string | undefined,
  counters: CounterRef[] | undefined,
  now: number,
): { events: [EventOf<'Reserved'>]; reply: Grant } {
  const { outputLimit, heldOutputTokens, amounts } = admission;
  const heldMicros = amounts.micros;
  const calls = allowance(enforced, 'calls', amounts.calls, now);
  const tokens = allowance(enforced, 'tokens', amounts.tokens, now);
  return {
    events: [{ type: 'Reserved', outputLimit, heldOutputTokens, heldMicros, wouldRefuse, counters }],
    reply: { outcome: 'granted', outputLimit, heldMicros, heldOutputTokens, wouldRefuse, calls, tokens },
  };
}

/** The organisation has no keys, and trusts the tenant's cell. */
function checkClaimant(cell: Cell, labels: CallLabels, proof: string, now: number): Refusal | undefined {
  return cell.id === ORGANISATION_CELL ? undefined : checkCaller(cell, labels, proof, now);
}

/** The budgets of a call, in which the hold that it draws on counts as room. */
function budgetsOfCall(cell: Cell, limits: MatchedLimit[], source: Hold | undefined, now: number): MatchedBudget[] {
  const budgets = limits.map((matched) => budgetNow(cell, matched, now));
  return source === undefined ? budgets : creditedWith(cell, source, budgets, now);
}

/** Says whether a call would be admitted just now. It leaves no record, so a waiting call can ask again and again. */
export function answerRoom(cell: Cell, query: RoomQuery, now: number): Decision {
  const { labels, proof, demand, caps, draw } = query;
  const limits = limitsOfCall(cell, labels, caps);
  const turnedAway = checkClaimant(cell, labels, proof, now) ?? checkOneLine(cell, query, limits, now);
  if (turnedAway !== undefined) return unrecorded({ outcome: 'refused', refusal: turnedAway });
  const enforced = limitsCounting(demand, limits).filter(({ isEnforced }) => isEnforced);
  const admission = admit(
    cell,
    budgetsOfCall(cell, enforced, holdToDrawOn(cell, draw, labels.tenant), now),
    demand,
    now,
  );
  if (admission.isAdmitted || admission.wantsRecount) return unrecorded({ outcome: 'figures', figures: true });
  return unrecorded({ outcome: 'refused', refusal: explainShortfall(cell, admission, now) });
}

/** Each line is a request of its own, so a limit on each request is checked against one line, and counts nothing. */
function checkOneLine(
  cell: Cell,
  { demand, job }: Pick<RoomQuery, 'demand' | 'job'>,
  limits: MatchedLimit[],
  now: number,
): Refusal | undefined {
  if (demand.calls === undefined) return undefined;
  const own = limits.filter(({ isPerRequest, isEnforced }) => isPerRequest && isEnforced);
  const admission = admit(
    cell,
    budgetsOfCall(cell, own, undefined, now),
    demandOfOneLine(demand, job?.largestLine),
    now,
  );
  return admission.isAdmitted ? undefined : explainShortfall(cell, admission, now);
}

function refuseForRoom(cell: Cell, command: Reserve, admission: Admission, now: number): Decision {
  const refusal = explainShortfall(cell, admission, now);
  if (command.mayWait && refusal.code === 'rate_limited') {
    return { events: [{ type: 'Deferred', refusal }], reply: { outcome: 'refused', refusal } };
  }
  const { events, reply } = refusedCall(command, refusal, now);
  // A batch that is too large says nothing about the room for calls, so it raises no alert.
  return command.demand.calls === undefined
    ? { events: [...events, ...exhaustions(cell, admission, now)], reply }
    : { events, reply };
}

/** Takes every one of these limits, or none. */
function reserveWithin(cell: Cell, command: Reserve, limits: MatchedLimit[], now: number, rules: Rules): Decision {
  const { labels, demand, draw } = command;
  const source = holdToDrawOn(cell, draw, labels.tenant);
  const budgets = budgetsOfCall(cell, limits, source, now);
  const counters = rules.namesCounters ? countersOf(limits) : undefined;
  const hasTooManyCounters = counters !== undefined && countersWithinRoom(counters).length < counters.length;
  if (isFull(cell, budgets) || hasTooManyCounters) return refusedCall(command, { code: 'overloaded' }, now);
  const enforced = budgets.filter((budget) => budget.matched.isEnforced);
  const admission = admit(cell, enforced, demand, now);
  const ifAllEnforced = enforced.length === budgets.length ? admission : admit(cell, budgets, demand, now);
  if (admission.wantsRecount || ifAllEnforced.wantsRecount) {
    return { events: [{ type: 'RecountAsked' }], reply: { outcome: 'recount' } };
  }
  if (!admission.isAdmitted) return refuseForRoom(cell, command, admission, now);
  const wouldRefuse = ifAllEnforced.isAdmitted ? undefined : explainShortfall(cell, ifAllEnforced, now).limit?.id;
  // A stream takes the slice that enforcement would give it, or its worst case would crowd the observed limits.
  const isSmaller =
    ifAllEnforced.outputLimit === admission.outputLimit && ifAllEnforced.heldOutputTokens < admission.heldOutputTokens;
  const granted = grant(enforced, demand.slice && isSmaller ? ifAllEnforced : admission, wouldRefuse, counters, now);
  return source === undefined ? granted : { ...granted, events: drawOn(command, source, granted.events[0]) };
}

export function decideReserve(cell: Cell, command: Reserve, now: number, rules: Rules): Decision {
  const repeat = replyToRepeat(cell, command, now);
  if (repeat !== undefined) return repeat;
  const { labels, demand, job } = command;
  const turnedAway = checkClaimant(cell, labels, command.proof, now) ?? (job && checkJobTakesHold(cell, job.id));
  if (turnedAway !== undefined) return refusedCall(command, turnedAway, now);
  const limits = limitsOfCall(cell, labels, command.caps);
  const tooLarge = checkOneLine(cell, command, limits, now);
  if (tooLarge !== undefined) return refusedCall(command, tooLarge, now);
  return reserveWithin(cell, command, limitsCounting(demand, limits), now, rules);
}
