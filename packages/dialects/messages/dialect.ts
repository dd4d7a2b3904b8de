import { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { embed, type RawJson, writeJson } from '../../base/json/write.ts';
import type { Dialect, ToolResult, Turn } from '../dialect.ts';
import { callerToolId } from '../neutral/signatures.ts';
import { type EventContent, fieldDeltas, outputsOfItem, withContent } from '../shared/outputs.ts';
import { anthropicOverflow } from '../shared/overflow-wording.ts';
import { namedEvent } from '../shared/sse.ts';
import { inspectMessages } from './inspect.ts';
import { messagesDecoder, readMessagesAnswer } from './read-answer.ts';
import { readMessagesRequest } from './read-request.ts';
import { MessagesPartWriter, writeMessagesAnswer } from './write-answer.ts';

const OUTPUT_FIELDS = { text: 'text', thinking: 'reasoning', partial_json: 'toolCall' } as const;

function errorBody(error: object): string {
  return JSON.stringify({ type: 'error', error });
}

function contentOf(event: JsonNode): EventContent {
  const block = String(event.get('index').asNumber());
  const holder = event.get('content_block').optional() ?? event.get('delta');
  const name = holder.get('name').asString();
  const deltas = fieldDeltas(block, holder, OUTPUT_FIELDS).map((delta) => {
    return delta.type === 'toolCall' ? { ...delta, name } : delta;
  });
  return { deltas: withContent(deltas), ended: event.get('type').value === 'content_block_stop' ? [block] : [] };
}

function writeTurn({ body }: Turn, results: ToolResult[]): RawJson[] {
  const content = results.map(({ call, text, isError }) => ({
    type: 'tool_result',
    tool_use_id: callerToolId(call),
    content: text,
    is_error: isError || undefined,
  }));
  const said = JsonNode.parse(body.toString()).get('content').raw();
  return [writeJson({ role: 'assistant', content: embed(said) }), writeJson({ role: 'user', content })];
}

function allowPlainAnswer(splice: Splice, toolChoice: JsonNode): void {
  const disable_parallel_tool_use = toolChoice.get('disable_parallel_tool_use').value;
  splice.replace(toolChoice, writeJson({ type: 'auto', disable_parallel_tool_use }));
}

/** Anthropic refuses a thinking block that no longer fits its signature, on every later turn too. */
function removeEditedSignedParts(splice: Splice, fields: JsonNode, before: JsonNode): boolean {
  let hasRemoved = false;
  for (const [turn, message] of fields.get('messages').asArray().entries()) {
    const original = before.get('messages').get(turn).get('content');
    const blocks = message.get('content').asArray();
    const isEdited = blocks.map(
      (block, index) => block.get('thinking').value !== original.get(index).get('thinking').value,
    );
    if (!isEdited.includes(true) || !isEdited.includes(false)) continue;
    splice.removeItems(message.get('content'), (_block, index) => isEdited[index] === true);
    hasRemoved = true;
  }
  return hasRemoved;
}

/** Anthropic's Messages. */
export const messages: Dialect = {
  inspect: inspectMessages,
  errorBody,
  errorEvent: (error) => `event: error\ndata: ${errorBody(error)}\n\n`,
  overflowFields: anthropicOverflow,
  heartbeat: { event: namedEvent('ping', {}), suitsEveryClient: true },
  chat: {
    historyField: 'messages',
    hasLogprobs: false,
    storesAnswers: false,
    opensBeforeError: false,
    readRequest: readMessagesRequest,
    readAnswer: readMessagesAnswer,
    decoder: messagesDecoder,
    writeAnswer: writeMessagesAnswer,
    partWriter: (context) => new MessagesPartWriter(context),
    outputsOf: (answer) =>
      answer
        .get('content')
        .asArray()
        .flatMap((block) => outputsOfItem(block)),
    contentOf,
    writeTool: ({ name, description, parameters }) => ({ name, description, input_schema: embed(parameters) }),
    writeTurn,
    allowPlainAnswer,
    removeEditedSignedParts,
  },
};
