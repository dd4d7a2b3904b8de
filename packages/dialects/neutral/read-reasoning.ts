/** Reads each dialect's reasoning settings, and names those that no other vendor has. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Adjust } from '../provider.ts';
import { asksForSomething } from './reading.ts';
import type { Reasoning } from './reasoning.ts';

/** `between_tools` is the switch of the models that refuse `disabled`. */
const THINKING_OFF = new Set(['disabled', 'between_tools']);

function nameOthers(settings: JsonNode, known: string[], adjust: Adjust): void {
  for (const name of settings.keys()) {
    const setting = settings.get(name);
    if (!known.includes(name) && asksForSomething(setting) && setting.value !== 'auto') adjust(setting.path);
  }
}

/** A later wish beats an earlier one, setting by setting. */
function combine(...wishes: Reasoning[]): Reasoning | undefined {
  const settings = wishes.flatMap((wish) => Object.entries(wish)).filter(([, value]) => value !== undefined);
  return settings.length > 0 ? Object.fromEntries(settings) : undefined;
}

function readEffort(node: JsonNode): Reasoning {
  const effort = node.optional()?.string();
  if (effort === undefined) return {};
  return effort === 'none' ? { enabled: false } : { enabled: true, effort };
}

function readThinking(thinking: JsonNode, adjust: Adjust): Reasoning {
  if (!thinking.present) return {};
  nameOthers(thinking, ['type', 'budget_tokens', 'display'], adjust);
  if (THINKING_OFF.has(thinking.get('type').string())) return { enabled: false };
  const asked = thinking.get('display').optional()?.string();
  const display = asked === 'summarized' || asked === 'omitted' ? asked : undefined;
  if (display !== asked) adjust('thinking.display');
  return { enabled: true, budgetTokens: thinking.get('budget_tokens').optional()?.integer(0), display };
}

/** An effort by itself does not switch Claude's thinking on. */
export function readMessagesReasoning(fields: JsonNode, adjust: Adjust): Reasoning | undefined {
  const effort = fields.get('output_config').get('effort').optional()?.string();
  return combine(readThinking(fields.get('thinking'), adjust), { effort });
}

/** Clients of compatible vendors send Anthropic's `thinking` beside the effort. */
export function readChatReasoning(fields: JsonNode, adjust: Adjust): Reasoning | undefined {
  const byEffort = readEffort(fields.get('reasoning_effort'));
  const byThinking = readThinking(fields.get('thinking'), adjust);
  const disagree = byEffort.enabled !== undefined && byThinking.enabled === !byEffort.enabled;
  if (!disagree) return combine(byEffort, byThinking);
  adjust('reasoning_effort');
  return byThinking;
}

export function readResponsesReasoning(fields: JsonNode, adjust: Adjust): Reasoning | undefined {
  const reasoning = fields.get('reasoning');
  nameOthers(reasoning, ['effort', 'summary', 'generate_summary'], adjust);
  const summary = (reasoning.get('summary').optional() ?? reasoning.get('generate_summary')).optional()?.string();
  if (summary === undefined) return combine(readEffort(reasoning.get('effort')));
  // Other vendors have summaries of one length.
  if (summary !== 'auto' && summary !== 'none') adjust('reasoning.summary');
  return combine(readEffort(reasoning.get('effort')), { display: summary === 'none' ? 'omitted' : 'summarized' });
}
