import { writeJson } from '../../base/json/write.ts';
import type { AnswerContext, PartWriter } from '../dialect.ts';
import { type Finish, isIncomplete, type NeutralAnswer } from '../neutral/answer.ts';
import { hasCitations, joinTexts } from '../neutral/citations.ts';
import type { AssistantPart, TextPart, Tool, ToolCallPart } from '../neutral/request.ts';
import { namedEvent } from '../shared/sse.ts';
import { isJsonObject } from '../shared/tools.ts';
import type { AnswerFacts } from '../wire.ts';
import { writeAnnotations } from './annotations.ts';
import { NO_OUTCOME, nowInSeconds, serviceTierOf, writeHeading, writeUsage } from './heading.ts';
import { freeformInput, freshItemId, writeContentPart, writeItem } from './items.ts';
import { findTool } from './tools.ts';

export function writeOutcome(output: object[], finish: Finish, { usage }: AnswerFacts): object {
  const reason = finish.reason === 'length' ? 'max_output_tokens' : 'content_filter';
  return {
    status: isIncomplete(finish) ? 'incomplete' : 'completed',
    completed_at: isIncomplete(finish) ? null : nowInSeconds(),
    incomplete_details: isIncomplete(finish) ? { reason } : null,
    output,
    usage: writeUsage(usage),
  };
}

/** An item of the output, from which it can be written at any stage. */
interface OutputItem {
  part: AssistantPart;
  id: string;
  /** The tool that a call names. */
  tool: Tool | undefined;
  isUnfinished?: boolean;
}

function itemOf(part: AssistantPart, { fields }: AnswerContext): OutputItem {
  return { part, id: freshItemId(part), tool: part.type === 'toolCall' ? findTool(fields, part.name) : undefined };
}

function writeDoneItem({ part, id, tool, isUnfinished }: OutputItem): object {
  return { ...writeItem(part, id, true, tool), ...(isUnfinished && { status: 'incomplete' }) };
}

/** Whether the way in which the answer ended leaves this part unfinished. A client must not run such a call. */
function isLeftUnfinished(part: AssistantPart, finish: Finish, isLast: boolean): boolean {
  if (!isIncomplete(finish)) return false;
  if (part.type === 'toolCall') return finish.reason === 'filtered' || !isJsonObject(part.arguments);
  return isLast && part.type === 'text';
}

export function writeResponsesAnswer({ parts, finish, facts }: NeutralAnswer, context: AnswerContext): string {
  const output = (hasCitations(parts) ? joinTexts(parts) : parts).map((part, index, { length }) =>
    writeDoneItem({ ...itemOf(part, context), isUnfinished: isLeftUnfinished(part, finish, index === length - 1) }),
  );
  return writeJson({ ...writeHeading(facts, context), ...writeOutcome(output, finish, facts) });
}

export class ResponsesPartWriter implements PartWriter {
  /** The last event repeats the whole answer. */
  readonly keepsText = true;
  readonly #context: AnswerContext;
  /** The last one is open, or has just ended. */
  readonly #items: OutputItem[] = [];
  #heading: object = {};
  #sequenceNumber = 0;
  #finish: Finish = { reason: 'stop' };

  constructor(context: AnswerContext) {
    this.#context = context;
  }

  get #item(): OutputItem {
    return this.#items.at(-1) as OutputItem;
  }

  open(facts: AnswerFacts): string {
    this.#heading = writeHeading(facts, this.#context);
    const response = { ...this.#heading, status: 'in_progress', ...NO_OUTCOME };
    return this.#event('created', { response }) + this.#event('in_progress', { response });
  }

  begin(part: AssistantPart): string {
    this.#items.push(itemOf(part, this.#context));
    const item = writeItem(part, this.#item.id, false, this.#item.tool);
    const added = this.#event('output_item.added', { output_index: this.#items.length - 1, item });
    return part.type === 'text'
      ? added + this.#contentEvent('content_part.added', { part: writeContentPart(part) })
      : added;
  }

  append(part: AssistantPart, delta: string): string {
    if (part.type === 'text') {
      if (part.isRefusal) return this.#contentEvent('refusal.delta', { delta });
      return this.#contentEvent('output_text.delta', { delta, logprobs: [] });
    }
    const { tool } = this.#item;
    // Free text can be taken out of its JSON only once that is whole.
    if (part.type === 'toolCall')
      return tool?.freeform || tool?.findsTools ? '' : this.#itemEvent('function_call_arguments.delta', { delta });
    const isFirst = part.text.length === delta.length;
    const opening = isFirst ? this.#summaryPart('added', '') : '';
    return opening + this.#itemEvent('reasoning_summary_text.delta', { summary_index: 0, delta });
  }

  expect(finish: Finish): void {
    this.#finish = finish;
  }

  end(part: AssistantPart, isUnfinished: boolean): string {
    this.#item.isUnfinished = isUnfinished || isLeftUnfinished(part, this.#finish, true);
    const done = { output_index: this.#items.length - 1, item: writeDoneItem(this.#item) };
    return this.#endContent(part) + this.#event('output_item.done', done);
  }

  /** The items are written again, since a citation can come after its text has ended. */
  close(finish: Finish, facts: AnswerFacts): string {
    const outcome = writeOutcome(this.#items.map(writeDoneItem), finish, facts);
    const response = { ...this.#heading, service_tier: serviceTierOf(facts), ...outcome };
    return this.#event(isIncomplete(finish) ? 'incomplete' : 'completed', { response });
  }

  #endContent(part: AssistantPart): string {
    if (part.type === 'toolCall') return this.#endCall(part);
    if (part.type === 'text')
      return this.#endText(part) + this.#contentEvent('content_part.done', { part: writeContentPart(part) });
    const { text } = part;
    if (text === '') return '';
    return this.#itemEvent('reasoning_summary_text.done', { summary_index: 0, text }) + this.#summaryPart('done', text);
  }

  #endText(part: TextPart): string {
    if (part.isRefusal) return this.#contentEvent('refusal.done', { refusal: part.text });
    const annotations = writeAnnotations(part).map((annotation, annotation_index) =>
      this.#contentEvent('output_text.annotation.added', { annotation_index, annotation }),
    );
    return annotations.join('') + this.#contentEvent('output_text.done', { text: part.text, logprobs: [] });
  }

  #endCall(call: ToolCallPart): string {
    const { tool } = this.#item;
    if (tool?.findsTools) return '';
    if (!tool?.freeform)
      return this.#itemEvent('function_call_arguments.done', { name: call.name, arguments: call.arguments });
    const input = freeformInput(call);
    return (
      this.#itemEvent('custom_tool_call_input.delta', { delta: input }) +
      this.#itemEvent('custom_tool_call_input.done', { input })
    );
  }

  #summaryPart(stage: 'added' | 'done', text: string): string {
    return this.#itemEvent(`reasoning_summary_part.${stage}`, {
      summary_index: 0,
      part: { type: 'summary_text', text },
    });
  }

  #contentEvent(name: string, fields: object): string {
    return this.#itemEvent(name, { content_index: 0, ...fields });
  }

  #itemEvent(name: string, fields: object): string {
    return this.#event(name, { item_id: this.#item.id, output_index: this.#items.length - 1, ...fields });
  }

  #event(name: string, fields: object): string {
    return namedEvent(`response.${name}`, { sequence_number: this.#sequenceNumber++, ...fields });
  }
}
