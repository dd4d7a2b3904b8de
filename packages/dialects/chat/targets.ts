import type { ModelProfile } from '../../profiles/schema.ts';
import type { WireTarget } from '../wire.ts';

/* What the servers that speak Chat Completions accept. */

type LimitField = 'max_tokens' | 'max_completion_tokens';

/** The first dated Azure API that knows `max_completion_tokens`. */
const AZURE_COMPLETION_TOKENS_SINCE = '2024-09';

export function isCompatibleServer({ provider }: WireTarget): boolean {
  return provider.api === 'openai-compatible';
}

/** The one field that the target will honour. */
export function outputLimitField(target: WireTarget, callerField?: LimitField): LimitField {
  const known = target.target.outputLimitField ?? target.profile.outputLimitField;
  if (known) return known;
  // Ollama ignores `max_completion_tokens`, which would leave the output unbounded.
  if (isCompatibleServer(target)) return 'max_tokens';
  const { apiVersion } = target.provider;
  return (
    callerField ?? (apiVersion && apiVersion < AZURE_COMPLETION_TOKENS_SINCE ? 'max_tokens' : 'max_completion_tokens')
  );
}

export function reasoningField(target: WireTarget): NonNullable<ModelProfile['reasoningField']> {
  return target.profile.reasoningField ?? (isCompatibleServer(target) ? 'reasoning_content' : 'none');
}

export function instructionRole(target: WireTarget): 'system' | 'user' {
  return target.profile.instructionRole ?? (isCompatibleServer(target) ? 'user' : 'system');
}

export function takesCacheKey(target: WireTarget): boolean {
  // Azure's dated APIs refuse the fields that came after them.
  return target.profile.takesCacheKey ?? (!isCompatibleServer(target) && target.provider.apiVersion === undefined);
}
