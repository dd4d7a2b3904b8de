import { unlessEmpty } from '../../base/json/write.ts';
import { MAX_LABEL_LENGTH } from '../../base/text.ts';
import type { AnswerContext, PartWriter } from '../dialect.ts';
import { writeThinkingBlock } from '../messages/thinking.ts';
import { type Finish, type FinishReason, isRefusal, type NeutralAnswer } from '../neutral/answer.ts';
import { countCharacters, hasCitations, rangeOf } from '../neutral/citations.ts';
import type { AssistantPart, ReasoningPart, TextPart, ToolCallPart } from '../neutral/request.ts';
import { callerToolId, wrapSignature } from '../neutral/signatures.ts';
import { urlCitation } from '../shared/openai.ts';
import { CHAT_NAMES, writeOpenAiUsage } from '../shared/openai-usage.ts';
import { freshId } from '../shared/tools.ts';
import type { AnswerFacts } from '../wire.ts';
import { asksForUsage } from './inspect.ts';

const FINISH_REASONS: Record<FinishReason, string> = {
  stop: 'stop',
  length: 'length',
  toolCalls: 'tool_calls',
  filtered: 'content_filter',
};

/** Every chunk repeats the id and the model, so they must be short. */
export function shortLabel(value: unknown): string | undefined {
  return typeof value === 'string' && value.length <= MAX_LABEL_LENGTH ? value : undefined;
}

function heading(object: string, facts: AnswerFacts, context: AnswerContext): object {
  const created = Math.floor(Date.now() / 1_000);
  return {
    id: shortLabel(facts.id) ?? freshId('chatcmpl-'),
    object,
    created,
    model: shortLabel(facts.model) ?? context.model,
  };
}

function writeCall(call: ToolCallPart): object {
  return { id: callerToolId(call), type: 'function', function: { name: call.name, arguments: call.arguments } };
}

/** An extension of Chat: a client that sends these back keeps its signed reasoning. */
function thinkingBlocks(parts: ReasoningPart[]): object[] | undefined {
  return unlessEmpty(
    parts.flatMap((part) => (part.signature ? writeThinkingBlock(part, wrapSignature(part.signature)) : [])),
  );
}

/** A part of the message's content. A stream keeps only the length of its text, in characters. */
interface ContentPiece {
  part: TextPart;
  length: number;
}

/** Their positions count from the start of the whole content. */
function annotationsOf(pieces: ContentPiece[]): object[] | undefined {
  const annotations: object[] = [];
  let offset = 0;
  for (const { part, length } of pieces) {
    for (const citation of part.citations ?? []) {
      const { start, end } = rangeOf(citation, length);
      const url_citation = urlCitation(citation, { start: offset + start, end: offset + end });
      annotations.push({ type: 'url_citation', url_citation });
    }
    offset += length;
  }
  return unlessEmpty(annotations);
}

function joinedText(parts: { text: string }[]): string {
  return parts.map(({ text }) => text).join('');
}

export function writeChatAnswer({ parts, finish, facts }: NeutralAnswer, context: AnswerContext): string {
  const texts = parts.filter((part) => part.type === 'text');
  const content = texts.filter((part) => !part.isRefusal);
  const text = joinedText(content);
  const refusal = joinedText(texts.filter(isRefusal)) || null;
  const measured = hasCitations(content) ? content.map((part) => ({ part, length: countCharacters(part.text) })) : [];
  const reasoning = parts.filter((part) => part.type === 'reasoning');
  const calls = parts.flatMap((part) => (part.type === 'toolCall' ? writeCall(part) : []));
  const message = {
    role: 'assistant',
    // A history may have null here only beside calls, so a refusal has an empty text.
    content: text === '' && calls.length > 0 ? null : text,
    refusal,
    annotations: annotationsOf(measured),
    reasoning_content: joinedText(reasoning) || undefined,
    thinking_blocks: thinkingBlocks(reasoning),
    tool_calls: unlessEmpty(calls),
  };
  return JSON.stringify({
    ...heading('chat.completion', facts, context),
    choices: [{ index: 0, message, logprobs: null, finish_reason: FINISH_REASONS[finish.reason] }],
    usage: facts.usage && writeOpenAiUsage(facts.usage, CHAT_NAMES),
  });
}

export class ChatPartWriter implements PartWriter {
  readonly #context: AnswerContext;
  readonly #signed: ReasoningPart[] = [];
  readonly #content: ContentPiece[] = [];
  /** Every chunk up to its `choices`. */
  #prefix = '';
  #callIndex = -1;

  constructor(context: AnswerContext) {
    this.#context = context;
  }

  open(facts: AnswerFacts): string {
    this.#prefix = `data: ${JSON.stringify(heading('chat.completion.chunk', facts, this.#context)).slice(0, -1)},"choices":`;
    return this.#chunk('{"role":"assistant","content":""}');
  }

  begin(part: AssistantPart): string {
    if (part.type === 'text' && !part.isRefusal) this.#content.push({ part, length: 0 });
    if (part.type !== 'toolCall') return '';
    return this.#chunk(JSON.stringify({ tool_calls: [{ index: ++this.#callIndex, ...writeCall(part) }] }));
  }

  append(part: AssistantPart, text: string): string {
    const quoted = JSON.stringify(text);
    if (part.type === 'toolCall')
      return this.#chunk(`{"tool_calls":[{"index":${this.#callIndex},"function":{"arguments":${quoted}}}]}`);
    if (part.type === 'reasoning') return this.#chunk(`{"reasoning_content":${quoted}}`);
    if (part.isRefusal) return this.#chunk(`{"refusal":${quoted}}`);
    (this.#content.at(-1) as ContentPiece).length += countCharacters(text);
    return this.#chunk(`{"content":${quoted}}`);
  }

  /** The SDKs keep only the last value of an unknown field, so blocks and annotations go out together at the close. */
  end(part: AssistantPart): string {
    if (part.type === 'reasoning' && part.signature) this.#signed.push(part);
    return '';
  }

  close(finish: Finish, { usage }: AnswerFacts): string {
    const delta = JSON.stringify({
      thinking_blocks: thinkingBlocks(this.#signed),
      annotations: annotationsOf(this.#content),
    });
    const counts = usage && asksForUsage(this.#context.fields) && JSON.stringify(writeOpenAiUsage(usage, CHAT_NAMES));
    const usageChunk = counts ? `${this.#prefix}[],"usage":${counts}}\n\n` : '';
    return `${this.#chunk(delta, `"${FINISH_REASONS[finish.reason]}"`)}${usageChunk}data: [DONE]\n\n`;
  }

  #chunk(delta: string, finishReason = 'null'): string {
    return `${this.#prefix}[{"index":0,"delta":${delta},"finish_reason":${finishReason}}]}\n\n`;
  }
}
