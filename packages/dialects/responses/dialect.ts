import { JsonNode } from '../../base/json/node.ts';
import { embed, type RawJson, writeJson } from '../../base/json/write.ts';
import type { AnswerContext, Dialect, ToolResult, Turn } from '../dialect.ts';
import { callerToolId } from '../neutral/signatures.ts';
import { allowPlainAnswer, errorBody, resultText } from '../shared/openai.ts';
import { type EventContent, type Output, outputsOfItem, withContent } from '../shared/outputs.ts';
import { namedEvent } from '../shared/sse.ts';
import { failureEvents } from './failure.ts';
import { inspectResponses } from './inspect.ts';
import { readResponsesAnswer, responsesDecoder } from './read-answer.ts';
import { readResponsesRequest } from './read-request.ts';
import { summaryIn, withPlainSummaries } from './summaries.ts';
import { ResponsesPartWriter, writeResponsesAnswer } from './write-answer.ts';

function contentOf(event: JsonNode): EventContent {
  const name = event.get('type').asString() ?? '';
  const block = String(event.get('output_index').asNumber());
  if (name.endsWith('.done')) return { deltas: [], ended: [block] };
  if (!name.endsWith('.delta') || name.endsWith('audio.delta')) return { deltas: [], ended: [] };
  const type = name.includes('reasoning') ? 'reasoning' : name.includes('_call') ? 'toolCall' : 'text';
  const channel = `${name} ${event.get('content_index').asNumber() ?? event.get('summary_index').asNumber()}`;
  return { deltas: withContent([{ block, channel, type, node: event.get('delta') }]), ended: [] };
}

/** A caller can decode the gateway's summary, so it counts as text that the model wrote. */
function outputsOf(item: JsonNode): Output[] {
  const text = summaryIn(item);
  return text === undefined ? outputsOfItem(item) : [{ type: 'text', text }];
}

function writeTurn({ body }: Turn, results: ToolResult[], { fields }: AnswerContext): RawJson[] {
  // OpenAI would look up reasoning that carries no content, and not find what it never stored.
  const isLost = (item: JsonNode): boolean =>
    fields.get('store').value === false &&
    item.get('type').value === 'reasoning' &&
    !item.get('encrypted_content').present;
  const said = JsonNode.parse(body.toString()).get('output').asArray();
  const outputs = results.map((result) =>
    writeJson({ type: 'function_call_output', call_id: callerToolId(result.call), output: resultText(result) }),
  );
  return [...said.filter((item) => !isLost(item)).map((item) => item.raw()), ...outputs];
}

/** OpenAI's Responses. */
export const responses: Dialect = {
  inspect: inspectResponses,
  withPlainTexts: withPlainSummaries,
  errorBody,
  errorEvent: failureEvents,
  // OpenAI sends this event too, but it is in no schema, so a client that validates refuses it.
  heartbeat: { event: namedEvent('keepalive', {}), suitsEveryClient: false },
  chat: {
    historyField: 'input',
    hasLogprobs: false,
    storesAnswers: true,
    opensBeforeError: true,
    readRequest: readResponsesRequest,
    readAnswer: readResponsesAnswer,
    decoder: responsesDecoder,
    writeAnswer: writeResponsesAnswer,
    partWriter: (context) => new ResponsesPartWriter(context),
    outputsOf: (answer) => answer.get('output').asArray().flatMap(outputsOf),
    contentOf,
    // It also names the tools, which the pieces do not.
    wholeAnswerIn: (event) => event.get('response').optional(),
    writeTool: ({ name, description, parameters }) => ({
      type: 'function',
      name,
      description,
      parameters: embed(parameters),
      strict: false,
    }),
    writeTurn,
    allowPlainAnswer,
  },
};
