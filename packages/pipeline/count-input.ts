import { type CallError, gatewayError } from '../base/errors.ts';
import { type CountExchange, UnsupportedError } from '../dialects/wire.ts';
import { planExchange } from '../providers/plan.ts';
import type { ModelCall, Services } from './call.ts';
import { CountFailedError, countUnavailable } from './meter/count-failure.ts';
import { newOutcome, type Outcome } from './outcome.ts';
import { errorAnswer } from './refusals.ts';
import type { Target } from './resolve/routes.ts';
import { countAtTarget, countByTokenizer, type Prompt, TargetDownError } from './upstream/count.ts';

interface Count {
  tokens?: number;
  answered?: Buffer;
}

/** The gateway's own estimate stands in for a provider that cannot count just now. Throws `TargetDownError`. */
async function countExactly(services: Services, prompt: Prompt): Promise<Count> {
  let answered: Buffer | undefined;
  const counting = prompt.exchange.countExchange();
  const keeping: CountExchange | undefined = counting && {
    request: () => counting.request(),
    readCount(body) {
      answered = body;
      return counting.readCount(body);
    },
  };
  const exchange = { ...prompt.exchange, countExchange: () => keeping };
  const asksProvider =
    counting && prompt.call.incoming.operation.countsAtProvider && prompt.target.tokenizer !== 'none';
  const target: Target = asksProvider ? { ...prompt.target, tokenizer: 'endpoint' } : prompt.target;
  const tokens = await countAtTarget(services, { ...prompt, target, exchange }).catch((error) => {
    const isPassing = error instanceof CountFailedError && !(error instanceof TargetDownError);
    if (isPassing && target.tokenizer === 'endpoint') return undefined;
    throw error;
  });
  return { tokens, answered };
}

/** Without `exact`, it answers with an estimate. */
async function outcomeOf(services: Services, prompt: Prompt, exact?: Promise<Count>): Promise<Outcome> {
  const { call, target } = prompt;
  try {
    const { tokens: counted, answered }: Count = (await exact) ?? {};
    const tokens = counted ?? (await countByTokenizer(prompt, 'o200k_base'));
    const adjustments = counted === undefined ? ['estimated-count'] : [];
    const body = call.incoming.operation.writeCount?.(tokens, answered) ?? JSON.stringify({ input_tokens: tokens });
    return newOutcome(call.meter, { body }, [], { target, adjustments });
  } catch (thrown) {
    if (thrown instanceof TargetDownError) throw thrown;
    const error = thrown instanceof CountFailedError ? countUnavailable() : thrown;
    return newOutcome(call.meter, errorAnswer(services, call, error), [], { target });
  }
}

/** Answers a request for a count by the first target that can take the request. */
export async function countInput(services: Services, call: ModelCall): Promise<Outcome> {
  const reasons: string[] = [];
  let firstDown: { prompt: Prompt; refusal?: CallError } | undefined;
  for (const target of call.targets) {
    let prompt: Prompt | undefined;
    try {
      prompt = { call, target, exchange: planExchange(call.request, target) };
      return await outcomeOf(services, prompt, countExactly(services, prompt));
    } catch (thrown) {
      if (thrown instanceof UnsupportedError) reasons.push(thrown.message);
      else if (thrown instanceof TargetDownError && prompt) firstDown ??= { prompt, refusal: thrown.refusal };
      else return newOutcome(call.meter, errorAnswer(services, call, thrown));
    }
  }
  if (firstDown !== undefined) {
    const { prompt, refusal } = firstDown;
    return refusal
      ? newOutcome(call.meter, { error: refusal }, [], { target: prompt.target })
      : outcomeOf(services, prompt);
  }
  const message = `No target of "${call.alias.name}" can take this request: ${reasons.join('; ')}`;
  return newOutcome(call.meter, { error: gatewayError('invalid_request', message) });
}
