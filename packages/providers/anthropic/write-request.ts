import { embed, unlessEmpty } from '../../base/json/write.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { opaqueUser } from '../../dialects/shared/users.ts';
import { UnsupportedError, type WireTarget } from '../../dialects/wire.ts';
import type { WrittenRequest } from '../written-request.ts';
import { claudeEffort, claudeSampling, claudeSystem, claudeThinking } from './claude.ts';
import { cacheControl, writeBlocks, writeMessages } from './write-messages.ts';

function writeTools({ tools, toolChoice, parallelToolCalls }: NeutralRequest): object {
  if (tools.length === 0) return {};
  const choice =
    typeof toolChoice === 'object'
      ? { type: 'tool', ...toolChoice }
      : { type: toolChoice === 'required' ? 'any' : (toolChoice ?? 'auto') };
  const serial = (parallelToolCalls === false && toolChoice !== 'none') || undefined;
  return {
    tools: tools.map(({ name, description, parameters, strict, cache }) => ({
      name,
      description,
      input_schema: embed(parameters),
      strict,
      cache_control: cacheControl(cache),
    })),
    tool_choice: toolChoice || serial ? { ...choice, disable_parallel_tool_use: serial } : undefined,
  };
}

/** What the model reads, which is also what the count endpoint takes. For `writeJson`. */
export function writePrompt(request: NeutralRequest, model: string, adjust: Adjust): object {
  if (request.frequencyPenalty || request.presencePenalty) {
    throw new UnsupportedError('Anthropic has no `frequency_penalty` or `presence_penalty`');
  }
  if (request.seed !== undefined) adjust('seed');
  if (request.serviceTier) adjust('service_tier');
  const { format } = request;
  const schema = format?.type === 'schema' ? { type: 'json_schema', schema: embed(format.schema) } : undefined;
  const effort = claudeEffort(request, model);
  return {
    model,
    system: unlessEmpty(writeBlocks(claudeSystem(request, adjust))),
    messages: writeMessages(request.messages),
    ...writeTools(request),
    output_config: schema || effort ? { format: schema, effort } : undefined,
  };
}

/** The rest of a request. */
export function writeSettings(request: NeutralRequest, model: string, outputLimit: number, adjust: Adjust): object {
  const thinking = claudeThinking(request, model, outputLimit, adjust);
  const stop = request.stop.filter((sequence) => sequence.trim() !== '');
  // Anthropic refuses a stop sequence that is only white space.
  if (stop.length < request.stop.length) adjust('stop');
  return {
    max_tokens: outputLimit,
    thinking,
    ...claudeSampling(request, model, thinking !== undefined, adjust),
    stop_sequences: unlessEmpty(stop),
    metadata: request.user ? { user_id: opaqueUser(request.user) } : undefined,
    stream: request.stream || undefined,
  };
}

export function writeClaudeRequest(
  request: NeutralRequest,
  { target }: WireTarget,
  adjust: Adjust,
): WrittenRequest & { betas: string[] } {
  return {
    prompt: writePrompt(request, target.model, adjust),
    settings: (outputLimit) => writeSettings(request, target.model, outputLimit, adjust),
    betas: request.betas,
  };
}
