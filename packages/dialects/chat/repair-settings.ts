/** Changes the settings of a request that passes through, where the model would refuse or ignore OpenAI's spelling. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { EFFORTS } from '../../profiles/fields/generation.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { refuses } from '../neutral/fit-request.ts';
import type { FittedReasoning } from '../neutral/reasoning.ts';
import type { Reasoning, ToolChoice } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';
import type { WireTarget } from '../wire.ts';
import { fitControls, onChat, switchesOf, thinkingFields } from './controls.ts';
import { REASONING_FIELDS, readChatReasoning } from './read-reasoning.ts';
import { isCompatibleServer } from './targets.ts';

/** The members that only some vendors know. */
const VENDOR_MEMBERS = REASONING_FIELDS.filter((name) => name !== 'reasoning_effort');

/** The caller's wish, in any vendor's spelling. A setting that cannot be read is the provider's to judge. */
export function reasoningWish(fields: JsonNode): Reasoning | undefined {
  if (!REASONING_FIELDS.some((name) => fields.get(name).present)) return undefined;
  try {
    return readChatReasoning(fields).reasoning;
  } catch {
    return undefined;
  }
}

export function toolChoiceOf(fields: JsonNode): ToolChoice | undefined {
  const choice = fields.get('tool_choice');
  const name = choice.get('function').get('name').asString();
  if (name !== undefined) return { name };
  return choice.value === 'required' || choice.value === 'none' ? choice.value : undefined;
}

/** A caller who uses the vendor's own switch knows which server answers. */
function usesOwnSwitch(fields: JsonNode, { thinkingSwitches }: ModelProfile): boolean {
  const isOwn = (name: string): boolean => thinkingSwitches?.some((own) => own.split('.')[0] === name) ?? true;
  return VENDOR_MEMBERS.some((name) => fields.get(name).present && isOwn(name));
}

/** The members that cannot stay. A server that is not known to be strict may have a use for the others. */
function refusedMembers(target: WireTarget): string[] {
  return isCompatibleServer(target) && !target.profile.refusesExtraMembers ? ['thinking'] : VENDOR_MEMBERS;
}

/** False if the request can stay as it is, or if too little is known about the model to improve it. */
function needsRewriting(fields: JsonNode, { enabled, effort }: Reasoning, target: WireTarget): boolean {
  const profile = onChat(target.profile);
  const switches = switchesOf(profile);
  if (profile.thinking === undefined && switches.length === 0) return false;
  if (refusedMembers(target).some((name) => fields.get(name).present)) return true;
  const hasEffort = fields.get('reasoning_effort').present;
  // OpenRouter translates `reasoning_effort` itself.
  if (hasEffort && switches.includes('reasoning')) return false;
  if (!enabled || !hasEffort) return !enabled;
  // Any other word may be the vendor's own, as Groq's `default` is.
  if (!EFFORTS.some((known) => known === effort)) return false;
  if (profile.thinking === 'none' || profile.takesEffort === false) return true;
  const isTaken = profile.efforts?.some((taken) => taken === effort) ?? true;
  return !isTaken || (profile.thinksByDefault === false && !switches.includes('reasoning_effort'));
}

/** Returns the names of the members to remove. */
function replaceThinking(fields: JsonNode, splice: Splice, reasoning: FittedReasoning, target: WireTarget): string[] {
  const written = thinkingFields(reasoning, target.profile);
  for (const [name, value] of Object.entries(written)) splice.set(fields, name, JSON.stringify(value));
  return ['reasoning_effort', ...refusedMembers(target)].filter((name) => !(name in written));
}

/** Returns the names of the members to remove. */
function narrowTools(fields: JsonNode, splice: Splice, onlyTools: string[]): string[] {
  if (onlyTools.length === 0) return ['tools', 'tool_choice', 'parallel_tool_calls'];
  splice.removeItems(fields.get('tools'), (tool) => !onlyTools.includes(nameOf(tool)));
  return [];
}

function nameOf(tool: JsonNode): string {
  return tool.get('function').get('name').asString() ?? '';
}

/** A choice that names no offered tool is the provider's to refuse. */
function validChoice(fields: JsonNode): ToolChoice | undefined {
  const choice = toolChoiceOf(fields);
  if (typeof choice !== 'object') return choice;
  return fields.get('tools').asArray().map(nameOf).includes(choice.name) ? choice : undefined;
}

function repairControls(fields: JsonNode, splice: Splice, target: WireTarget, adjust: Adjust): string[] {
  const { profile } = target;
  const isOwn = usesOwnSwitch(fields, profile);
  const wish = isOwn ? undefined : reasoningWish(fields);
  const reasoning = wish && needsRewriting(fields, wish, target) ? wish : undefined;
  const toolChoice = validChoice(fields);
  if (reasoning === undefined && toolChoice === undefined) return [];
  // Reasoning that the caller has switched by itself, or left to OpenRouter, is not turned off for a forced tool.
  const stands = isOwn || (wish?.enabled === false && reasoning === undefined);
  const assumed = stands ? { ...profile, forcesToolsWhileThinking: true } : profile;
  const fitted = fitControls({ reasoning, toolChoice }, onChat(assumed), adjust);
  if (fitted.toolChoice && fitted.toolChoice !== toolChoice) {
    splice.replace(fields.get('tool_choice'), JSON.stringify(fitted.toolChoice));
  }
  const isRewritten = reasoning !== undefined || fitted.reasoning.thinks === false;
  return [
    ...(isRewritten ? replaceThinking(fields, splice, fitted.reasoning, target) : []),
    ...(fitted.onlyTools ? narrowTools(fields, splice, fitted.onlyTools) : []),
  ];
}

/** Returns the names of the members to remove. */
export function repairSettings(fields: JsonNode, splice: Splice, target: WireTarget, adjust: Adjust): string[] {
  const unwanted = repairControls(fields, splice, target, adjust);
  if (refuses(target.profile, 'stop') && fields.get('stop').present) {
    adjust('stop');
    unwanted.push('stop');
  }
  const seed = fields.get('seed');
  if (target.profile.seedField === 'random_seed' && seed.asNumber() !== undefined) {
    splice.set(fields, 'random_seed', seed.raw());
    unwanted.push('seed');
  }
  return unwanted;
}
