import { embed, writeJson } from '../../base/json/write.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { AnswerContext, PartWriter } from '../dialect.ts';
import { type Finish, isRefusal, type NeutralAnswer } from '../neutral/answer.ts';
import type { AssistantPart, Citation, ReasoningPart } from '../neutral/request.ts';
import { callerToolId, wrapSignature } from '../neutral/signatures.ts';
import { namedEvent } from '../shared/sse.ts';
import { argumentsObject, freshId } from '../shared/tools.ts';
import type { AnswerFacts } from '../wire.ts';
import { writeCitation, writeTextBlocks } from './citations.ts';
import { writeStop } from './stop-reasons.ts';
import { ANTHROPIC, writeThinkingBlock } from './thinking.ts';
import { writeMessagesUsage } from './usage.ts';

const DELTA_OPENINGS: Record<AssistantPart['type'], string> = {
  text: '"text_delta","text"',
  reasoning: '"thinking_delta","thinking"',
  toolCall: '"input_json_delta","partial_json"',
};

/** Anything but Anthropic's own is wrapped, so that it is never sent to Anthropic as signed. */
function signatureOf({ signature }: ReasoningPart): string {
  return signature?.issuer === ANTHROPIC ? signature.value : wrapSignature(signature);
}

function writeBlock(part: AssistantPart): object {
  if (part.type === 'text') return { type: 'text', text: part.text };
  if (part.type === 'reasoning') return writeThinkingBlock(part, signatureOf(part));
  return { type: 'tool_use', id: callerToolId(part), name: part.name, input: embed(argumentsObject(part.arguments)) };
}

function writeMessage(content: object[], stop: object, facts: AnswerFacts, context: AnswerContext): object {
  const id = facts.id ?? freshId('msg_');
  const model = facts.model ?? context.model;
  return { id, type: 'message', role: 'assistant', model, content, ...stop, usage: writeMessagesUsage(facts.usage) };
}

export function writeMessagesAnswer({ parts, finish, facts }: NeutralAnswer, context: AnswerContext): string {
  const content = parts.flatMap((part) => (part.type === 'text' ? writeTextBlocks(part) : writeBlock(part)));
  return writeJson(writeMessage(content, writeStop(finish, parts.some(isRefusal)), facts, context));
}

export function writeClosingEvents(finish: Finish, usage: Usage | undefined, hasRefused = false): string {
  const delta = namedEvent('message_delta', { delta: writeStop(finish, hasRefused), usage: writeMessagesUsage(usage) });
  return delta + namedEvent('message_stop', {});
}

export class MessagesPartWriter implements PartWriter {
  readonly endsWithText = true;
  readonly #context: AnswerContext;
  #index = -1;
  #hasRefused = false;

  constructor(context: AnswerContext) {
    this.#context = context;
  }

  open(facts: AnswerFacts): string {
    const message = writeMessage([], { stop_reason: null, stop_sequence: null }, facts, this.#context);
    return namedEvent('message_start', { message });
  }

  begin(part: AssistantPart): string {
    this.#hasRefused ||= isRefusal(part);
    const block = part.type === 'reasoning' && !part.redacted ? writeThinkingBlock(part, '') : writeBlock(part);
    return namedEvent('content_block_start', { index: ++this.#index, content_block: block });
  }

  append({ type }: AssistantPart, text: string): string {
    return this.#delta(DELTA_OPENINGS[type], text);
  }

  cite(citation: Citation): string {
    const delta = { type: 'citations_delta', citation: writeCitation(citation) };
    return namedEvent('content_block_delta', { index: this.#index, delta });
  }

  divide(): string {
    const part: AssistantPart = { type: 'text', text: '' };
    return this.end(part, false) + this.begin(part);
  }

  end(part: AssistantPart, isUnfinished: boolean): string {
    // Anthropic leaves a half-written call open too.
    if (isUnfinished && part.type === 'toolCall') return '';
    const signed = part.type === 'reasoning' && !part.redacted;
    const signature = signed ? this.#delta('"signature_delta","signature"', signatureOf(part)) : '';
    return signature + namedEvent('content_block_stop', { index: this.#index });
  }

  close(finish: Finish, { usage }: AnswerFacts): string {
    return writeClosingEvents(finish, usage, this.#hasRefused);
  }

  #delta(opening: string, text: string): string {
    const delta = `{"type":${opening}:${JSON.stringify(text)}}`;
    return `event: content_block_delta\ndata: {"type":"content_block_delta","index":${this.#index},"delta":${delta}}\n\n`;
  }
}
