import { z } from 'zod';
import type { Json } from '../json.ts';
import { StoredResponses } from './accounts/responses.ts';
import { jsonSchema, SHARED_FIELDS, toolName } from './chat.ts';
import { demandCoded } from './coded-rejection.ts';
import { checkGptResponses } from './gpt-rules.ts';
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
  z.object({
    role: z.literal('assistant'),
    content: outputContent,
    phase: z.enum(['commentary', 'final_answer']).nullish(),
  }),
  z.object({ type: z.literal('function_call'), call_id: callId, name: toolName, arguments: z.string() }),
  z.object({ type: z.literal('function_call_output'), call_id: callId, output: inputContent }),
  z.object({ type: z.literal('custom_tool_call'), call_id: callId, name: toolName, input: z.string() }),
  z.object({ type: z.literal('custom_tool_call_output'), call_id: callId, output: inputContent }),
  z.object({
    type: z.literal('reasoning'),
    id: z.string().startsWith('rs_').optional(),
    summary: z.array(z.object({})),
    encrypted_content: z.string().nullish(),
  }),
  z.object({ type: z.literal('additional_tools'), tools: z.array(z.lazy(() => tool)) }),
  z.object({ type: z.literal('compaction'), encrypted_content: z.string() }),
  z.object({ type: z.literal('item_reference'), id: z.string() }),
  z.object({ type: z.enum(['tool_search_call', 'tool_search_output', 'web_search_call', 'configuration_update']) }),
]);
const definition = { name: toolName, description: z.string().nullish(), strict: z.boolean().nullish() };
const deferral = { defer_loading: z.boolean().optional() };
const functionTool = z.strictObject({
  type: z.literal('function'),
  ...definition,
  ...deferral,
  parameters: jsonSchema.nullish(),
  output_schema: jsonSchema.nullish(),
});
const customTool = z.strictObject({
  type: z.literal('custom'),
  name: toolName,
  description: z.string().optional(),
  format: z.object({ type: z.enum(['text', 'grammar']) }).optional(),
  ...deferral,
});
const namespace = z.strictObject({
  type: z.literal('namespace'),
  name: toolName,
  description: z.string(),
  tools: z.array(z.union([functionTool, customTool])).min(1),
});
const tool = z.union([functionTool, customTool, namespace, z.object({ type: z.enum(['web_search', 'tool_search']) })]);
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
  tools: z.array(tool).optional(),
  tool_choice: z.union([z.enum(['auto', 'none', 'required']), z.object({ name: toolName })]).optional(),
  parallel_tool_calls: z.boolean().nullish(),
  text: z.strictObject({ format: format.optional(), verbosity: z.string().optional() }).optional(),
  reasoning: z
    .strictObject({
      effort: z.string().nullish(),
      summary: z.string().nullish(),
      context: z.string().nullish(),
      mode: z.string().nullish(),
    })
    .nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().nullish(),
  include: z.array(z.string()).nullish(),
  service_tier: z.string().nullish(),
  stream_options: jsonSchema.nullish(),
  truncation: z.enum(['auto', 'disabled']).nullish(),
  background: z.boolean().nullish(),
  max_tool_calls: z.int().nullish(),
  conversation: z.union([z.string(), z.object({ id: z.string() })]).nullish(),
  previous_response_id: z.string().nullish(),
  client_metadata: z.record(z.string(), z.string()).optional(),
  ...SHARED_FIELDS,
});

function readContent(content: z.infer<typeof inputContent>, texts: string[], prompt: Prompt) {
  for (const part of typeof content === 'string' ? [{ type: 'input_text', text: content } as const] : content) {
    if (part.type === 'input_text') texts.push(part.text);
    else prompt.media.push(fromDataUrl(part.type === 'input_image' ? part.image_url : part.file_data));
  }
}

/** The account that last gave out each piece of encrypted reasoning. */
const makers = new Map<string, string>();

const accountOf = ({ kind, headers }: Received) => `${kind} ${headers?.authorization ?? headers?.['api-key']}`;

function checkEncrypted(content: string, request: Received) {
  const isForeign = /^tgs(?:ig|um)/.test(content) || (makers.get(content) ?? accountOf(request)) !== accountOf(request);
  demandCoded(!isForeign, 'The encrypted content could not be verified.', 'invalid_encrypted_content');
}

/** Without `store`, the encrypted content comes unasked. */
function encrypted(signature: string | undefined, request: Received) {
  const { include, store } = request.body;
  if (signature === undefined || (store !== false && !include?.includes('reasoning.encrypted_content')))
    return undefined;
  makers.set(signature, accountOf(request));
  return signature;
}

/** The functions and custom tools, with those inside namespaces. */
function callable(tools: z.infer<typeof tool>[]): { type: string; name: string; namespace?: string }[] {
  return tools.flatMap((each) => {
    if (each.type === 'namespace') return each.tools.map((inner) => ({ ...inner, namespace: each.name }));
    return 'name' in each ? [each] : [];
  });
}

