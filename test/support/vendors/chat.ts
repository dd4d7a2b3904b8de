import { z } from 'zod';
import {
  afterThinking,
  COMPATIBLE_FIELDS,
  checkCompatible,
  isGemini,
  isLlamaCpp,
  isOpenRouter,
  reasoningDetailsOf,
  remember,
} from './compatible-rules.ts';
import { checkGptChat } from './gpt-rules.ts';
import {
  type ChatApi,
  demand,
  emptyPrompt,
  eventWire,
  freshId,
  fromDataUrl,
  halves,
  json,
  type Prompt,
  type Received,
  type Reply,
  shaped,
} from './vendor.ts';

export const toolName = z.string().regex(/^[\w-]{1,64}$/);
export const jsonSchema = z.record(z.string(), z.any());
/** What both of OpenAI's routes take. */
export const SHARED_FIELDS = {
  user: z.string().optional(),
  safety_identifier: z.string().max(64).optional(),
  prompt_cache_key: z.string().max(64).optional(),
  prompt_cache_retention: z.enum(['in_memory', '24h']).nullish(),
  prompt_cache_options: jsonSchema.optional(),
  metadata: z.record(z.string(), z.string()).nullish(),
  store: z.boolean().nullish(),
};
const callId = z.string().min(1).max(40);
const textPart = z.strictObject({ type: z.literal('text'), text: z.string() });
const texts = z.union([z.string(), z.array(textPart).min(1)]);
const userPart = z.discriminatedUnion('type', [
  textPart,
  z.strictObject({
    type: z.literal('image_url'),
    image_url: z.strictObject({
      url: z.string().regex(/^(https?:|data:image\/\w+;base64,)/),
      detail: z.enum(['auto', 'low', 'high', 'original']).optional(),
    }),
  }),
  z.strictObject({
    type: z.literal('file'),
    file: z.strictObject({ filename: z.string(), file_data: z.string().startsWith('data:application/pdf;base64,') }),
  }),
]);
const toolCall = z.object({
  id: callId,
  type: z.literal('function'),
  function: z.object({ name: toolName, arguments: z.string() }),
});
const message = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['system', 'developer']), content: texts }),
  z.object({ role: z.literal('user'), content: z.union([z.string(), z.array(userPart).min(1)]) }),
  z.object({ role: z.literal('assistant'), content: texts.nullish(), tool_calls: z.array(toolCall).min(1).nullish() }),
  z.object({ role: z.literal('tool'), content: texts, tool_call_id: callId }),
]);
const definition = { name: toolName, description: z.string().optional(), strict: z.boolean().nullish() };
const tool = z.strictObject({
  type: z.literal('function'),
  function: z.strictObject({ ...definition, parameters: jsonSchema.optional() }),
});
const requestSchema = z.strictObject({
  model: z.string(),
  messages: z.array(message).min(1),
  max_tokens: z.int().min(1).nullish(),
  max_completion_tokens: z.int().min(1).nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.strictObject({ include_usage: z.boolean() }).nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  logprobs: z.boolean().nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  stop: z.union([z.string(), z.array(z.string()).max(4)]).nullish(),
  tools: z.array(tool).min(1).max(128).optional(),
  tool_choice: z
    .union([z.enum(['auto', 'none', 'required']), z.object({ function: z.object({ name: toolName }) })])
    .optional(),
  parallel_tool_calls: z.boolean().optional(),
  response_format: z
    .discriminatedUnion('type', [
      z.strictObject({ type: z.enum(['text', 'json_object']) }),
      z.strictObject({
        type: z.literal('json_schema'),
        json_schema: z.strictObject({ ...definition, schema: jsonSchema }),
      }),
    ])
    .optional(),
  reasoning_effort: z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']).nullish(),
  service_tier: z.enum(['auto', 'default', 'flex', 'priority']).nullish(),
  seed: z.number().nullish(),
  n: z.int().min(1).nullish(),
  frequency_penalty: z.number().nullish(),
  presence_penalty: z.number().nullish(),
  verbosity: z.enum(['low', 'medium', 'high']).nullish(),
  ...SHARED_FIELDS,
});

