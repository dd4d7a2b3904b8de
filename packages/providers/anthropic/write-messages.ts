import { embed, unlessEmpty } from '../../base/json/write.ts';
import { type MapKey, mapKey } from '../../base/map-key.ts';
import { ANTHROPIC, writeThinkingBlock } from '../../dialects/messages/thinking.ts';
import { inUserTurn } from '../../dialects/neutral/fit-request.ts';
import type {
  AssistantPart,
  CacheMarker,
  MediaPart,
  Message,
  ToolResultPart,
  UserPart,
} from '../../dialects/neutral/request.ts';
import { argumentsObject, portableToolId } from '../../dialects/shared/tools.ts';
import { UnsupportedError } from '../../dialects/wire.ts';

/** They are sent as JSON strings, in which a byte can take six characters. This much is more than any context holds. */
const MAX_TEXT_DOCUMENT_BYTES = 8 * 1024 * 1024;

/** Only the model's turn may follow a system turn, so this stands there if the user went on without an answer. */
const NO_ANSWER = { role: 'assistant', content: [{ type: 'text', text: '(no answer)' }] };

type Part = UserPart | AssistantPart;

export interface MessageOptions {
  takesSystemTurns: boolean;
  /** The names of the tools that are sent with `defer_loading`. */
  deferred: Set<MapKey>;
}

interface WrittenMessage {
  role: string;
  content: object[];
}

export function cacheControl(cache: CacheMarker | undefined): object | undefined {
  return cache && { type: 'ephemeral', ttl: cache === '1h' ? cache : undefined };
}

function writeSource({ type, source }: MediaPart): object {
  if (type === 'audio') throw new UnsupportedError('Anthropic takes no audio');
  if (source.kind === 'url') return { type: 'url', url: source.url };
  const { mediaType, data } = source;
  if (type === 'image' || mediaType === 'application/pdf') return { type: 'base64', media_type: mediaType, data };
  if (!mediaType.startsWith('text/')) throw new UnsupportedError('Anthropic takes only PDF and text documents');
  return { type: 'text', media_type: 'text/plain', data: Buffer.from(data, 'base64').toString() };
}

/** Anthropic refuses a result that mixes references to tools with other content. */
export function toolsLoadedBy({ content }: ToolResultPart): string[] {
  const loaded = content.map((part) => (part.type === 'text' ? part.loadsTools : undefined));
  return loaded.includes(undefined) ? [] : (loaded as string[][]).flat();
}

function resultContent(result: ToolResultPart, deferred: Set<MapKey> | undefined): object[] {
  const loaded = toolsLoadedBy(result).filter((name) => deferred?.has(mapKey(name)));
  if (loaded.length > 0) return loaded.map((name) => ({ type: 'tool_reference', tool_name: name }));
  // A marker must sit on the result, not inside it.
  return writeBlocks(result.content.map((inner) => ({ ...inner, cache: undefined })));
}

/** Nothing for blank text, which Anthropic refuses, or for reasoning that it did not sign. */
function writeBlock(part: Part, deferred: Set<MapKey> | undefined): object[] {
  if (part.type === 'reasoning') {
    return part.signature?.issuer === ANTHROPIC ? [writeThinkingBlock(part, part.signature.value)] : [];
  }
  const marked = (block: object, cache = part.cache): object[] => [
    cache ? { ...block, cache_control: cacheControl(cache) } : block,
  ];
  switch (part.type) {
    case 'text':
      return part.text.trim() === '' ? [] : marked({ type: 'text', text: part.text });
    case 'toolCall':
      return marked({
        type: 'tool_use',
        id: portableToolId(part.id),
        name: part.name,
        input: embed(argumentsObject(part.arguments)),
      });
    case 'toolResult': {
      const content = unlessEmpty(resultContent(part, deferred));
      const block = { type: 'tool_result', tool_use_id: portableToolId(part.callId), content, is_error: part.isError };
      return marked(block, part.cache ?? part.content.findLast(({ cache }) => cache)?.cache);
    }
    default:
      return marked({
        type: part.type,
        source: writeSource(part),
        title: part.type === 'document' ? part.name : undefined,
      });
  }
}

export function writeBlocks(parts: Part[]): object[] {
  return parts.flatMap((part) => writeBlock(part, undefined));
}

function textDocumentBytes(part: Part): number {
  if (part.type === 'toolResult') return part.content.reduce((sum, inner) => sum + textDocumentBytes(inner), 0);
  if (part.type !== 'document' || part.source.kind !== 'base64') return 0;
  return part.source.mediaType.startsWith('text/') ? (part.source.data.length * 3) / 4 : 0;
}

function isInstruction(part: Part): boolean {
  return part.type === 'text' && part.isInstruction === true;
}

/**
 * Each part's place depends only on what comes before it, so a later message never moves it. A system turn must follow a
 * user's turn, so an instruction that opens one is written as a part of it.
 */
function writeUserTurns(parts: UserPart[], { takesSystemTurns, deferred }: MessageOptions): WrittenMessage[] {
  let turn: WrittenMessage = { role: 'user', content: [] };
  const turns = [turn];
  let hasUserContent = false;
  for (const part of parts) {
    const role = takesSystemTurns && hasUserContent && isInstruction(part) ? 'system' : 'user';
    const blocks = writeBlock(role === 'user' ? inUserTurn(part) : part, deferred);
    if (blocks.length === 0) continue;
    if (role !== turn.role) {
      turn = { role, content: [] };
      turns.push(turn);
    }
    turn.content.push(...blocks);
    hasUserContent ||= !isInstruction(part);
  }
  return turns;
}

export function writeMessages(messages: Message[], options: MessageOptions): object[] {
  const documentBytes = messages.flatMap(({ parts }) => parts.map(textDocumentBytes));
  if (documentBytes.reduce((sum, bytes) => sum + bytes, 0) > MAX_TEXT_DOCUMENT_BYTES) {
    throw new UnsupportedError(`text documents for Anthropic may have at most ${MAX_TEXT_DOCUMENT_BYTES} bytes in all`);
  }
  const written = messages.flatMap(({ role, parts }) =>
    role === 'user' ? writeUserTurns(parts, options) : { role, content: writeBlocks(parts) },
  );
  const last = written.at(-1);
  // Leaving it out would have the model continue its own last turn.
  if (last === undefined || (last.role === 'user' && last.content.length === 0)) {
    throw new UnsupportedError('Anthropic needs a last user message that is not blank');
  }
  return written
    .filter(({ content }) => content.length > 0)
    .flatMap((turn, index, turns) =>
      turn.role === 'user' && turns[index - 1]?.role === 'system' ? [NO_ANSWER, turn] : turn,
    );
}
