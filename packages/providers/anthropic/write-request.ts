import { embed, unlessEmpty } from '../../base/json/write.ts';
import { type MapKey, mapKey } from '../../base/map-key.ts';
import type { NeutralRequest, UserPart } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { opaqueUser } from '../../dialects/shared/users.ts';
import { UnsupportedError, type WireTarget } from '../../dialects/wire.ts';
import type { WrittenRequest } from '../written-request.ts';
import { claudeReasoning, claudeSampling, fitClaudeRequest, stopSequences } from './claude.ts';
import { cacheControl, toolsLoadedBy, writeBlocks, writeMessages } from './write-messages.ts';

/** Bedrock and Vertex defer tools only with this flag. */
const CLOUD_TOOL_SEARCH_FLAG = 'tool-search-tool-2025-10-19';

/** The tools that a part loads in words only, which is not enough to show a deferred tool. */
function toolsOnlyMentioned(part: UserPart): string[] {
  if (part.type === 'text') return part.loadsTools ?? [];
  return part.type === 'toolResult' && toolsLoadedBy(part).length === 0 ? part.content.flatMap(toolsOnlyMentioned) : [];
}

export function deferredTools({ tools, messages, toolChoice }: NeutralRequest, { profile }: WireTarget): Set<MapKey> {
  const deferred = new Set(
    tools.filter((tool) => profile.defersTools && tool.isDeferred).map(({ name }) => mapKey(name)),
  );
  if (deferred.size === 0) return deferred;
  const shown = new Set<MapKey>();
  for (const part of messages.flatMap((message) => (message.role === 'user' ? message.parts : []))) {
    if (part.type === 'toolResult') for (const name of toolsLoadedBy(part)) shown.add(mapKey(name));
    for (const key of toolsOnlyMentioned(part).map(mapKey)) if (!shown.has(key)) deferred.delete(key);
  }
  if (typeof toolChoice === 'object') deferred.delete(mapKey(toolChoice.name));
  // Anthropic refuses a list in which every tool is deferred.
  return deferred.size < tools.length ? deferred : new Set();
}

function writeTools({ tools, toolChoice, parallelToolCalls }: NeutralRequest, deferred: Set<MapKey>): object {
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
      ...(deferred.has(mapKey(name)) ? { defer_loading: true } : { cache_control: cacheControl(cache) }),
    })),
    tool_choice: toolChoice || serial ? { ...choice, disable_parallel_tool_use: serial } : undefined,
  };
}

function outputConfig({ format }: NeutralRequest, effort: string | undefined): object | undefined {
  const schema = format?.type === 'schema' ? { type: 'json_schema', schema: embed(format.schema) } : undefined;
  return schema || effort ? { format: schema, effort } : undefined;
}

function checkSettings(request: NeutralRequest, adjust: Adjust): void {
  if (request.frequencyPenalty || request.presencePenalty) {
    throw new UnsupportedError('Anthropic has no `frequency_penalty` or `presence_penalty`');
  }
  if (request.seed !== undefined) adjust('seed');
  if (request.serviceTier) adjust('service_tier');
}

/** `betas` are the caller's flags and those that the body needs. */
export function writeClaudeRequest(
  asked: NeutralRequest,
  target: WireTarget,
  adjust: Adjust,
): WrittenRequest & { betas: string[] } {
  checkSettings(asked, adjust);
  const { profile, provider } = target;
  const request = fitClaudeRequest(asked, profile, adjust);
  const reasoning = claudeReasoning(request, profile, adjust);
  const deferred = deferredTools(request, target);
  const needsFlag = deferred.size > 0 && ['bedrock', 'vertex'].includes(provider.api);
  return {
    betas: needsFlag ? [...new Set([...request.betas, CLOUD_TOOL_SEARCH_FLAG])] : request.betas,
    prompt: {
      model: target.target.model,
      system: unlessEmpty(writeBlocks(request.system)),
      ...writeTools(request, deferred),
      messages: writeMessages(request.messages, { takesSystemTurns: profile.takesSystemTurns === true, deferred }),
      output_config: outputConfig(request, reasoning.effort),
    },
    settings(outputLimit) {
      const thinking = reasoning.thinking(outputLimit);
      return {
        max_tokens: outputLimit,
        thinking,
        stop_sequences: stopSequences(request, adjust),
        ...claudeSampling(request, profile, thinking, adjust),
        metadata: request.user ? { user_id: opaqueUser(request.user) } : undefined,
        stream: request.stream || undefined,
      };
    },
  };
}
