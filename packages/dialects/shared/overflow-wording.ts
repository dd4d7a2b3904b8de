/** How each dialect says that a request does not fit the context. Coding agents compact only on these very words. */
import type { CallError, ContextOverflow } from '../../base/errors.ts';

/** With less room than this for its answer, a client does better to compact than to lower its output limit. */
const MIN_USEFUL_OUTPUT_TOKENS = 4_096;

const TOO_LONG = 'prompt is too long';

function inAnthropicWords({ inputTokens, outputTokens = 0, contextTokens }: ContextOverflow, message: string): string {
  if (inputTokens === undefined || contextTokens === undefined || inputTokens + outputTokens <= contextTokens)
    return message.startsWith(TOO_LONG) ? message : `${TOO_LONG}: ${message}`;
  if (contextTokens - inputTokens >= MIN_USEFUL_OUTPUT_TOKENS) {
    const sum = `${inputTokens} + ${outputTokens} > ${contextTokens}`;
    return `input length and \`max_tokens\` exceed context limit: ${sum}, decrease input length or \`max_tokens\` and try again`;
  }
  const tokens = inputTokens > contextTokens ? inputTokens : inputTokens + outputTokens;
  return `${TOO_LONG}: ${tokens} tokens > ${contextTokens} maximum`;
}

/** The fields to replace in a Messages error that has `details.overflow`. */
export function anthropicOverflow({ message, details }: CallError): object {
  return { message: inAnthropicWords(details.overflow ?? {}, message) };
}

/** The same for OpenAI's dialects. */
export function openAiOverflow(): object {
  return { code: 'context_length_exceeded' };
}
