import { z } from 'zod';
import { jsonSchema, toolName } from './chat.ts';
import {
  type ChatApi,
  demand,
  emptyPrompt,
  eventWire,
  freshId,
  fromDataUrl,
  halves,
  namedEvent,
  type Prompt,
  type Received,
  type Reply,
  sameMembers,
  shaped,
} from './vendor.ts';

const callId = z.string().min(1).max(64);
const inputPart = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('input_text'), text: z.string() }),
  z.strictObject({ type: z.literal('input_image'), image_url: z.string(), detail: z.string().optional() }),
  z.strictObject({ type: z.literal('input_file'), filename: z.string(), file_data: z.string().startsWith('data:') }),
]);
const inputContent = z.union([z.string(), z.array(inputPart)]);
const outputContent = z.union([z.string(), z.array(z.object({ type: z.enum(['output_text', 'refusal']) }))]);
const item = z.union([
  z.object({ role: z.enum(['user', 'system', 'developer']), content: inputContent }),
  z.object({ role: z.literal('assistant'), content: outputContent }),
  z.object({ type: z.literal('function_call'), call_id: callId, name: toolName, arguments: z.string() }),
  z.object({ type: z.literal('function_call_output'), call_id: callId, output: inputContent }),
  z.object({ type: z.literal('reasoning'), id: z.string().startsWith('rs_'), summary: z.array(z.object({})) }),
]);
const definition = { name: toolName, description: z.string().nullish(), strict: z.boolean().nullish() };
const functionTool = z.strictObject({ type: z.literal('function'), ...definition, parameters: jsonSchema.nullish() });
const namespace = z.strictObject({
  type: z.literal('namespace'),
  name: toolName,
  description: z.string(),
  tools: z.array(functionTool).min(1),
});
const format = z.discriminatedUnion('type', [
  z.strictObject({ type: z.enum(['text', 'json_object']) }),
  z.strictObject({ type: z.literal('json_schema'), ...definition, schema: jsonSchema }),
]);
const requestSchema = z.strictObject({
  model: z.string(),
  input: z.union([z.string(), z.array(item).min(1)]),
  instructions: z.string().nullish(),
  max_output_tokens: z.int().min(16).nullish(),
  stream: z.boolean().nullish(),
  tools: z.array(z.union([functionTool, namespace])).optional(),
  tool_choice: z.union([z.enum(['auto', 'none', 'required']), z.object({ name: toolName })]).optional(),
  parallel_tool_calls: z.boolean().nullish(),
  text: z.strictObject({ format: format.optional(), verbosity: z.string().optional() }).optional(),
  reasoning: z.strictObject({ effort: z.string().nullish(), summary: z.string().nullish() }).nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().nullish(),
  include: z.array(z.string()).nullish(),
  store: z.boolean().nullish(),
  service_tier: z.string().nullish(),
  previous_response_id: z.string().nullish(),
  prompt_cache_key: z.string().optional(),
  client_metadata: z.record(z.string(), z.string()).optional(),
  user: z.string().optional(),
});

function readContent(content: z.infer<typeof inputContent>, texts: string[], prompt: Prompt) {
  for (const part of typeof content === 'string' ? [{ type: 'input_text', text: content } as const] : content) {
    if (part.type === 'input_text') texts.push(part.text);
    else prompt.media.push(fromDataUrl(part.type === 'input_image' ? part.image_url : part.file_data));
  }
}

function read(request: Received): Prompt {
  const body = shaped(requestSchema, request.body);
  const prompt = emptyPrompt(body.model, body.stream, body.max_output_tokens);
  if (body.instructions) prompt.system.push(body.instructions);
  const items = typeof body.input === 'string' ? [{ role: 'user', content: body.input } as const] : body.input;
  const calls: string[] = [];
  const outputs: string[] = [];
  for (const [index, each] of items.entries()) {
    if ('role' in each) {
      if (each.role === 'assistant') continue;
      readContent(each.content, each.role === 'user' ? prompt.texts : prompt.system, prompt);
    } else if (each.type === 'function_call') calls.push(each.call_id);
    else if (each.type === 'reasoning') demand(items[index + 1], "A 'reasoning' item lacks its following item");
    else {
      outputs.push(each.call_id);
      readContent(each.output, prompt.results, prompt);
    }
  }
  demand(body.previous_response_id || sameMembers(calls, outputs), 'No tool output found for function call');
  prompt.tools = body.tools?.map((tool) => tool.name) ?? [];
  if (body.text?.format?.type === 'json_schema') prompt.schema = body.text.format.schema;
  return prompt;
}

const textPart = (text: string) => ({ type: 'output_text', text, annotations: [] });

function answer(reply: Reply, request: Received) {
  const status = 'completed';
  const content = [textPart(reply.text?.join('') ?? '')];
  const messages = reply.text
    ? [{ type: 'message' as const, id: freshId('msg_'), role: 'assistant', status, content }]
    : [];
  const calls = (reply.calls ?? []).map((call) => ({
    type: 'function_call' as const,
    id: freshId('fc_'),
    call_id: freshId('call_'),
    status,
    name: call.name,
    arguments: call.arguments,
  }));
  const reasoning = (reply.reasoning ?? []).map(({ text, signature }) => ({
    type: 'reasoning' as const,
    id: freshId('rs_'),
    summary: [{ type: 'summary_text', text }],
    encrypted_content: request.body.include?.includes('reasoning.encrypted_content') ? signature : undefined,
  }));
  return {
    id: freshId('resp_'),
    object: 'response',
    created_at: 1_800_000_000,
    model: request.body.model,
    status: reply.truncated ? 'incomplete' : status,
    incomplete_details: reply.truncated ? { reason: 'max_output_tokens' } : null,
    error: null,
    output: [...reasoning, ...messages, ...calls],
    usage: reply.usage ?? { input_tokens: 1000, output_tokens: 100, total_tokens: 1100 },
    ...reply.extra,
  };
}

function* eventsOf(reply: Reply, response: ReturnType<typeof answer>) {
  yield { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } };
  for (const [index, each] of response.output.entries()) {
    const at = { output_index: index, item_id: each.id };
    const empty = { message: { content: [] }, function_call: { arguments: '' }, reasoning: { summary: [] } }[each.type];
    yield {
      type: 'response.output_item.added',
      output_index: index,
      item: { ...each, ...empty, status: 'in_progress' },
    };
    if (each.type === 'message') {
      const inPart = { ...at, content_index: 0 };
      yield { type: 'response.content_part.added', ...inPart, part: textPart('') };
      for (const delta of reply.text ?? []) yield { type: 'response.output_text.delta', ...inPart, delta };
      yield { type: 'response.output_text.done', ...inPart, text: reply.text?.join('') };
      yield { type: 'response.content_part.done', ...inPart, part: each.content[0] };
    } else if (each.type === 'function_call') {
      for (const delta of halves(each.arguments))
        yield { type: 'response.function_call_arguments.delta', ...at, delta };
      yield { type: 'response.function_call_arguments.done', ...at, arguments: each.arguments };
    }
    yield { type: 'response.output_item.done', output_index: index, item: each };
  }
  yield { type: `response.${response.status}`, response };
}

export const responsesApi: ChatApi = {
  read,
  answer,
  stream(reply, request) {
    const events = [...eventsOf(reply, answer(reply, request))];
    return eventWire(events.map((event, index) => namedEvent({ ...event, sequence_number: index })));
  },
};
