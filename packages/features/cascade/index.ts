import { CallError } from '../../base/errors.ts';
import type { CascadeConfig } from '../../config/schema/cascades.ts';
import { UnsupportedError } from '../../dialects/wire.ts';
import type { Answer, Handler, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { mayReach } from '../../pipeline/resolve/eligible.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { isPinned } from '../routing/pinning.ts';
import { capsOf } from '../tools/caps.ts';
import { wholeTurn } from '../turn.ts';
import { draftAnswer, draftRequest } from './draft.ts';
import { signalAgainst } from './signals.ts';

const HEADER = 'x-tollgate-cascade';
const NO_DRAFT = 'no-draft';
const NO_DRAFT_CODES = ['no_provider_available', 'provider_rate_limited', 'provider_stream_failed', 'invalid_request'];

/** These describe the draft's call, and the next one sets them only if they apply to it. */
const DRAFT_HEADERS = ['x-tollgate-adjusted', 'x-tollgate-max-output-tokens'];

function isCheap({ target }: Target): boolean {
  return target.cheap === true;
}

/** Whether failover would have gone on to another target. */
function leavesOthersOpen({ routes, incoming: { caller } }: ModelCall, error: unknown): boolean {
  if (!(error instanceof CallError)) return error instanceof UnsupportedError;
  const limits = [...routes.config.limits, ...caller.tenantSettings.limits, ...caller.keySettings.limits];
  return (
    NO_DRAFT_CODES.includes(error.code) || limits.some(({ id, provider }) => provider && id === error.details.limit?.id)
  );
}

function whySkipped(call: ModelCall, { scorer }: CascadeConfig): string | undefined {
  const { request, targets } = call;
  if (targets.every(isCheap)) return 'only-cheap-targets';
  if (!targets[0]?.target.cheap) return 'routed-past';
  if (request.choices > 1 || request.dialect === 'embeddings') return 'not-one-answer';
  return scorer === undefined || mayReach(call, scorer) ? undefined : 'scorer-not-allowed';
}

/** The cheap targets' answer, or the signal against it. */
async function tryDraft(
  services: Services,
  next: Handler,
  call: ModelCall,
  config: CascadeConfig,
): Promise<Answer | string> {
  const targets = call.targets.filter(isCheap);
  try {
    const request = draftRequest(call.request, config, targets[0] as Target);
    const answer = await next({ ...call, request, targets, labels: { ...call.labels, step: 'draft' } });
    if (!('body' in answer)) return answer;
    const draft = wholeTurn(request, answer.body, answer.target);
    return (await signalAgainst(services, call, config, draft)) ?? draftAnswer(call.request, request, draft);
  } catch (error) {
    if (!leavesOthersOpen(call, error)) throw error;
    return NO_DRAFT;
  }
}

async function runCascade(services: Services, next: Handler, call: ModelCall, config: CascadeConfig): Promise<Answer> {
  const { headers } = call.tally;
  const targets = call.targets.filter((target) => !isCheap(target));
  const skipped = whySkipped(call, config);
  const outcome = skipped === undefined ? await tryDraft(services, next, call, config) : NO_DRAFT;
  if (typeof outcome !== 'string') {
    headers[HEADER] = 'accepted';
    return outcome;
  }
  if (outcome === NO_DRAFT) {
    headers[HEADER] = `skipped=${skipped ?? NO_DRAFT}`;
    return next(targets.length > 0 ? { ...call, targets } : call);
  }
  headers[HEADER] = `escalated=${outcome}`;
  for (const name of DRAFT_HEADERS) delete headers[name];
  return next({ ...call, targets, labels: { ...call.labels, step: 'escalation' } });
}

/** Asks the cheap targets first, and the others if a signal speaks against their draft. Both calls are billed. */
export const cascade: Stage = (services, next) => (call) => {
  const config = call.alias.config.cascade;
  if (config === undefined || isPinned(call)) return next(call);
  return runCascade(services, next, { ...call, caps: capsOf(call) }, config);
};
