import type { JsonNode } from '../../base/json/node.ts';
import { finishOfStopReason } from '../../dialects/messages/stop-reasons.ts';
import type { Finish, NeutralAnswer } from '../../dialects/neutral/answer.ts';
import type { AssistantPart, Citation } from '../../dialects/neutral/request.ts';
import { readFacts } from './usage.ts';

/** Converse's other stop reasons are Anthropic's. */
const WITHHELD_REASONS = new Set<unknown>([
  'content_filtered',
  'guardrail_intervened',
  'malformed_model_output',
  'malformed_tool_use',
]);

/** Converse's fields for a place in a document, and Anthropic's names for them. */
const DOCUMENT_LOCATIONS = [
  { field: 'documentChar', type: 'char_location', unit: 'char_index' },
  { field: 'documentPage', type: 'page_location', unit: 'page_number' },
  { field: 'documentChunk', type: 'content_block_location', unit: 'block_index' },
];

/** Reads a whole answer, or a stream's `messageStop` event. */
export function readFinish(body: JsonNode): Finish {
  const name = body.get('stopReason').asString();
  return {
    ...(WITHHELD_REASONS.has(name) ? { reason: 'filtered' } : finishOfStopReason(name)),
    stopSequence: body.get('additionalModelResponseFields').get('stop_sequence').asString(),
  };
}

function joinedText(pieces: JsonNode): string {
  return pieces
    .asArray()
    .map((piece) => piece.get('text').asString() ?? '')
    .join('');
}

/** A place in one of the caller's documents, which only Messages can express. */
function inDocument(location: JsonNode, { title, quote = '' }: Citation): Citation['original'] {
  const kind = DOCUMENT_LOCATIONS.find(({ field }) => location.get(field).present);
  if (kind === undefined) return undefined;
  const numberAt = (name: string): number => location.get(kind.field).get(name).asNumber() ?? 0;
  const json = JSON.stringify({
    type: kind.type,
    cited_text: quote,
    document_index: numberAt('documentIndex'),
    document_title: title ?? null,
    [`start_${kind.unit}`]: numberAt('start'),
    [`end_${kind.unit}`]: numberAt('end'),
  });
  return { dialect: 'messages', json };
}

/** It applies to the whole of its block. */
export function readCitation(citation: JsonNode): Citation {
  const location = citation.get('location');
  const web = location.get('web');
  const source: Citation = {
    url: web.get('url').asString() ?? citation.get('source').asString(),
    title: citation.get('title').asString() ?? web.get('domain').asString(),
    quote: joinedText(citation.get('sourceContent')) || undefined,
  };
  return { ...source, original: inDocument(location, source) };
}

/** Nova's web grounding gives citations without text, after the text that they support. */
function addCitedText(parts: AssistantPart[], cited: JsonNode): void {
  const text = joinedText(cited.get('content'));
  if (text !== '') parts.push({ type: 'text', text });
  const part = parts.at(-1);
  if (part?.type !== 'text') return;
  for (const citation of cited.get('citations').asArray()) {
    part.citations ??= [];
    part.citations.push(readCitation(citation));
  }
}

/** A call for the caller to run, as opposed to one that Bedrock has run itself. */
export function readCall(toolUse: JsonNode): { id: string; name: string } | undefined {
  if (!toolUse.present || toolUse.get('type').value === 'server_tool_use') return undefined;
  return { id: toolUse.get('toolUseId').string(), name: toolUse.get('name').string() };
}

function readReasoning(content: JsonNode, issuer: string): AssistantPart {
  const redacted = content.get('redactedContent').asString();
  const value = redacted ?? content.get('reasoningText').get('signature').asString();
  return {
    type: 'reasoning',
    text: content.get('reasoningText').get('text').asString() ?? '',
    signature: value ? { issuer, value } : undefined,
    redacted: redacted !== undefined,
  };
}

function readBlock(block: JsonNode, issuer: string): AssistantPart | undefined {
  const text = block.get('text').asString();
  if (text) return { type: 'text', text };
  if (block.get('reasoningContent').present) return readReasoning(block.get('reasoningContent'), issuer);
  const toolUse = block.get('toolUse');
  const call = readCall(toolUse);
  return call ? { type: 'toolCall', ...call, arguments: toolUse.get('input').optional()?.raw() ?? '{}' } : undefined;
}

export function readAnswer(body: JsonNode, issuer: string): NeutralAnswer {
  const parts: AssistantPart[] = [];
  for (const block of body.get('output').get('message').get('content').array()) {
    const part = readBlock(block, issuer);
    if (part) parts.push(part);
    else addCitedText(parts, block.get('citationsContent'));
  }
  return { parts, finish: readFinish(body), facts: readFacts(body) };
}
