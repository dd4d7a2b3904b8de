import { embed } from '../../base/json/write.ts';
import { inUserTurn } from '../../dialects/neutral/fit-request.ts';
import type {
  AssistantPart,
  CacheMarker,
  ContentPart,
  MediaPart,
  Message,
  ReasoningPart,
  ToolResultPart,
  UserPart,
} from '../../dialects/neutral/request.ts';
import { argumentsObject, portableToolId } from '../../dialects/shared/tools.ts';
import { UnsupportedError } from '../../dialects/wire.ts';

/** Bedrock refuses blank text, and also a message or a result with nothing in it. */
const FILLER = { text: '(empty)' };
/**
 * A document must come with text, and a cache point cannot directly follow it. Each gets this note, since one that later
 * text made needless would vanish from the prefix.
 */
const DOCUMENT_NOTE = { text: '(document attached)' };
const CITED = { enabled: true };
const MAX_NAME_LENGTH = 180;

const IMAGE_FORMATS = new Map(['png', 'jpeg', 'gif', 'webp'].map((format) => [`image/${format}`, format])).set(
  'image/jpg',
  'jpeg',
);
const DOCUMENT_FORMATS = new Map([
  ['application/pdf', 'pdf'],
  ['text/plain', 'txt'],
  ['text/markdown', 'md'],
  ['text/html', 'html'],
  ['text/csv', 'csv'],
  ['application/msword', 'doc'],
  ['application/vnd.ms-excel', 'xls'],
  ['application/vnd.openxmlformats-officedocument.wordprocessingml.document', 'docx'],
  ['application/vnd.openxmlformats-officedocument.spreadsheetml.sheet', 'xlsx'],
]);

export interface MessageOptions {
  /** Whose signed reasoning the model accepts. */
  issuer: string;
  cachePoint(marker: CacheMarker | undefined, followsText: boolean): object[];
  /** Tool blocks need tools on offer. Where none may be called, past calls and results are told as text. */
  toolsAsText: boolean;
  /** The documents that are `citable` are sent for citing. */
  cites: boolean;
}

type Block = Record<string, unknown>;

export function textBlocks(text: string): Block[] {
  return text.trim() === '' ? [] : [{ text }];
}

/** A cache point cannot sit inside a tool result, so it follows it. */
function markerOf(part: UserPart | AssistantPart): CacheMarker | undefined {
  if (part.type === 'reasoning') return undefined;
  return part.cache ?? (part.type === 'toolResult' ? part.content.findLast(({ cache }) => cache)?.cache : undefined);
}

/** Writes the messages of one request. */
export class MessageWriter {
  readonly #options: MessageOptions;
  readonly #documentNames = new Set<string>();

  constructor(options: MessageOptions) {
    this.#options = options;
  }

  /** Roles alternate, and the first is the user's. */
  write(messages: Message[]): object[] {
    const written: { role: string; content: object[] }[] = [];
    for (const { role, parts } of messages) {
      const content = this.#content(parts);
      if (content.length === 0 && role === 'assistant') continue;
      if (content.length === 0) content.push(FILLER);
      const last = written.at(-1);
      if (last?.role === role) for (const block of content) last.content.push(block);
      else written.push({ role, content });
    }
    return written[0]?.role === 'user' ? written : [{ role: 'user', content: [FILLER] }, ...written];
  }

  /** The blocks do not depend on the markers, which move from turn to turn. */
  #content(parts: (UserPart | AssistantPart)[]): object[] {
    const content: object[] = [];
    for (const part of parts) {
      const blocks = this.#blocks(part);
      for (const block of blocks) content.push(block);
      if (blocks.some((block) => 'document' in block)) content.push(DOCUMENT_NOTE);
      const last = content.at(-1);
      if (last && !('cachePoint' in last)) content.push(...this.#options.cachePoint(markerOf(part), 'text' in last));
    }
    return content;
  }

  #blocks(part: UserPart | AssistantPart): Block[] {
    if (part.type === 'reasoning') return this.#reasoning(part);
    if (part.type === 'toolResult') return this.#result(part);
    if (part.type !== 'toolCall') return this.#contentBlocks(part);
    const toolUseId = portableToolId(part.id);
    const input = argumentsObject(part.arguments);
    if (this.#options.toolsAsText) return [{ text: `Tool call ${toolUseId}: ${part.name}(${input})` }];
    return [{ toolUse: { toolUseId, name: part.name, input: embed(input) } }];
  }

  #result({ callId, content, isError }: ToolResultPart): Block[] {
    const toolUseId = portableToolId(callId);
    const blocks = content.flatMap((part) => this.#contentBlocks(part));
    if (this.#options.toolsAsText)
      return [{ text: `${isError ? 'Error' : 'Result'} of tool call ${toolUseId}:` }, ...blocks];
    return [
      {
        toolResult: {
          toolUseId,
          content: blocks.length > 0 ? blocks : [FILLER],
          status: isError ? 'error' : undefined,
        },
      },
    ];
  }

  #reasoning({ text, signature, redacted }: ReasoningPart): Block[] {
    if (signature?.issuer !== this.#options.issuer) return [];
    const { value } = signature;
    return [
      { reasoningContent: redacted ? { redactedContent: value } : { reasoningText: { text, signature: value } } },
    ];
  }

  #contentBlocks(part: ContentPart): Block[] {
    if (part.type !== 'text') return [this.#media(part)];
    if (!this.#options.cites || !part.citable) return textBlocks(inUserTurn(part).text);
    const name = this.#documentName(part.citable.title);
    return [{ document: { format: 'txt', name, source: { text: part.text }, citations: CITED } }];
  }

  #media({ type, source, name, citable }: MediaPart): Block {
    if (type === 'audio') throw new UnsupportedError('audio cannot be sent to Bedrock');
    if (source.kind === 'url') throw new UnsupportedError(`Bedrock cannot fetch ${type}s by URL: send the bytes`);
    const formats = type === 'image' ? IMAGE_FORMATS : DOCUMENT_FORMATS;
    const format = formats.get(source.mediaType.toLowerCase());
    if (!format)
      throw new UnsupportedError(
        `Bedrock takes only these ${type} formats: ${[...new Set(formats.values())].join(', ')}`,
      );
    return {
      [type]: {
        format,
        name: type === 'document' ? this.#documentName(name) : undefined,
        source: { bytes: source.data },
        citations: this.#options.cites && citable ? CITED : undefined,
      },
    };
  }

  /** Names must differ, and keep to a small alphabet. */
  #documentName(given = ''): string {
    const plain =
      given
        .slice(0, MAX_NAME_LENGTH)
        .replace(/[^A-Za-z0-9()-]+/g, ' ')
        .trim() || 'Document';
    const name = this.#documentNames.has(plain) ? `${plain} [${this.#documentNames.size + 1}]` : plain;
    this.#documentNames.add(name);
    return name;
  }
}
