import { unlessEmpty } from '../../base/json/write.ts';
import type { TargetConfig } from '../../config/schema/models.ts';
import { reasoningEffort } from '../../dialects/neutral/reasoning.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { claudeEffort, claudeSampling, claudeThinking } from '../anthropic/claude.ts';
import { familyOf } from './families.ts';

/** `own` holds what Converse hands to the model unread. */
interface ModelSettings {
  temperature?: number;
  topP?: number;
  own: object;
}

function claudeSettings(
  request: NeutralRequest,
  target: TargetConfig,
  outputLimit: number,
  adjust: Adjust,
): ModelSettings {
  const { betas } = request;
  const thinking = claudeThinking(request, target.model, outputLimit, adjust);
  const sampling = claudeSampling(request, target.model, thinking !== undefined, adjust);
  const effort = claudeEffort(request, target.model);
  // Bedrock refuses a flag that it does not know.
  const flags = betas.filter((flag) => target.betas?.includes(flag));
  if (flags.length < betas.length) adjust('anthropic-beta');
  return {
    temperature: sampling.temperature,
    topP: sampling.top_p,
    own: { thinking, output_config: effort && { effort }, top_k: sampling.top_k, anthropic_beta: unlessEmpty(flags) },
  };
}

function reasoningFields({ reasoning }: NeutralRequest, model: string, adjust: Adjust): object {
  if (!reasoning?.enabled) return {};
  const effort = reasoningEffort(reasoning);
  if (familyOf(model) === 'gpt') return { reasoning_effort: effort };
  if (!model.includes('amazon.nova-2')) {
    adjust('thinking');
    return {};
  }
  // At high effort Nova refuses an output limit, and the hold needs one.
  if (effort === 'high') adjust('reasoning_effort');
  return { reasoningConfig: { type: 'enabled', maxReasoningEffort: effort === 'high' ? 'medium' : effort } };
}

function otherSettings(request: NeutralRequest, model: string, adjust: Adjust): ModelSettings {
  const temperature = request.temperature && Math.min(request.temperature, 1);
  if (temperature !== request.temperature) adjust('temperature');
  if (request.topK !== undefined) adjust('top_k');
  return { temperature, topP: request.topP, own: reasoningFields(request, model, adjust) };
}

/** The part of a request that depends on the output limit. */
export function writeSettings(
  request: NeutralRequest,
  target: TargetConfig,
  outputLimit: number,
  adjust: Adjust,
): object {
  const { own, ...sampling } =
    familyOf(target.model) === 'claude'
      ? claudeSettings(request, target, outputLimit, adjust)
      : otherSettings(request, target.model, adjust);
  const stopSequences = unlessEmpty(request.stop.filter((sequence) => sequence.trim() !== ''));
  if ((stopSequences?.length ?? 0) < request.stop.length) adjust('stop');
  if (request.seed !== undefined) adjust('seed');
  return {
    inferenceConfig: { maxTokens: outputLimit, ...sampling, stopSequences },
    additionalModelRequestFields: Object.values(own).some((value) => value !== undefined) ? own : undefined,
    serviceTier: request.serviceTier && { type: request.serviceTier },
  };
}