const compatibleSchema = requestSchema.extend(COMPATIBLE_FIELDS);

type Message = z.infer<typeof message>;

const textOf = (content: z.infer<typeof texts>) =>
  typeof content === 'string' ? content : content.map((part) => part.text).join('');

function checkToolOrder(messages: Message[]) {
  const open = new Set<string>();
  for (const each of messages) {
    if (each.role === 'tool') {
      demand(open.delete(each.tool_call_id), "A message with role 'tool' must answer a preceding 'tool_calls'");
      continue;
    }
    demand(open.size === 0, "An assistant message with 'tool_calls' must be followed by tool messages");
    if (each.role !== 'assistant') continue;
    demand(each.content != null || each.tool_calls, "Invalid value for 'content': expected a string, got null");
    for (const call of each.tool_calls ?? []) open.add(call.id);
    demand(open.size === (each.tool_calls?.length ?? 0), 'Duplicate tool call id');
  }
  demand(open.size === 0, "An assistant message with 'tool_calls' must be followed by tool messages");
}

function readMessage(each: Message, prompt: Prompt) {
  if (each.role === 'assistant') return;
  if (each.role === 'tool') prompt.results.push(textOf(each.content));
  else if (each.role !== 'user') prompt.system.push(textOf(each.content));
  else if (typeof each.content === 'string') prompt.texts.push(each.content);
  else {
    for (const part of each.content) {
      if (part.type === 'text') prompt.texts.push(part.text);
      else prompt.media.push(fromDataUrl(part.type === 'file' ? part.file.file_data : part.image_url.url));
    }
  }
}

/** OpenRouter takes cache markers, and Mistral its thinking among the parts. */
function withoutExtensions(body: Received['body']) {
  return JSON.parse(JSON.stringify(body), (name, value) => {
    if (name === 'cache_control' && /claude/.test(body.model)) return undefined;
    if (name !== 'content' || !/^mistral-/.test(body.model) || value?.[0]?.type !== 'thinking') return value;
    return value[1]?.text ?? '';
  });
}

function checkedBody({ kind, path, body: given }: Received) {
  if (kind === 'compatible') {
    const body = shaped(compatibleSchema, withoutExtensions(given));
    checkCompatible(given);
    return body;
  }
  const body = shaped(requestSchema, { ...given, model: /\/deployments\/([^/]+)/.exec(path)?.[1] ?? given.model });
  checkGptChat(body);
  return body;
}

function read(request: Received): Prompt {
  const body = checkedBody(request);
  demand(body.stream || !body.stream_options, "'stream_options' is only allowed when 'stream' is enabled");
  demand(body.tools || (body.tool_choice ?? body.parallel_tool_calls) === undefined, "Only allowed with 'tools'");
  demand(!(body.max_tokens && body.max_completion_tokens), "Set only one of 'max_tokens' and 'max_completion_tokens'");
  demand(!(body.max_completion_tokens && body.model.includes('legacy')), "Unrecognized: 'max_completion_tokens'");
  checkToolOrder(body.messages);
  // Ollama ignores `max_completion_tokens`.
  const newLimit = request.kind === 'compatible' ? undefined : body.max_completion_tokens;
  const prompt = emptyPrompt(body.model, body.stream, newLimit ?? body.max_tokens);
  for (const each of body.messages) readMessage(each, prompt);
  prompt.tools = body.tools?.map((each) => each.function.name) ?? [];
  // llama.cpp ignores a choice that names a tool.
  const named = typeof body.tool_choice === 'object' && !isLlamaCpp(body) ? body.tool_choice.function.name : undefined;
  if (named) prompt.tools.sort((one, other) => Number(other === named) - Number(one === named));
  if (body.response_format?.type === 'json_schema') prompt.schema = body.response_format.json_schema.schema;
  return prompt;
}

const STANDARD_USAGE = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };

