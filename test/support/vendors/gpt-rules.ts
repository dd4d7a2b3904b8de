/** What OpenAI's reasoning models refuse, by the errors that its API gives. */
import type { Json } from '../json.ts';
import { demandCoded } from './coded-rejection.ts';
import { demand } from './vendor.ts';

const RESPONSES_ONLY = /^(?:gpt-5|o\d).*-(?:pro|codex)|^gpt-[\d.]+-cyber/;
const REASONS = /^(?:o\d|gpt-[56](?!-chat))/;

/** The first match holds. */
const EFFORTS: [RegExp, string][] = [
  [/^o\d/, 'low medium high'],
  [/^gpt-5-pro/, 'high'],
  [/^gpt-5\.\d-pro/, 'medium high xhigh'],
  [/^gpt-5(?:$|-)/, 'minimal low medium high'],
  [/^gpt-5\.1/, 'none low medium high'],
  [/^gpt-5\.[2-5]/, 'none low medium high xhigh'],
  [/astra|^gpt-6\.\d-sol|cyber/, 'low medium high xhigh max'],
  [/^gpt-[56]/, 'none low medium high xhigh max'],
  [/^gpt-4/, ''],
];

function checkReasoning(body: Json, effort: string | undefined, isChat: boolean) {
  const efforts = EFFORTS.find(([models]) => models.test(body.model))?.[1].split(' ');
  const isTaken = !effort || !efforts || (efforts.includes(effort) && !(isChat && effort === 'max'));
  demandCoded(isTaken, `Unsupported value: '${effort}' is not supported with this model.`, 'unsupported_value');
  const reasons = REASONS.test(body.model) && effort !== 'none' && (effort || !/^gpt-5\.[1-4]/.test(body.model));
  for (const name of reasons ? ['top_p', 'frequency_penalty', 'presence_penalty'] : []) refuse(body, name);
}

function refuse(body: Json, name: string) {
  const message = `Unsupported parameter: '${name}' is not supported with this model.`;
  demandCoded(body[name] == null, message, 'unsupported_parameter');
}

export function checkGptChat(body: Json) {
  const { model, reasoning_effort: effort } = body;
  demand(
    !RESPONSES_ONLY.test(model),
    'This model is only supported in v1/responses and not in v1/chat/completions.',
    404,
  );
  checkReasoning(body, effort, true);
  if (REASONS.test(model)) refuse(body, 'max_tokens');
  if (REASONS.test(model) && !/^(?:o1|o3-mini)/.test(model)) refuse(body, 'stop');
  const reasons = effort ? effort !== 'none' && /^gpt-(?:5\.[4-9]|6)/.test(model) : /^gpt-(?:5\.6|6)/.test(model);
  demand(
    !(reasons && body.tools),
    `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. Please use /v1/responses instead.`,
  );
}

export function checkGptResponses(body: Json) {
  checkReasoning(body, body.reasoning?.effort, false);
}
