/** Changes the settings of a request that passes through, where the model would refuse or ignore OpenAI's spelling. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { EFFORTS } from '../../profiles/fields/generation.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import type { Reasoning, ToolChoice } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';
import type { WireTarget } from '../wire.ts';
import { fitControls, onChat, switchesOf, thinkingFields } from './controls.ts';
import { refuses } from './targets.ts';

/** The vendors' own switches. */
const SWITCH_MEMBERS = ['thinking', 'enable_thinking', 'chat_template_kwargs', 'reasoning'];

/** The caller's wish, by OpenAI's field or else by Anthropic's. It never throws: the provider judges the rest. */
export function reasoningWish(fields: JsonNode): Reasoning | undefined {
  const effort = fields.get('reasoning_effort').asString();
  const type = fields.get('thinking').get('type').asString();
  if (effort === 'none' || type === 'disabled') return { enabled: false };
  if (effort === undefined && type === undefined) return undefined;
  return { enabled: true, effort, budgetTokens: fields.get('thinking').get('budget_tokens').asNumber() };
}

export function toolChoiceOf(fields: JsonNode): ToolChoice | undefined {
  const choice = fields.get('tool_choice');
  const name = choice.get('function').get('name').asString();
  if (name !== undefined) return { name };
  return choice.value === 'required' || choice.value === 'none' ? choice.value : undefined;
}

/** A caller who uses a vendor's own switch knows which server answers. */
function usesOwnSwitch(fields: JsonNode, profile: ModelProfile): boolean {
  const hasOther = profile.thinkingSwitches !== undefined && !profile.thinkingSwitches.includes('thinking');
  return SWITCH_MEMBERS.some((name) => fields.get(name).present && !(name === 'thinking' && hasOther));
}

/** False if the request can stay as it is, or if too little is known about the model to improve it. */
function needsRewriting(fields: JsonNode, { enabled, effort }: Reasoning, profile: ModelProfile): boolean {
  const switches = switchesOf(profile);
  // OpenRouter translates `reasoning_effort` itself.
  if (switches.includes('reasoning') || (profile.thinking === undefined && switches.length === 0)) return false;
  if (fields.get('thinking').present || !enabled) return true;
  // Any other word may be the vendor's own, as Groq's `default` is.
  if (!EFFORTS.some((known) => known === effort)) return false;
  if (profile.thinking === 'none' || profile.takesEffort === false) return true;
  const isTaken = profile.efforts?.some((taken) => taken === effort) ?? true;
  return !isTaken || (profile.thinksByDefault === false && !switches.includes('reasoning_effort'));
}

/** Returns the names of the members to remove. */
function replaceThinking(fields: JsonNode, splice: Splice, written: Record<string, unknown>): string[] {
  for (const [name, value] of Object.entries(written)) splice.set(fields, name, JSON.stringify(value));
  return ['reasoning_effort', 'thinking'].filter((name) => !(name in written));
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

function repairControls(fields: JsonNode, splice: Splice, profile: ModelProfile, adjust: Adjust): string[] {
  const isOwn = usesOwnSwitch(fields, profile);
  const wish = isOwn ? undefined : reasoningWish(fields);
  const reasoning = wish && needsRewriting(fields, wish, profile) ? wish : undefined;
  const toolChoice = validChoice(fields);
  if (reasoning === undefined && toolChoice === undefined) return [];
  // What the caller has set by itself, or left to OpenRouter, stands.
  const stands = isOwn || (wish?.enabled === false && reasoning === undefined);
  const fitted = fitControls(
    { reasoning, toolChoice },
    stands ? { ...profile, forcesToolsWhileThinking: true } : profile,
    adjust,
  );
  if (fitted.toolChoice && fitted.toolChoice !== toolChoice) {
    splice.replace(fields.get('tool_choice'), JSON.stringify(fitted.toolChoice));
  }
  const isRewritten = reasoning !== undefined || fitted.reasoning.thinks === false;
  return [
    ...(isRewritten ? replaceThinking(fields, splice, thinkingFields(fitted.reasoning, profile)) : []),
    ...(fitted.onlyTools ? narrowTools(fields, splice, fitted.onlyTools) : []),
  ];
}

/** Returns the names of the members to remove, which a splice must be told all at once. */
export function repairSettings(fields: JsonNode, splice: Splice, target: WireTarget, adjust: Adjust): string[] {
  const unwanted = repairControls(fields, splice, onChat(target.profile), adjust);
  if (refuses(target, 'stop') && fields.get('stop').present) {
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