function toolsOf({ tools, input }: Received['body']) {
  const items = Array.isArray(input) ? input : [];
  return callable([...(tools ?? []), ...items.flatMap((each) => (each.type === 'additional_tools' ? each.tools : []))]);
}

/** The items that each account has stored, by id. */
const storedItems = new Map<string, object>();

function resolved(each: z.infer<typeof item>, request: Received) {
  if (!('type' in each) || each.type !== 'item_reference') return each;
  const stored = storedItems.get(`${accountOf(request)} ${each.id}`);
  demand(stored, `Item with id '${each.id}' not found.`, 404);
  return shaped(item, stored);
}

function read(request: Received): Prompt {
  const body = shaped(requestSchema, request.body);
  checkGptResponses(body);
  const prompt = emptyPrompt(body.model, body.stream, body.max_output_tokens);
  if (body.instructions) prompt.system.push(body.instructions);
  const items =
    typeof body.input === 'string'
      ? [{ role: 'user', content: body.input } as const]
      : body.input.map((each) => resolved(each, request));
  const calls: string[] = [];
  const outputs: string[] = [];
  for (const [index, each] of items.entries()) {
    if ('role' in each) {
      if (each.role === 'assistant') continue;
      readContent(each.content, each.role === 'user' ? prompt.texts : prompt.system, prompt);
    } else if (each.type === 'reasoning') {
      demand(items[index + 1], "A 'reasoning' item lacks its following item");
      demand(each.id ?? each.encrypted_content, "Missing required parameter: 'id'");
      if (each.encrypted_content) checkEncrypted(each.encrypted_content, request);
    } else if (each.type === 'compaction') checkEncrypted(each.encrypted_content, request);
    else if ('output' in each) {
      outputs.push(each.call_id);
      readContent(each.output, prompt.results, prompt);
    } else if ('call_id' in each) calls.push(each.call_id);
  }
  const hasStoredItems = body.previous_response_id || body.conversation;
  demand(hasStoredItems || sameMembers(calls, outputs), 'No tool output found for function call');
  prompt.tools = toolsOf(body).map(({ name }) => name);
  if (body.text?.format?.type === 'json_schema') prompt.schema = body.text.format.schema;
  return prompt;
}

const textPart = (text: string) => ({ type: 'output_text', text, annotations: [], logprobs: [] });

function usageOf({ usage = { input_tokens: 1000, output_tokens: 100, total_tokens: 1100 } }: Reply) {
  const input_tokens_details = { cached_tokens: 0, cache_write_tokens: 0 };
  return { input_tokens_details, output_tokens_details: { reasoning_tokens: 0 }, ...usage };
}

/** A response repeats the request's settings, with defaults for the rest. */
function settingsOf({ body }: Received) {
  const defaults = {
    instructions: null,
    previous_response_id: null,
    max_output_tokens: null,
    max_tool_calls: null,
    safety_identifier: null,
    prompt_cache_key: null,
    tool_choice: 'auto',
    parallel_tool_calls: true,
    truncation: 'disabled',
    temperature: 1,
    top_p: 1,
    presence_penalty: 0,
    frequency_penalty: 0,
    top_logprobs: 0,
    store: true,
    background: false,
    metadata: {},
  };
  const described = { description: null, parameters: null, strict: true };
  return {
    ...Object.fromEntries(Object.entries(defaults).map(([name, value]) => [name, body[name] ?? value])),
    tools: (body.tools ?? []).map((each) => (each.type === 'function' ? { ...described, ...each } : each)),
    text: { format: { type: 'text' }, ...body.text },
    reasoning: { effort: null, summary: null, ...body.reasoning },
    service_tier: 'default',
  };
}

function callItem({ name, arguments: text }: NonNullable<Reply['calls']>[number], { body }: Received) {
  const called = toolsOf(body).find((each) => each.name === name);
  const call = { call_id: freshId('call_'), status: 'completed', name, namespace: called?.namespace };
  return called?.type === 'custom'
    ? { type: 'custom_tool_call' as const, id: freshId('ctc_'), ...call, input: JSON.parse(text).input }
    : { type: 'function_call' as const, id: freshId('fc_'), ...call, arguments: text };
}

function answer(reply: Reply, request: Received) {
  const status = 'completed';
  const content = [textPart(reply.text?.join('') ?? '')];
  const hasPhases = /^gpt-(?:5\.[4-9]|6)/.test(request.body.model);
  const phase = hasPhases ? (reply.calls ? 'commentary' : 'final_answer') : undefined;
  const messages = reply.text
    ? [{ type: 'message' as const, id: freshId('msg_'), role: 'assistant', status, phase, content }]
    : [];
  const calls = (reply.calls ?? []).map((call) => callItem(call, request));
  const reasoning = (reply.reasoning ?? []).map(({ text, signature }) => ({
    type: 'reasoning' as const,
    id: freshId('rs_'),
    summary: text ? [{ type: 'summary_text', text }] : [],
    encrypted_content: encrypted(signature, request),
  }));
  const output = [...reasoning, ...messages, ...calls];
  if (request.body.store !== false)
    for (const each of output) storedItems.set(`${accountOf(request)} ${each.id}`, each);
  return {
    id: freshId('resp_'),
    object: 'response',
    created_at: 1_800_000_000,
    completed_at: reply.truncated ? null : 1_800_000_001,
    model: request.body.model,
    ...settingsOf(request),
    status: reply.truncated ? 'incomplete' : status,
    incomplete_details: reply.truncated ? { reason: 'max_output_tokens' } : null,
    error: null,
    output,
    usage: usageOf(reply),
    ...reply.extra,
  };
}