const finishOf = (reply: Reply) => (reply.truncated ? 'length' : reply.calls ? 'tool_calls' : 'stop');
const headOf = (object: string, reply: Reply, { body }: Received) => ({
  id: freshId('chatcmpl-'),
  object,
  created: 1_800_000_000,
  model: body.model,
  system_fingerprint: isLlamaCpp(body) ? 'b9222-9a532ae4b' : undefined,
  ...reply.extra,
});
const reasoningOf = (reply: Reply) => reply.reasoning?.map((each) => ('text' in each ? each.text : '')).join('');

function callsOf(reply: Reply, { body }: Received) {
  const calls = (reply.calls ?? []).map(({ name, arguments: text }) => ({
    id: freshId('call_'),
    type: 'function',
    function: { name, arguments: text },
  }));
  if (isOpenRouter(body) && reply.reasoning) remember(calls, reasoningDetailsOf(reply));
  const [first, ...others] = calls;
  if (!first || !isGemini(body)) return calls;
  const thought_signature = reply.calls?.[0]?.signature ?? freshId('signature-');
  remember([first], thought_signature);
  return [{ ...first, extra_content: { google: { thought_signature } } }, ...others];
}

/** OpenRouter streams a detail's text in pieces, and then its signature. */
function* detailDeltas(reply: Reply) {
  for (const detail of reasoningDetailsOf(reply)) {
    if (!('text' in detail)) {
      yield { reasoning_details: [detail] };
      continue;
    }
    const { text, signature, ...rest } = detail;
    for (const half of halves(text)) yield { reasoning: half, reasoning_details: [{ ...rest, text: half }] };
    yield { reasoning_details: [{ ...rest, signature }] };
  }
}

function* deltasOf(reply: Reply, request: Received) {
  yield { role: 'assistant', content: '' };
  if (isOpenRouter(request.body)) yield* detailDeltas(reply);
  else if (reply.reasoning) yield { reasoning_content: reasoningOf(reply) };
  for (const content of reply.text ?? []) yield { content };
  for (const [index, call] of callsOf(reply, request).entries()) {
    if (request.kind === 'compatible') {
      yield { tool_calls: [{ index, ...call }] };
      continue;
    }
    yield { tool_calls: [{ index, ...call, function: { ...call.function, arguments: '' } }] };
    for (const half of halves(call.function.arguments))
      yield { tool_calls: [{ index, function: { arguments: half } }] };
  }
}

/** llama.cpp makes every choice, and counts each one apart. */
const choiceIndexes = ({ body }: Received) => [...Array(isLlamaCpp(body) ? (body.n ?? 1) : 1).keys()];

export const chatApi: ChatApi = {
  read,
  answer(given, request) {
    const reply = afterThinking(given, request.body);
    const answer = {
      role: 'assistant',
      content: reply.text?.join('') ?? null,
      refusal: null,
      ...(isOpenRouter(request.body) && reply.reasoning
        ? { reasoning: reasoningOf(reply), reasoning_details: reasoningDetailsOf(reply) }
        : { reasoning_content: reasoningOf(reply) }),
      tool_calls: reply.calls && callsOf(reply, request),
    };
    const choices = choiceIndexes(request).map((index) => ({
      index,
      message: answer,
      logprobs: null,
      finish_reason: finishOf(reply),
    }));
    return { ...headOf('chat.completion', reply, request), choices, usage: reply.usage ?? STANDARD_USAGE };
  },
  stream(given, request) {
    const reply = afterThinking(given, request.body);
    const head = headOf('chat.completion.chunk', reply, request);
    const usage = { ...head, choices: [], usage: reply.usage ?? STANDARD_USAGE };
    const chunks: object[] = choiceIndexes(request).flatMap((index) => {
      const chunk = (delta: object, finish: string | null) => ({
        ...head,
        choices: [{ index, delta, finish_reason: finish }],
      });
      const deltas = [...deltasOf(reply, request)].map((delta) => chunk(delta, null));
      return [...deltas, chunk({}, finishOf(reply)), ...(request.body.stream_options?.include_usage ? [usage] : [])];
    });
    if (request.kind === 'azure') chunks.unshift({ id: '', choices: [], prompt_filter_results: [] });
    return eventWire([...chunks.map(json), '[DONE]'].map((data) => `data: ${data}\n\n`));
  },
};
