// Chat Completions has one setting for reasoning, and the vendors that copy it have each added their own.
import type { JsonNode } from '../../base/json/node.ts';
import { readThinkingSetting } from '../messages/thinking.ts';
import { readEffort, untranslatable } from '../neutral/reading.ts';
import type { NeutralRequest, Reasoning } from '../neutral/request.ts';

export const REASONING_FIELDS =
  'reasoning_effort thinking reasoning enable_thinking thinking_budget chat_template_kwargs'.split(' ');

const TEMPLATE_SWITCHES = ['enable_thinking', 'thinking'];

function readSwitch(node: JsonNode): Reasoning | undefined {
  return node.present ? { enabled: node.boolean() } : undefined;
}

function readBudget(node: JsonNode): Reasoning | undefined {
  const budgetTokens = node.optional()?.integer(0);
  if (budgetTokens === undefined) return undefined;
  return budgetTokens === 0 ? { enabled: false } : { enabled: true, budgetTokens };
}

/** vLLM and llama.cpp hand these to the model's template, and only the switches mean anything elsewhere. */
function readTemplateSwitches(settings: JsonNode): (Reasoning | undefined)[] {
  const other = settings.keys().find((name) => !TEMPLATE_SWITCHES.includes(name));
  if (other !== undefined) untranslatable(settings.get(other));
  return TEMPLATE_SWITCHES.map((name) => readSwitch(settings.get(name)));
}

/** The first setting that is present says whether the model reasons, and the others add how much. */
export function readChatReasoning(fields: JsonNode): Pick<NeutralRequest, 'reasoning' | 'showsReasoning'> {
  const router = fields.get('reasoning');
  router.optional()?.object();
  const settings = [
    readThinkingSetting(fields.get('thinking')),
    readSwitch(router.get('enabled')),
    readSwitch(fields.get('enable_thinking')),
    ...readTemplateSwitches(fields.get('chat_template_kwargs')),
    readEffort(fields.get('reasoning_effort')),
    readEffort(router.get('effort')),
    readBudget(router.get('max_tokens')),
    readBudget(fields.get('thinking_budget')),
  ].filter((setting) => setting !== undefined);
  const showsReasoning = router.get('exclude').value === true ? false : undefined;
  if (!settings[0]?.enabled) return { reasoning: settings[0], showsReasoning };
  const effort = settings.find((setting) => setting.effort !== undefined)?.effort;
  const budgetTokens = settings.find((setting) => setting.budgetTokens !== undefined)?.budgetTokens;
  return { reasoning: { ...settings[0], effort, budgetTokens }, showsReasoning };
}
