import { unlessEmpty } from '../../base/json/write.ts';
import { mapKey } from '../../base/map-key.ts';
import { type Controls, fitControls } from '../chat/controls.ts';
import { isCompatibleServer } from '../chat/targets.ts';
import { textOf } from '../chat/write-content.ts';
import {
  fitRefusals,
  offeredTools,
  writeCacheKey,
  writeFormat,
  writeFunction,
  writePenalties,
  writeSampling,
} from '../chat/write-request.ts';
import type { NeutralRequest, Tool } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';
import { opaqueUser } from '../shared/users.ts';
import type { WireTarget } from '../wire.ts';
import { developerMessage, writeInput } from './write-input.ts';

/** Here a function is strict unless it says otherwise. */
function writeTool(tool: Tool, adjust: Adjust): object {
  const written = writeFunction(tool, adjust);
  return { type: 'function', ...written, strict: written.strict ?? false };
}

/** A deferred tool is written where the conversation loads it, so that what comes before stays cached. */
function writeConversation(request: NeutralRequest, controls: Controls, target: WireTarget, adjust: Adjust): object {
  const { toolChoice } = controls;
  const { defersTools, instructionsAsInput } = target.profile;
  const tools = offeredTools(request, controls);
  const waits = ({ name, isDeferred }: Tool): boolean =>
    defersTools === true && isDeferred === true && !(typeof toolChoice === 'object' && toolChoice.name === name);
  const waiting = new Map(tools.filter(waits).map((tool) => [mapKey(tool.name), tool]));
  const input = writeInput(request.messages, target, (names) =>
    names.flatMap((name) => {
      const tool = waiting.get(mapKey(name));
      waiting.delete(mapKey(name));
      return tool ? writeTool(tool, adjust) : [];
    }),
  );
  const text = textOf(request.system, '\n\n');
  const leadsInput = instructionsAsInput && text !== '';
  return {
    instructions: leadsInput ? undefined : text || undefined,
    input: leadsInput ? [developerMessage([{ type: 'text', text }]), ...input] : input,
    tools: unlessEmpty(tools.filter((tool) => !waits(tool)).map((tool) => writeTool(tool, adjust))),
    ...(tools.length > waiting.size && {
      tool_choice: typeof toolChoice === 'object' ? { type: 'function', ...toolChoice } : toolChoice,
      parallel_tool_calls: request.parallelToolCalls,
    }),
  };
}

function writeReasoning({ reasoning }: Controls, request: NeutralRequest, { profile }: WireTarget): object | undefined {
  if (reasoning.thinks === false) return { effort: 'none' };
  const summary = request.showsReasoning && (reasoning.thinks ?? profile.thinksByDefault) ? 'auto' : undefined;
  return reasoning.effort || summary ? { effort: reasoning.effort, summary } : undefined;
}

/** Everything but the output limit, for `writeJson`. The route has no stop sequences, penalties or seed. */
export function writeResponsesRequest(given: NeutralRequest, target: WireTarget, adjust: Adjust): object {
  const request = fitRefusals(given, target, adjust);
  if (request.seed !== undefined) adjust('seed');
  const format = request.format && writeFormat(request.format, adjust);
  const controls = fitControls(request, target.profile, adjust);
  const encrypts = target.profile.thinking !== 'none' && !isCompatibleServer(target);
  return {
    model: target.target.model,
    ...writeConversation(request, controls, target, adjust),
    ...writeSampling(request, target, adjust),
    ...writePenalties(request, true, adjust),
    text: format && { format: { type: format.type, ...format.json_schema } },
    reasoning: writeReasoning(controls, request, target),
    store: false,
    include: encrypts ? ['reasoning.encrypted_content'] : undefined,
    user: request.user && opaqueUser(request.user),
    prompt_cache_key: writeCacheKey(request, target),
    service_tier: request.serviceTier,
    stream: request.stream || undefined,
  };
}
