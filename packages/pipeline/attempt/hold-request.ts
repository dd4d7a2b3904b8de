import { cleanLabel } from '../../base/text.ts';
import type { Demand } from '../../contracts/commands.ts';
import { type CallerRequest, type Exchange, UnsupportedError } from '../../dialects/wire.ts';
import type { ModelCall, Services } from '../call.ts';
import type { HoldRequest } from '../meter/hold.ts';
import type { Target } from '../resolve/routes.ts';
import { countForHold } from '../upstream/count.ts';

const FORMAT_FIELDS = [
  'response_format',
  'text',
  'output_config',
  'output_format',
  'generationConfig',
  'generation_config',
];

/** Gemini and Converse bill an output schema, which their count endpoints are not sent. */
function schemaTokenBound({ body: { contentSummary, latin1View } }: CallerRequest): number {
  if (!contentSummary.structured) return 0;
  return FORMAT_FIELDS.reduce((bytes, name) => bytes + (latin1View.get(name).optional()?.raw().length ?? 0), 0);
}

/** Throws `UnsupportedError` where the call would be charged too little, or nothing. */
function checkChargeable({ incoming, meter }: ModelCall, { prices }: Target, { ceiling }: Demand): void {
  const { task } = incoming.operation;
  const measure = prices.measureOf(task);
  if (measure === undefined)
    throw new UnsupportedError(`its price has no rate for ${task}: add ${prices.keysToAdd(task)}`);
  const needsLines = measure.unit?.rate || (ceiling?.usage.imageInputTokens && ceiling.rates.imageInput);
  if (!needsLines || meter.chargesLines) return;
  throw new UnsupportedError('this cluster cannot charge its price until an operator runs "tollgate upgrade"');
}

/** What one attempt asks the meter to hold. Throws `UnsupportedError`. */
export function holdRequestOf(services: Services, call: ModelCall, target: Target, exchange: Exchange): HoldRequest {
  const {
    request,
    incoming: { operation, caller },
  } = call;
  if (request.isBackground) services.jobs.checkRules(caller);
  const { serviceTier } = request.priceFactors;
  const input = { request, caller, target, exchange, task: operation.task, storedTokens: call.storedTokens };
  const demand = operation.demand(input);
  checkChargeable(call, target, demand);
  return {
    // Adding fields to a leading spread gives each object a hidden class of its own, which slows all that read it.
    labels: Object.assign({}, call.labels, {
      provider: target.providerName,
      providerModel: target.target.model,
      serviceTierAsked: serviceTier && cleanLabel(serviceTier),
    }),
    demand,
    leaseMs: call.routes.config.holdLease,
    caps: call.caps,
    draw: call.incoming.draw,
    async recount() {
      const counted = await countForHold(services, { call, target, exchange });
      // A provider that counts knows what it has stored.
      const uncounted = target.tokenizer === 'endpoint' ? schemaTokenBound(request) : (call.storedTokens ?? 0);
      return operation.demand({
        ...input,
        countedTokens: counted === undefined ? demand.inputTokens : counted + uncounted,
      });
    },
  };
}
