/** Fits the reasoning setting and the tool choice to a model. They are fitted together, since some models refuse the pair. */
import type { ThinkingSwitch } from '../../profiles/fields/openai-style.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { refuses } from '../neutral/fit-request.ts';
import { type FittedReasoning, fitReasoning } from '../neutral/reasoning.ts';
import type { Reasoning, ToolChoice } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';

export interface Controls {
  reasoning: FittedReasoning;
  toolChoice?: ToolChoice;
  /** The names of the only tools to offer, where that has to stand in for the choice. */
  onlyTools?: string[];
}

const SWITCH_FIELDS: Record<ThinkingSwitch, (reasoning: FittedReasoning) => object> = {
  reasoning_effort: ({ thinks }) => (thinks ? {} : { reasoning_effort: 'none' }),
  thinking: ({ thinks }) => ({ thinking: { type: thinks ? 'enabled' : 'disabled' } }),
  enable_thinking: ({ thinks }) => ({ enable_thinking: thinks }),
  'chat_template_kwargs.enable_thinking': ({ thinks }) => ({ chat_template_kwargs: { enable_thinking: thinks } }),
  'chat_template_kwargs.thinking': ({ thinks }) => ({ chat_template_kwargs: { thinking: thinks } }),
  'reasoning.enabled': ({ thinks }) => ({ reasoning: { enabled: thinks } }),
  reasoning: ({ thinks, effort }) => ({ reasoning: effort ? { effort } : { enabled: thinks } }),
};

/** The effort `none` is an error to a model that does not know it, so it is never sent on a guess. */
export function switchesOf({ thinkingSwitches, canStopThinking, thinksByDefault }: ModelProfile): ThinkingSwitch[] {
  if (thinkingSwitches?.length) return thinkingSwitches;
  return canStopThinking && thinksByDefault !== false ? ['reasoning_effort'] : [];
}

function fitThinking(wish: Reasoning | undefined, profile: ModelProfile, adjust: Adjust): FittedReasoning {
  const { thinks, effort } = fitReasoning(wish, profile, adjust);
  if (thinks === false && switchesOf(profile).length === 0) {
    if (profile.thinksByDefault !== false) adjust('thinking');
    return {};
  }
  if (profile.takesEffort !== false) return { thinks, effort };
  if (effort !== undefined && wish?.effort !== undefined) adjust('reasoning_effort');
  return { thinks };
}

function fitToolChoice(
  choice: ToolChoice | undefined,
  profile: ModelProfile,
  adjust: Adjust,
): Omit<Controls, 'reasoning'> {
  if (profile.ignoresToolChoice && choice === 'none') return { onlyTools: [] };
  if (!isForced(choice)) return { toolChoice: choice };
  const onlyTools = typeof choice === 'object' ? [choice.name] : undefined;
  if (profile.ignoresToolChoice || refuses(profile, 'forcedTool')) {
    adjust('tool_choice');
    // A model that refuses the choice may still need every tool that its history names.
    return { toolChoice: 'auto', onlyTools: profile.ignoresToolChoice ? onlyTools : undefined };
  }
  return profile.namedToolChoice === false ? { toolChoice: 'required', onlyTools } : { toolChoice: choice };
}

function isForced(choice: ToolChoice | undefined): boolean {
  return choice === 'required' || typeof choice === 'object';
}

/** Where a model cannot both think and be forced, the tool wins if it can: the caller's program depends on that. */
export function fitControls(
  wish: { reasoning?: Reasoning; toolChoice?: ToolChoice },
  profile: ModelProfile,
  adjust: Adjust,
): Controls {
  const reasoning = fitThinking(wish.reasoning, profile, adjust);
  const tools = fitToolChoice(wish.toolChoice, profile, adjust);
  const thinks = reasoning.thinks ?? profile.thinksByDefault;
  if (!thinks || !isForced(tools.toolChoice) || profile.forcesToolsWhileThinking !== false)
    return { reasoning, ...tools };
  const canStop = profile.canStopThinking !== false && switchesOf(profile).length > 0;
  adjust(canStop ? 'thinking' : 'tool_choice');
  return canStop ? { reasoning: { thinks: false }, ...tools } : { reasoning, toolChoice: 'auto' };
}

/** The profile as it holds on Chat Completions. */
export function onChat(profile: ModelProfile): ModelProfile {
  const efforts = profile.chatRefusesMaxEffort && profile.efforts?.filter((effort) => effort !== 'max');
  return efforts && efforts.length > 0 ? { ...profile, efforts } : profile;
}

/** The members of a Chat request that ask for this reasoning. */
export function thinkingFields(reasoning: FittedReasoning, profile: ModelProfile): Record<string, unknown> {
  const switches = switchesOf(profile);
  const { thinks, effort } = reasoning;
  if (switches.includes('reasoning') && (thinks !== undefined || effort))
    return { ...SWITCH_FIELDS.reasoning(reasoning) };
  // A model that always thinks may refuse even the switch that says so.
  const sent = thinks === undefined || profile.canStopThinking === false ? [] : switches;
  return Object.assign(
    effort ? { reasoning_effort: effort } : {},
    ...sent.map((name) => SWITCH_FIELDS[name](reasoning)),
  );
}
