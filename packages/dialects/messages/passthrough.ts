import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { isWrapped } from '../neutral/signatures.ts';
import { passthroughExchange, repairToolId, spliceFor } from '../passthrough/exchange.ts';
import type { Reframer } from '../passthrough/reframed-relay.ts';
import type { Adjust } from '../provider.ts';
import type { RequestBody } from '../request/body.ts';
import type { CallerRequest, Exchange, UpstreamRequest, WireTarget } from '../wire.ts';
import { removeBillingLine } from './billing-line.ts';
import { removeForeignCitations } from './citations.ts';
import { MessagesEnding } from './ending.ts';
import { readMessagesFacts } from './facts.ts';
import { fitPassthrough } from './fit-passthrough.ts';
import { MessagesStreamTracker } from './stream-tracker.ts';

/** Where one call in the Messages format goes, and how that place wraps it. */
export interface MessagesEndpoint {
  /** Makes the changes inside a caller's body that this place needs. */
  edit?(splice: Splice, adjust: Adjust): void;
  request(body: Buffer, adjust: Adjust): UpstreamRequest;
  countRequest(body: Buffer): UpstreamRequest;
  readCount(body: Buffer): number;
  /** Present if its streams are not server-sent events. */
  reframer?(): Reframer;
  readFailure?: Exchange['readFailure'];
}

const ACCEPTED_TOOL_ID = /^[A-Za-z0-9_-]+$/;
const TOOL_ID_FIELDS = new Map<unknown, string>([
  ['tool_use', 'id'],
  ['tool_result', 'tool_use_id'],
]);
/** The count endpoint refuses the other fields of a request. */
const COUNTED_FIELDS = new Set(
  'model messages system tools tool_choice thinking output_config output_format mcp_servers context_management'.split(
    ' ',
  ),
);

function isForeignThinking(block: JsonNode): boolean {
  return isWrapped(block.get('signature').asString() ?? block.get('data').asString());
}

function blocksOf(message: JsonNode | undefined, ...types: unknown[]): JsonNode[] {
  return (
    message
      ?.get('content')
      .asArray()
      .filter((block) => types.includes(block.get('type').value)) ?? []
  );
}

function isBlankText(block: JsonNode): boolean {
  return block.get('type').value === 'text' && !/\S/.test(block.get('text').asString() ?? '.');
}

/** Other models write blank text or nothing at all, which Claude refuses. A turn that Claude signed must stay as it is. */
function isForeignAnswer(message: JsonNode): boolean {
  if (message.get('role').value !== 'assistant' || !Array.isArray(message.get('content').value)) return false;
  return blocksOf(message, 'thinking', 'redacted_thinking').every(isForeignThinking);
}

/** Takes out what other providers' turns left in the history. */
function repairHistory(body: RequestBody, splice: Splice): void {
  const messages = body.latin1View.get('messages');
  const lastIndex = messages.asArray().length - 1;
  splice.removeItems(messages, (message, index) => {
    const blocks = message.get('content').asArray();
    for (const block of blocks) {
      const idField = TOOL_ID_FIELDS.get(block.get('type').value);
      if (idField) repairToolId(body, splice, block.get(idField), ACCEPTED_TOOL_ID);
      removeForeignCitations(splice, block);
    }
    const isForeign = index < lastIndex && isForeignAnswer(message);
    const isRefused = (block: JsonNode): boolean => isForeignThinking(block) || (isForeign && isBlankText(block));
    if (!blocks.some(isRefused)) return isForeign && blocks.length === 0;
    splice.removeItems(message.get('content'), isRefused);
    return blocks.every(isRefused);
  });
}

/** Another provider began the tool loop under way, so Anthropic finds no thinking of its own to continue from. */
function inForeignTurn(fields: JsonNode): boolean {
  const messages = fields.get('messages').asArray();
  const question = messages.findLastIndex(
    (message) => message.get('role').value === 'user' && blocksOf(message, 'tool_result').length === 0,
  );
  const opening = messages[question + 1];
  const thinking = blocksOf(opening, 'thinking', 'redacted_thinking');
  if (thinking.length > 0) return thinking.every(isForeignThinking);
  return blocksOf(opening, 'tool_use').some((call) => !call.get('id').asString()?.startsWith('toolu_'));
}

/** A count needs these changes too, since they can add words to the prompt. */
function fitToModel(
  body: RequestBody,
  { profile }: WireTarget,
  splice: Splice,
  outputLimit: number,
  adjust: Adjust,
): void {
  const fields = body.latin1View;
  repairHistory(body, splice);
  if (profile.family !== 'claude') removeBillingLine(body, splice);
  fitPassthrough({ fields, splice, profile, outputLimit, adjust, inForeignTurn: () => inForeignTurn(fields) });
}

function countRequest(request: CallerRequest, target: WireTarget, endpoint: MessagesEndpoint): UpstreamRequest {
  const { body } = request;
  const splice = spliceFor(request, target);
  fitToModel(body, target, splice, request.outputLimit ?? Number.MAX_SAFE_INTEGER, () => {});
  if (!body.counting) splice.removeMembers(body.latin1View, (name) => !COUNTED_FIELDS.has(name));
  endpoint.edit?.(splice, () => {});
  return endpoint.countRequest(splice.apply());
}

export function messagesPassthrough(request: CallerRequest, target: WireTarget, endpoint: MessagesEndpoint): Exchange {
  const { body } = request;
  return passthroughExchange(request, target, {
    endpoint: endpoint.request,
    // A limit of 0 warms the cache.
    minOutputTokens: Math.min(1, request.outputLimit ?? 1),
    edit(splice, outputLimit, adjust) {
      const fields = body.latin1View;
      splice.set(fields, 'max_tokens', String(outputLimit));
      fitToModel(body, target, splice, outputLimit, adjust);
      endpoint.edit?.(splice, adjust);
      // With `fallbacks` another model could answer, at another price.
      if (!fields.get('fallbacks').present) return;
      adjust('fallbacks');
      splice.removeMembers(fields, (name) => name === 'fallbacks');
    },
    readFacts: readMessagesFacts,
    stream: {
      tracker: () => new MessagesStreamTracker(),
      ending: (emptyStream) => new MessagesEnding(emptyStream),
      reframer: endpoint.reframer,
    },
    count: { request: () => countRequest(request, target, endpoint), readCount: endpoint.readCount },
    readFailure: endpoint.readFailure,
  });
}
