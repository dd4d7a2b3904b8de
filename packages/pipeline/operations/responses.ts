/** The model routes beside `/v1/responses`. */
import { gatewayError } from '../../base/errors.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import { profileOf } from '../../profiles/index.ts';
import { callDemand, type DemandInput } from '../meter/demand.ts';
import { holdRatesOf } from '../meter/price.ts';
import type { Target } from '../resolve/routes.ts';
import { countOperation, jsonOperation, type Operation } from './operation.ts';

/** What is held for a compaction at a model whose maximum is not known. It is the most that OpenAI's models write. */
const UNKNOWN_MAX_OUTPUT_TOKENS = 128_000;

/** The operation, for which none of these fields may be set. */
function without(operation: Operation, names: string[]): Operation {
  const check = (request: CallerRequest): CallerRequest => {
    const param = names.find((name) => request.body.latin1View.get(name).value);
    if (param === undefined) return request;
    throw gatewayError('invalid_request', `This route does not take \`${param}\`.`, { param });
  };
  return { ...operation, read: (bytes, headers) => check(operation.read(bytes, headers)) };
}

/** An operator's lower `maxOutputTokens` binds only the calls that can be sent a limit. */
function modelMaximumOf({ provider, target, maxOutputTokens }: Target): number {
  const known = profileOf(provider, { ...target, maxOutputTokens: undefined }).maxOutputTokens;
  return Math.max(known ?? 0, maxOutputTokens ?? 0) || UNKNOWN_MAX_OUTPUT_TOKENS;
}

/** Where no output limit can be sent, the model's maximum is held, and no budget may lower it. */
function compactionDemand(input: DemandInput): Demand {
  const demand = callDemand(input);
  if (!input.exchange.takesNoOutputLimit) return demand;
  const outputTokens = modelMaximumOf(input.target);
  const { inputRate, outputRate, feeMicros } = holdRatesOf(input, demand.inputTokens, outputTokens);
  const output = { outputTokens, minOutputTokens: outputTokens, callerSetOutput: true };
  return { ...demand, ...output, inputRate, outputRate, feeMicros };
}

const compact: Operation = {
  ...jsonOperation('responses', "Compact a conversation in OpenAI's Responses dialect", { compacting: true }),
  activity: 'compaction',
  canStream: false,
  isConversation: false,
  // A cache would take the request for one to `/v1/responses`.
  phases: ['entry', 'admission', 'content', 'modelCall'],
  demand: compactionDemand,
};

const count: Operation = {
  ...countOperation('responses', "Count a prompt's tokens in OpenAI's Responses dialect"),
  countsAtProvider: true,
  writeCount: (tokens) => JSON.stringify({ object: 'response.input_tokens', input_tokens: tokens }),
};

export const RESPONSES_OPERATIONS = {
  '/v1/responses/compact': without(compact, ['stream', 'background', 'conversation']),
  '/v1/responses/input_tokens': without(count, ['stream', 'background']),
} satisfies Record<string, Operation>;
