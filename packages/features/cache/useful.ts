/** Tells an answer that is worth repeating from one that its caller will want to retry. */
import { JsonNode } from '../../base/json/node.ts';
import type { ChatDialect } from '../../dialects/dialect.ts';
import { DIALECTS } from '../../dialects/registry.ts';
import type { Output } from '../../dialects/shared/outputs.ts';
import { parseEvent } from '../../dialects/shared/sse.ts';
import type { CallerRequest } from '../../dialects/wire.ts';

/* These match in every dialect and every choice. An answer's own text cannot match, since its quotes are escaped. */
const ENDED_BADLY =
  /"(?:finish_reason|stop_reason|reason)"\s*:\s*"(?:error|abort|content_filter|refusal|schema_enforcement_failed|insufficient_system_resource)"/;
const REFUSED = /"refusal"\s*:\s*"[^"]/;
/** Output that is neither text nor a call with arguments. */
const OTHER_OUTPUT =
  /"type"\s*:\s*"(?:image_generation|computer|shell|local_shell|apply_patch)_call"|"images"\s*:\s*\[\s*\{/;
const VECTOR = /"embedding"\s*:\s*(?:\[\s*[-\d]|"[^"])/;

function isSubstantial({ type, text }: Output): boolean {
  return type === 'toolCall' || (type === 'text' && /\S/.test(text));
}

/** The last event of a Responses stream holds the whole answer. */
function outputsOfEvent(dialect: ChatDialect, event: JsonNode): Output[] {
  const pieces = dialect.contentOf(event).deltas.map(({ type, node }) => ({ type, text: node.asString() ?? '' }));
  return [...pieces, ...dialect.outputsOf(event.get('response'))];
}

function hasSubstance(dialect: ChatDialect, text: string, isStream: boolean): boolean {
  if (!isStream) return dialect.outputsOf(JsonNode.parse(text)).some(isSubstantial);
  return text.split('\n\n').some((block) => {
    const event = JsonNode.tryParse(parseEvent(block).data || '{}');
    return event !== undefined && outputsOfEvent(dialect, event).some(isSubstantial);
  });
}

/** It has text, a tool call or media, and was not filtered, refused or broken off. Reasoning alone is not enough. */
export function isUseful({ dialect, stream }: CallerRequest, text: string): boolean {
  const { chat } = DIALECTS[dialect];
  if (chat === undefined) return VECTOR.test(text);
  if (ENDED_BADLY.test(text) || REFUSED.test(text)) return false;
  return hasSubstance(chat, text, stream) || OTHER_OUTPUT.test(text);
}
