import { CallError } from '../../base/errors.ts';
import type { CascadeConfig } from '../../config/schema/cascades.ts';
import { growsAtProvider } from '../../dialects/conversation.ts';
import { UnsupportedError } from '../../dialects/wire.ts';
import type { Handler, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { capsOf } from '../../pipeline/callers/caps.ts';
import { newOutcome, type Outcome, withNotes } from '../../pipeline/outcome.ts';
import { errorAnswer } from '../../pipeline/refusals.ts';
import { mayReach } from '../../pipeline/resolve/eligible.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { isProviderLimit } from '../outcomes.ts';
import { wholeTurn } from '../turn.ts';
import { draftAnswer, draftRequest } from './draft.ts';
import { signalAgainst } from './signals.ts';

const HEADER = 'x-tollgate-cascade';
const NO_DRAFT = 'no-draft';
const NO_DRAFT_CODES = ['no_provider_available', 'provider_rate_limited', 'provider_stream_failed', 'invalid_request'];

function isCheap({ target }: Target): boolean {
  return target.cheap === true;
}

/** Whether failover would have gone on to another target. */
function leavesOthersOpen(call: ModelCall, error: unknown): boolean {
  if (!(error instanceof CallError)) return error instanceof UnsupportedError;
  return NO_DRAFT_CODES.includes(error.code) || isProviderLimit(call, error);
}

function whySkipped(call: ModelCall, { scorer }: CascadeConfig): string | undefined {
  const { request, targets } = call;
  if (targets.every(isCheap)) return 'only-cheap-targets';
  if (!targets[0]?.target.cheap) return 'routed-past';
  if (request.isBackground) return 'background';
  if (request.choices > 1 || !call.incoming.operation.isConversation || growsAtProvider(request))
    return 'not-one-answer';
  return scorer === undefined || mayReach(call, scorer) ? undefined : 'scorer-not-allowed';
}

/** The cheap targets' outcome. It is the request's outcome too, unless `signal` says why the others must be asked. */
type Draft = { outcome: Outcome; signal?: undefined } | { outcome: Outcome | undefined; signal: string };

async function tryDraft(services: Services, next: Handler, call: ModelCall, config: CascadeConfig): Promise<Draft> {
  const targets = call.targets.filter(isCheap);
  let outcome: Outcome | undefined;
  try {
    const request = draftRequest(call.request, config, targets[0] as Target);
    outcome = await next({ ...call, request, targets, labels: { ...call.labels, step: 'draft' } });
    if ('error' in outcome.answer) throw outcome.answer.error;
    if ('stream' in outcome.answer) return { outcome };
    const turn = wholeTurn(request, outcome.answer.body, outcome.servedBy?.target);
    const signal = await signalAgainst(services, call, config, turn);
    return signal === undefined
      ? { outcome: { ...outcome, answer: draftAnswer(call.request, config, turn) } }
      : { outcome, signal };
  } catch (thrown) {
    if (leavesOthersOpen(call, thrown)) return { outcome, signal: NO_DRAFT };
    return { outcome: newOutcome(call.meter, errorAnswer(services, call, thrown), outcome?.trail, outcome?.servedBy) };
  }
}

/** The second call's outcome, with the draft's trail before its own. */
function afterDraft(draft: Outcome | undefined, second: Outcome, note: string): Outcome {
  // The draft's adjustments and output limit say nothing about the second call.
  const servedBy = second.servedBy ?? (draft?.servedBy && { target: draft.servedBy.target });
  return withNotes({ ...second, trail: [...(draft?.trail ?? []), ...second.trail], servedBy }, { [HEADER]: note });
}

async function runCascade(services: Services, next: Handler, call: ModelCall, config: CascadeConfig): Promise<Outcome> {
  const targets = call.targets.filter((target) => !isCheap(target));
  const skipped = whySkipped(call, config);
  if (skipped !== undefined) {
    return withNotes(await next(targets.length > 0 ? { ...call, targets } : call), { [HEADER]: `skipped=${skipped}` });
  }
  const { outcome, signal } = await tryDraft(services, next, call, config);
  if (signal === undefined) return 'error' in outcome.answer ? outcome : withNotes(outcome, { [HEADER]: 'accepted' });
  if (signal === NO_DRAFT) return afterDraft(outcome, await next({ ...call, targets }), `skipped=${NO_DRAFT}`);
  const escalation = { ...call, targets, labels: { ...call.labels, step: 'escalation' } };
  return afterDraft(outcome, await next(escalation), `escalated=${signal}`);
}

/** Asks the cheap targets first, and the others if a signal speaks against their draft. Both calls are billed. */
export function cascadeStage(services: Services): Stage {
  return (call, next) => {
    const config = call.alias.config.cascade;
    if (config === undefined || call.isPinned) return next(call);
    if (call.incoming.isPlanned) {
      // A plan is held at the price of its first target, so the cheap ones go last.
      return next({
        ...call,
        targets: call.targets.toSorted((one, other) => Number(isCheap(one)) - Number(isCheap(other))),
      });
    }
    return runCascade(services, next, { ...call, caps: capsOf(call) }, config);
  };
}