function* eventsOf(reply: Reply, response: ReturnType<typeof answer>) {
  yield {
    type: 'response.created',
    response: { ...response, status: 'in_progress', completed_at: null, output: [], usage: null },
  };
  for (const [index, each] of response.output.entries()) {
    const at = { output_index: index, item_id: each.id };
    const empty = {
      message: { content: [] },
      function_call: { arguments: '' },
      custom_tool_call: { input: '' },
      reasoning: { summary: [] },
    }[each.type];
    yield {
      type: 'response.output_item.added',
      output_index: index,
      item: { ...each, ...empty, status: 'in_progress' },
    };
    if (each.type === 'message') {
      const inPart = { ...at, content_index: 0 };
      yield { type: 'response.content_part.added', ...inPart, part: textPart('') };
      for (const delta of reply.text ?? [])
        yield { type: 'response.output_text.delta', ...inPart, delta, logprobs: [] };
      yield { type: 'response.output_text.done', ...inPart, text: reply.text?.join(''), logprobs: [] };
      yield { type: 'response.content_part.done', ...inPart, part: each.content[0] };
    } else if (each.type === 'function_call') {
      for (const delta of halves(each.arguments))
        yield { type: 'response.function_call_arguments.delta', ...at, delta };
      yield { type: 'response.function_call_arguments.done', ...at, name: each.name, arguments: each.arguments };
    } else if (each.type === 'custom_tool_call') {
      yield { type: 'response.custom_tool_call_input.delta', ...at, delta: each.input };
      yield { type: 'response.custom_tool_call_input.done', ...at, input: each.input };
    } else if (response.reasoning.summary) {
      for (const part of each.summary) {
        const inPart = { ...at, summary_index: 0 };
        yield { type: 'response.reasoning_summary_part.added', ...inPart, part: { ...part, text: '' } };
        yield { type: 'response.reasoning_summary_text.delta', ...inPart, delta: part.text };
        yield { type: 'response.reasoning_summary_text.done', ...inPart, text: part.text };
        yield { type: 'response.reasoning_summary_part.done', ...inPart, part };
      }
    }
    yield { type: 'response.output_item.done', output_index: index, item: each };
  }
  yield { type: `response.${response.status}`, response };
}

/** Codex also sends its tools and their settings, which the SDK's types leave out. */
const COMPACT_FIELDS = `model input instructions previous_response_id prompt_cache_key prompt_cache_options
  prompt_cache_retention service_tier tools parallel_tool_calls reasoning text`.split(/\s+/);

/** The user's messages stay, and one encrypted item stands for the rest. */
export function compact(request: Received) {
  const { input = [] } = request.body;
  const unknown = Object.keys(request.body).find((name) => !COMPACT_FIELDS.includes(name));
  demand(unknown === undefined, `Unknown parameter: '${unknown}'.`);
  read(request);
  const items: Json[] = typeof input === 'string' ? [{ role: 'user', content: input }] : input;
  const messages = items
    .filter(({ role }) => role === 'user')
    .map(({ role, content }) => ({
      ...{ id: freshId('msg_'), type: 'message', status: 'completed', role },
      content: typeof content === 'string' ? [{ type: 'input_text', text: content }] : content,
    }));
  const compaction = { id: freshId('cmp_'), type: 'compaction', encrypted_content: freshId('gAAAAcompacted') };
  makers.set(compaction.encrypted_content, accountOf(request));
  const output = [...messages, compaction];
  return { id: freshId('resp_'), object: 'response.compaction', created_at: 1_800_000_000, output, usage: usageOf({}) };
}

/** A request that is read without a server has no account. */
function keep(reply: Reply, request: Received) {
  const stored = request.account?.of(StoredResponses);
  if (stored === undefined) return undefined;
  const response = answer(reply, request);
  return stored.add(request.body, response, request.body.stream ? [...eventsOf(reply, response)] : []);
}

export const responsesApi: ChatApi = {
  read,
  answer: (reply, request) => keep(reply, request)?.shown ?? answer(reply, request),
  stream(reply, request) {
    const kept = keep(reply, request);
    const events = kept?.events ?? [...eventsOf(reply, answer(reply, request))];
    const wire = eventWire(events.map((event, index) => namedEvent({ ...event, sequence_number: index })));
    return kept?.isRunning ? { ...wire, follow: (response) => kept.follow(response, events.length - 1) } : wire;
  },
};
