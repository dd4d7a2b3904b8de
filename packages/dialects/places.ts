/** Where a dialect has what the caches, cascades and gateway tools look for. */
import type { JsonNode } from '../base/json/node.ts';
import type { RawJson } from '../base/json/write.ts';
import { GEMINI_PLACES } from './gemini/places.ts';
import { chatDialect } from './registry.ts';
import { isItemReference } from './responses/inspect.ts';
import type { Places } from './shared/places.ts';
import { schemaText } from './shared/schema-text.ts';
import type { DialectName } from './wire.ts';

const TEXT_TYPES: unknown[] = ['text', 'input_text'];
const STATEFUL_FIELDS = ['prompt', 'container', 'mcp_servers', 'thread'];
const VENDORS_OUTPUT =
  /"type"\s*:\s*"(?:image_generation|computer|shell|local_shell|apply_patch)_call"|"images"\s*:\s*\[\s*\{/;

function lastUserText(messages: JsonNode): JsonNode | undefined {
  if (!Array.isArray(messages.value)) return messages;
  const last = messages.get(messages.value.length - 1);
  if (last.get('role').value !== 'user') return undefined;
  const content = last.get('content');
  if (!Array.isArray(content.value)) return content;
  return content
    .asArray()
    .findLast((part) => TEXT_TYPES.includes(part.get('type').value))
    ?.get('text');
}

function namesState(fields: JsonNode): boolean {
  const tools = fields.get('tools').asArray();
  return (
    // The answer to a background call is only an id, which its caller may cancel or delete.
    fields.get('background').value === true ||
    STATEFUL_FIELDS.some((name) => fields.get(name).present) ||
    tools.some((tool) => tool.get('type').value === 'mcp') ||
    fields.get('input').asArray().some(isItemReference)
  );
}

function answerSchema(fields: JsonNode): RawJson | undefined {
  const format = [
    fields.get('response_format'),
    fields.get('text').get('format'),
    fields.get('output_config').get('format'),
    fields.get('output_format'),
  ].find((place) => place.get('type').asString()?.startsWith('json'));
  return format && schemaText((format.get('json_schema').optional() ?? format).get('schema'));
}

/** OpenAI's and Anthropic's conversations are alike enough to be read as one. */
function conversation(dialect: DialectName): Places {
  const question = (fields: JsonNode): JsonNode | undefined =>
    lastUserText(fields.get(chatDialect(dialect).historyField));
  return { usageField: 'usage', otherOutput: VENDORS_OUTPUT, question, namesState, answerSchema };
}

function withoutConversation(otherOutput?: RegExp): Places {
  const nowhere = (): undefined => undefined;
  return { usageField: 'usage', otherOutput, question: nowhere, namesState: () => false, answerSchema: nowhere };
}

const RANKING = withoutConversation(/"relevance_score"\s*:/);

const PLACES: Partial<Record<DialectName, Places>> = {
  chat: conversation('chat'),
  messages: conversation('messages'),
  responses: conversation('responses'),
  gemini: GEMINI_PLACES,
  embeddings: withoutConversation(/"embedding"\s*:\s*(?:\[\s*[-\d]|"[^"])/),
  'gemini-embeddings': withoutConversation(/"values"\s*:\s*\[\s*[-\d]/),
  moderations: withoutConversation(/"flagged"\s*:/),
  rerank: RANKING,
  'rerank-v2': RANKING,
};

const NO_PLACES = withoutConversation();

export function placesOf(dialect: DialectName): Places {
  return PLACES[dialect] ?? NO_PLACES;
}
