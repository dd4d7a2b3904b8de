import { type ContextOverflow, gatewayError } from '../../base/errors.ts';
import { UnsupportedError } from '../../dialects/wire.ts';
import type { ModelCall, Services, Stage } from '../../pipeline/call.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { shownId } from '../../pipeline/resolve/shown-id.ts';
import { countAtTarget, type Prompt } from '../../pipeline/upstream/count.ts';
import { countTokens } from '../../pricing/index.ts';
import { planExchange } from '../../providers/plan.ts';

const NEEDS = ['images', 'documents', 'tools'] as const;

/** A target that is `doubtful` goes last, and its provider decides. */
type Fit = { target: Target; doubtful?: boolean } | { misfit: string; overflow?: Required<ContextOverflow> };

interface InputCount {
  /** The upper bound includes a ceiling for media and framing. */
  most: number;
  /** The lower bound is known only from the target's own tokenizer. */
  least?: number;
}

async function countInput(services: Services, prompt: Prompt): Promise<InputCount> {
  const { call, target, exchange } = prompt;
  const { tokenizer } = target;
  if (tokenizer === 'endpoint') {
    const counted = await countAtTarget(services, prompt).catch(() => undefined);
    if (counted !== undefined) return { most: counted, least: counted };
  }
  const isOwn = tokenizer !== 'endpoint' && tokenizer !== 'none';
  const { texts, otherTokens } = exchange.countable();
  const counted = await countTokens(texts, isOwn ? tokenizer : 'o200k_base', call.labels.tenant).catch(() => undefined);
  if (counted === undefined) return { most: exchange.inputTokenBound };
  return { most: counted + otherTokens, least: isOwn ? counted : undefined };
}

async function contextFit(services: Services, call: ModelCall, target: Target, contextTokens: number): Promise<Fit> {
  const {
    request,
    incoming: { operation, caller },
  } = call;
  const exchange = planExchange(request, target);
  const { inputTokens, outputTokens, minOutputTokens, callerSetOutput } = operation.demand({
    request,
    caller,
    target,
    exchange,
  });
  if (inputTokens + outputTokens <= contextTokens) return { target };
  const { most, least = 0 } = await countInput(services, { call, target, exchange });
  const room = contextTokens - most;
  const needed = callerSetOutput ? outputTokens : minOutputTokens;
  // An output limit that the gateway chooses must not be what overflows the context.
  if (room >= needed) return { target: { ...target, maxOutputTokens: Math.min(outputTokens, room) } };
  if (least + needed <= contextTokens) return { target, doubtful: true };
  const overflow = { inputTokens: least || most, outputTokens: needed, contextTokens };
  return {
    misfit: `${shownId(target.id)} holds ${contextTokens} tokens, and this needs ${overflow.inputTokens} in and ${needed} out`,
    overflow,
  };
}

async function fitOf(services: Services, call: ModelCall, target: Target): Promise<Fit> {
  const { supports, contextTokens } = target.target;
  const lacking = NEEDS.find((need) => call.request.needs[need] && supports?.[need] === false);
  if (lacking !== undefined) return { misfit: `${shownId(target.id)} takes no ${lacking}` };
  // An embeddings model's context is for each input, not for the request.
  if (contextTokens === undefined || !call.incoming.operation.isConversation) return { target };
  return contextFit(services, call, target, contextTokens).catch((error) => {
    if (!(error instanceof UnsupportedError)) throw error;
    return { misfit: `${shownId(target.id)}: ${error.message}` };
  });
}

async function fittingTargets(services: Services, call: ModelCall): Promise<Target[]> {
  const fits = await Promise.all(call.targets.map((target) => fitOf(services, call, target)));
  const targets = fits
    .filter((fit) => 'target' in fit)
    .sort((one, other) => Number(one.doubtful ?? false) - Number(other.doubtful ?? false))
    .map(({ target }) => target);
  if (targets.length > 0) return targets;
  const misfits = fits.filter((fit) => 'misfit' in fit);
  const causes = misfits.map(({ misfit }) => misfit).join('; ');
  // The caller need only shrink its request to the largest context.
  const [overflow] = misfits
    .flatMap((fit) => fit.overflow ?? [])
    .sort((one, other) => other.contextTokens - one.contextTokens);
  throw gatewayError('invalid_request', `No target of "${call.alias.name}" can take this request: ${causes}.`, {
    overflow,
  });
}

/** Leaves out the targets that lack what a call needs. It sits below the tool loop, where a conversation grows. */
export function byNeed(services: Services): Stage {
  return (call, next) =>
    call.alias.hasRequirements
      ? fittingTargets(services, call).then((targets) => next({ ...call, targets }))
      : next(call);
}
