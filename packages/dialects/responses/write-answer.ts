import { writeJson } from '../../base/json/write.ts';
import type { AnswerContext, PartWriter } from '../dialect.ts';
import type { Finish, NeutralAnswer } from '../neutral/answer.ts';
import type { AssistantPart, Tool } from '../neutral/request.ts';
import { RESPONSES_NAMES, writeOpenAiUsage } from '../shared/openai-usage.ts';
import { namedEvent } from '../shared/sse.ts';
import type { AnswerFacts } from '../wire.ts';
import { NO_OUTCOME, nowInSeconds, writeHeading } from './heading.ts';
import { freeformInput, freshItemId, outputText, writeItem } from './items.ts';
import { findTool } from './tools.ts';

function isIncomplete({ reason }: Finish): boolean {
  return reason === 'length' || reason === 'filtered';
}

export function writeOutcome(output: object[], finish: Finish, { usage }: AnswerFacts): object {
  const reason = finish.reason === 'length' ? 'max_output_tokens' : 'content_filter';
  return {
    status: isIncomplete(finish) ? 'incomplete' : 'completed',
    completed_at: isIncomplete(finish) ? null : nowInSeconds(),
    incomplete_details: isIncomplete(finish) ? { reason } : null,
    output,
    usage: usage
      ? writeOpenAiUsage({ ...usage, cacheWriteTokens: usage.cacheWriteTokens ?? 0 }, RESPONSES_NAMES)
      : null,
  };
}

function toolOf(part: AssistantPart, { fields }: AnswerContext): Tool | undefined {
  return part.type === 'toolCall' ? findTool(fields, part.name) : undefined;
}

export function writeResponsesAnswer({ parts, finish, facts }: NeutralAnswer, context: AnswerContext): string {
  const output = parts.map((part) => writeItem(part, freshItemId(part), true, toolOf(part, context)));
  return writeJson({ ...writeHeading(facts, context), ...writeOutcome(output, finish, facts) });
}

export class ResponsesPartWriter implements PartWriter {
  /** The last event repeats the whole answer. */
  readonly keepsText = true;
  readonly #context: AnswerContext;
  readonly #output: object[] = [];
  #heading: object = {};
  #sequenceNumber = 0;
  #itemId = '';
  #tool: Tool | undefined;

  constructor(context: AnswerContext) {
    this.#context = context;
  }

  open(facts: AnswerFacts): string {
    this.#heading = writeHeading(facts, this.#context);
    const response = { ...this.#heading, status: 'in_progress', ...NO_OUTCOME };
    return this.#event('created', { response }) + this.#event('in_progress', { response });
  }

  begin(part: AssistantPart): string {
    this.#itemId = freshItemId(part);
    this.#tool = toolOf(part, this.#context);
    const item = writeItem(part, this.#itemId, false, this.#tool);
    const added = this.#event('output_item.added', { output_index: this.#output.length, item });
    return part.type === 'text'
      ? added + this.#itemEvent('content_part.added', { content_index: 0, part: outputText('') })
      : added;
  }

  append(part: AssistantPart, delta: string): string {
    if (part.type === 'text') return this.#itemEvent('output_text.delta', { content_index: 0, delta, logprobs: [] });
    // Free text can be taken out of its JSON only once that is whole.
    if (part.type === 'toolCall')
      return this.#tool?.freeform || this.#tool?.findsTools
        ? ''
        : this.#itemEvent('function_call_arguments.delta', { delta });
    const isFirst = part.text.length === delta.length;
    const opening = isFirst ? this.#summaryPart('added', '') : '';
    return opening + this.#itemEvent('reasoning_summary_text.delta', { summary_index: 0, delta });
  }

  end(part: AssistantPart, isUnfinished: boolean): string {
    const item = { ...writeItem(part, this.#itemId, true, this.#tool), ...(isUnfinished && { status: 'incomplete' }) };
    const events =
      this.#endContent(part) + this.#event('output_item.done', { output_index: this.#output.length, item });
    this.#output.push(item);
    return events;
  }

  close(finish: Finish, facts: AnswerFacts): string {
    const response = { ...this.#heading, ...writeOutcome(this.#output, finish, facts) };
    return this.#event(isIncomplete(finish) ? 'incomplete' : 'completed', { response });
  }

  #endContent(part: AssistantPart): string {
    if (part.type === 'toolCall') {
      if (this.#tool?.findsTools) return '';
      if (!this.#tool?.freeform)
        return this.#itemEvent('function_call_arguments.done', { name: part.name, arguments: part.arguments });
      const input = freeformInput(part);
      return (
        this.#itemEvent('custom_tool_call_input.delta', { delta: input }) +
        this.#itemEvent('custom_tool_call_input.done', { input })
      );
    }
    const { text } = part;
    if (part.type === 'text') {
      const done = this.#itemEvent('output_text.done', { content_index: 0, text, logprobs: [] });
      return done + this.#itemEvent('content_part.done', { content_index: 0, part: outputText(text) });
    }
    return text === ''
      ? ''
      : this.#itemEvent('reasoning_summary_text.done', { summary_index: 0, text }) + this.#summaryPart('done', text);
  }

  #summaryPart(stage: 'added' | 'done', text: string): string {
    return this.#itemEvent(`reasoning_summary_part.${stage}`, {
      summary_index: 0,
      part: { type: 'summary_text', text },
    });
  }

  #itemEvent(name: string, fields: object): string {
    return this.#event(name, { item_id: this.#itemId, output_index: this.#output.length, ...fields });
  }

  #event(name: string, fields: object): string {
    return namedEvent(`response.${name}`, { sequence_number: this.#sequenceNumber++, ...fields });
  }
}
