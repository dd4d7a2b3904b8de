import type { CallLabels } from '../../contracts/calls.ts';
import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { CommandOf, Query } from '../../contracts/commands.ts';
import type { CounterRef, Event } from '../../contracts/events.ts';
import type { Unit } from '../../contracts/limits.ts';
import type { Allowance, Refusal } from '../../contracts/replies.ts';
import type { Rules } from '../../contracts/rules.ts';
import { checkCaller } from '../access.ts';
import { MAX_COUNTERS, MAX_HOLDS } from '../bounds.ts';
import { type Admission, admit, explainShortfall } from '../budgets/admission.ts';
import { crossingsOf } from '../budgets/alerts.ts';
import { budgetNow, type MatchedBudget } from '../budgets/budgets.ts';
import { drainTimeMs, resetTimeMs } from '../budgets/counters.ts';
import { countersOf, countersWithinRoom, limitsOfCall } from '../budgets/matching.ts';
import { type Decision, declinedBefore, isStale, stale, unrecorded } from '../decision.ts';
import type { Cell } from '../state.ts';

type Reserve = CommandOf<'Reserve'>;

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
): Decision {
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

/** Says whether a call would be admitted just now. It leaves no record, so a waiting call can ask again and again. */
export function answerRoom(cell: Cell, query: Extract<Query, { kind: 'room' }>, now: number): Decision {
  const { labels, proof, demand, caps } = query;
  const turnedAway = checkClaimant(cell, labels, proof, now);
  if (turnedAway !== undefined) return unrecorded({ outcome: 'refused', refusal: turnedAway });
  const enforced = limitsOfCall(cell, labels, caps).filter(({ isEnforced }) => isEnforced);
  const budgets = enforced.map((matched) => budgetNow(cell, matched, now));
  const admission = admit(cell, budgets, demand, now);
  if (admission.isAdmitted || admission.wantsRecount) return unrecorded({ outcome: 'figures', figures: true });
  return unrecorded({ outcome: 'refused', refusal: explainShortfall(cell, admission, now) });
}

/** Takes every limit that applies, or none. */
export function decideReserve(cell: Cell, command: Reserve, now: number, rules: Rules): Decision {
  const repeat = replyToRepeat(cell, command, now);
  if (repeat !== undefined) return repeat;
  const { labels, demand } = command;
  const turnedAway = checkClaimant(cell, labels, command.proof, now);
  if (turnedAway !== undefined) return refusedCall(command, turnedAway, now);

  const limits = limitsOfCall(cell, labels, command.caps);
  const budgets = limits.map((matched) => budgetNow(cell, matched, now));
  const counters = rules.namesCounters ? countersOf(limits) : undefined;
  const hasTooManyCounters = counters !== undefined && countersWithinRoom(counters).length < counters.length;
  if (isFull(cell, budgets) || hasTooManyCounters) return refusedCall(command, { code: 'overloaded' }, now);
  const enforced = budgets.filter((budget) => budget.matched.isEnforced);
  const admission = admit(cell, enforced, demand, now);
  const ifAllEnforced = enforced.length === budgets.length ? admission : admit(cell, budgets, demand, now);
  if (admission.wantsRecount || ifAllEnforced.wantsRecount) {
    return { events: [{ type: 'RecountAsked' }], reply: { outcome: 'recount' } };
  }
  if (!admission.isAdmitted) {
    const refusal = explainShortfall(cell, admission, now);
    if (command.mayWait && refusal.code === 'rate_limited') {
      return { events: [{ type: 'Deferred', refusal }], reply: { outcome: 'refused', refusal } };
    }
    const { events, reply } = refusedCall(command, refusal, now);
    return { events: [...events, ...exhaustions(cell, admission, now)], reply };
  }
  const wouldRefuse = ifAllEnforced.isAdmitted ? undefined : explainShortfall(cell, ifAllEnforced, now).limit?.id;
  // A stream takes the slice that enforcement would give it, or its worst case would crowd the observed limits.
  const isSmaller =
    ifAllEnforced.outputLimit === admission.outputLimit && ifAllEnforced.heldOutputTokens < admission.heldOutputTokens;
  return grant(enforced, demand.slice && isSmaller ? ifAllEnforced : admission, wouldRefuse, counters, now);
}
