import { unlessEmpty } from '../../base/json/write.ts';
import { fitSampling, type Sampling } from '../../dialects/neutral/fit-request.ts';
import { fitReasoning } from '../../dialects/neutral/reasoning.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import type { WireTarget } from '../../dialects/wire.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { claudeReasoning, claudeSampling, stopSequences } from '../anthropic/claude.ts';
import { familyOf } from './families.ts';

/** `own` holds what Converse hands to the model unread. */
interface ModelSettings {
  sampling: Sampling;
  own: object;
}

function claudeSettings(
  request: NeutralRequest,
  target: WireTarget,
  outputLimit: number,
  adjust: Adjust,
): ModelSettings {
  const { betas } = request;
  const reasoning = claudeReasoning(request, target.profile, adjust);
  const { effort } = reasoning;
  const thinking = reasoning.thinking(outputLimit);
  const sampling = claudeSampling(request, target.profile, thinking, adjust);
  // Bedrock refuses a flag that it does not know.
  const flags = betas.filter((flag) => target.target.betas?.includes(flag));
  if (flags.length < betas.length) adjust('anthropic-beta');
  return {
    sampling,
    own: { thinking, output_config: effort && { effort }, top_k: sampling.top_k, anthropic_beta: unlessEmpty(flags) },
  };
}

function reasoningFields({ reasoning, showsReasoning }: NeutralRequest, profile: ModelProfile, adjust: Adjust): object {
  const field = profile.converseEffortField;
  if (field === undefined) {
    if (reasoning && (reasoning.enabled || profile.thinksByDefault)) adjust('thinking');
    return {};
  }
  const { thinks, effort } = fitReasoning(reasoning, profile, adjust);
  // None of these fields says whether the reasoning is shown.
  if (thinks && showsReasoning !== undefined) adjust('thinking.display');
  if (field === 'reasoningConfig')
    return { [field]: thinks ? { type: 'enabled', maxReasoningEffort: effort } : undefined };
  const level = thinks === false ? 'none' : effort;
  return { [field]: field === 'reasoning' ? level && { effort: level } : level };
}

function otherSettings(request: NeutralRequest, profile: ModelProfile, adjust: Adjust): ModelSettings {
  const sampling = fitSampling(request, profile, adjust, ({ temperature, top_p }) => ({
    temperature: temperature && Math.min(temperature, 1),
    top_p,
  }));
  return { sampling, own: reasoningFields(request, profile, adjust) };
}

/** The part of a request that depends on the output limit. */
export function writeSettings(
  request: NeutralRequest,
  target: WireTarget,
  outputLimit: number,
  adjust: Adjust,
): object {
  const { own, sampling } =
    familyOf(target.profile) === 'claude'
      ? claudeSettings(request, target, outputLimit, adjust)
      : otherSettings(request, target.profile, adjust);
  const { temperature, top_p: topP } = sampling;
  const inferenceConfig = { maxTokens: outputLimit, temperature, topP, stopSequences: stopSequences(request, adjust) };
  if (request.seed !== undefined) adjust('seed');
  return {
    inferenceConfig,
    additionalModelRequestFields: Object.values(own).some((value) => value !== undefined) ? own : undefined,
    serviceTier: request.serviceTier && { type: request.serviceTier },
  };
}
