import { z } from 'zod';
import { messagesPrompt } from './claude-prompt.ts';
import {
  checkMarkers,
  checkSettings,
  checkSignatures,
  checkTurns,
  claudeOf,
  signReasoning,
  type Turn,
} from './claude-rules.ts';
import { checkSchemas } from './claude-schemas.ts';
import {
  type ChatApi,
  demand,
  emptyPrompt,
  eventWire,
  freshId,
  halves,
  jsonWire,
  namedEvent,
  type Prompt,
  type Received,
  type Reply,
  shaped,
  VENDOR_KEY,
  type Vendor,
  verbatim,
} from './vendor.ts';

const SECOND_VERSION = '2026-10-21';
const cache = {
  cache_control: z.strictObject({ type: z.literal('ephemeral'), ttl: z.enum(['5m', '1h']).optional() }).nullish(),
};
const id = z.string().regex(/^[\w-]+$/);
const object = z.record(z.string(), z.any());
const filled = z.string().regex(/\S/, 'text content blocks must contain non-whitespace text');
const source = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('base64'),
    media_type: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf']),
    data: z.base64(),
  }),
  z.strictObject({ type: z.literal('text'), media_type: z.literal('text/plain'), data: z.string() }),
  z.strictObject({ type: z.literal('url'), url: z.url() }),
]);
const text = z.strictObject({ type: z.literal('text'), text: filled, citations: z.array(object).nullish(), ...cache });
const media = z.strictObject({ type: z.enum(['image', 'document']), source, title: z.string().nullish(), ...cache });
const reference = z.strictObject({ type: z.literal('tool_reference'), tool_name: id, ...cache });
const block = z.discriminatedUnion('type', [
  text,
  media,
  z.strictObject({ type: z.literal('thinking'), thinking: z.string(), signature: z.string() }),
  z.strictObject({ type: z.literal('redacted_thinking'), data: z.string() }),
  z.strictObject({ type: z.literal('tool_use'), id, name: id, input: object, caller: object.nullish(), ...cache }),
  z.strictObject({
    type: z.literal('tool_result'),
    tool_use_id: id,
    content: z.union([z.string(), z.array(z.union([text, media])), z.array(reference)]).optional(),
    is_error: z.boolean().optional(),
    ...cache,
  }),
]);
const tool = z.strictObject({
  type: z.literal('custom').optional(),
  name: id.max(128),
  description: z.string().optional(),
  input_schema: z.looseObject({ type: z.literal('object') }),
  strict: z.boolean().optional(),
  defer_loading: z.boolean().optional(),
  eager_input_streaming: z.boolean().nullish(),
  input_examples: z.array(object).optional(),
  ...cache,
});
const effort = z.enum(['low', 'medium', 'high', 'xhigh', 'max']).optional();
const message = z.discriminatedUnion('role', [
  z.strictObject({ role: z.enum(['user', 'assistant']), content: z.union([filled, z.array(block).min(1)]) }),
  z.strictObject({
    role: z.literal('system'),
    content: z.union([filled, z.array(text)]),
    output_config: z.strictObject({ effort }).optional(),
  }),
]);
const thinkingOn = {
  display: z.enum(['summarized', 'omitted', 'updates', 'titles']).nullish(),
  block_binding: z.strictObject({ prefix_mismatch_behavior: z.enum(['error', 'drop_block']) }).optional(),
};
export const thinkingSchema = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('enabled'), budget_tokens: z.int(), ...thinkingOn }),
  z.strictObject({ type: z.literal('adaptive'), ...thinkingOn }),
  z.strictObject({ type: z.enum(['disabled', 'between_tools']) }),
]);
const serial = { disable_parallel_tool_use: z.boolean().optional() };
const toolChoice = z.discriminatedUnion('type', [
  z.strictObject({ type: z.enum(['auto', 'any']), ...serial }),
  z.strictObject({ type: z.literal('tool'), name: id, ...serial }),
  z.strictObject({ type: z.literal('none') }),
]);
const countSchema = z.strictObject({
  model: z.string(),
  system: z.union([z.string(), z.array(text)]).optional(),
  messages: z.array(message).min(1),
  context_management: z.strictObject({ edits: z.array(z.looseObject({ type: z.string() })) }).optional(),
  tools: z.array(tool).optional(),
  tool_choice: toolChoice.optional(),
  thinking: thinkingSchema.optional(),
  output_config: z
    .strictObject({
      effort,
      format: z.strictObject({ type: z.literal('json_schema'), schema: object }).optional(),
    })
    .optional(),
  ...cache,
});
const requestSchema = countSchema.extend({
  max_tokens: z.int().min(0),
  stream: z.boolean().optional(),
  temperature: z.number().min(0).max(1).optional(),
  top_p: z.number().optional(),
  top_k: z.int().optional(),
  stop_sequences: z.array(filled).optional(),
  metadata: z.strictObject({ user_id: z.string().nullish() }).optional(),
  service_tier: z.enum(['auto', 'standard_only']).optional(),
  safeguards: z.array(z.looseObject({ type: z.string() })).optional(),
});

type Block = z.infer<typeof block> | z.infer<typeof reference>;
type Body = z.infer<typeof requestSchema>;

const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;
const textsOf = (blocks: Block[]) => blocks.flatMap((each) => (each.type === 'text' ? [each.text] : []));

function readBlock(each: Block, turn: Turn, prompt: Prompt) {
  turn.order.push(each.type.endsWith('thinking') ? 'reasoning' : each.type === 'tool_result' ? 'result' : 'other');
  if (each.type === 'text' && turn.role === 'user') prompt.texts.push(each.text);
  for (const { encrypted_index: index } of (each.type === 'text' && each.citations) || []) {
    demand(!String(index).startsWith('tgsig1_'), 'Invalid `encrypted_index` in `text` block');
  }
  if (each.type === 'tool_use') turn.calls.push(each.id);
  if (each.type === 'tool_result') {
    turn.results.push(each.tool_use_id);
    prompt.results.push(textsOf(blocksOf(each.content)).join(''));
  }
  for (const part of each.type === 'tool_result' ? blocksOf(each.content) : [each]) {
    if (!('source' in part)) continue;
    prompt.media.push(part.source.type === 'url' ? part.source.url : `${part.source.media_type}:${part.source.data}`);
  }
}

function checkHeaders(body: Body, { headers }: Received) {
  const betas = String(headers['anthropic-beta']);
  demand(!body.context_management || betas.includes('context-management-'), 'context_management: Extra inputs');
  demand(!body.safeguards || betas.includes('dangerous-tool-use-'), 'safeguards: Extra inputs are not permitted');
  const binds = body.thinking && 'block_binding' in body.thinking;
  demand(
    !binds || betas.includes('thinking-binding-controls-'),
    'thinking.block_binding: Extra inputs are not permitted',
  );
  if (headers['anthropic-version'] !== SECOND_VERSION) return;
  demand((body.temperature ?? body.top_p ?? body.top_k) === undefined, 'Sampling is not supported');
  for (const { role, content } of body.messages) {
    for (const each of blocksOf(content)) {
      demand(role !== 'assistant' || each.type !== 'document', 'An assistant message cannot hold a document');
      demand(role !== 'user' || each.type !== 'text' || !each.citations?.length, "A user's text cannot have citations");
    }
  }
}

function checkSystemTurns({ model, messages }: Body) {
  const roles = messages.map(({ role }) => role).join(' ');
  const { line, version = Number.POSITIVE_INFINITY } = claudeOf(model) ?? {};
  const takesThem = version >= 4.8 && !(line === 'sonnet' && version === 5);
  demand(takesThem || !roles.includes('system'), "role 'system' is not supported on this model");
  demand(!roles.startsWith('system'), 'messages.0: use the top-level `system` parameter');
  demand(
    !/assistant system|system user/.test(roles),
    "role 'system' must follow a user turn, and be last or precede an assistant turn",
  );
}

function checkTools({ tools = [], messages, output_config }: Body) {
  const deferred = tools.filter((each) => each.defer_loading);
  demand(deferred.length === 0 || deferred.length < tools.length, 'At least one tool must have defer_loading=false');
  demand(!deferred.some((each) => each.cache_control), 'A tool cannot have both defer_loading=true and cache_control');
  const results = messages.flatMap(({ content }) => blocksOf(content)).filter((each) => each.type === 'tool_result');
  for (const each of results.flatMap(({ content }) => blocksOf(content))) {
    const isKnown = each.type !== 'tool_reference' || tools.some(({ name }) => name === each.tool_name);
    demand(isKnown, 'Tool reference not found in available tools');
  }
  checkSchemas(
    output_config?.format?.schema,
    tools.map(({ input_schema, strict }) => ({ schema: input_schema, strict })),
  );
}

function checkModelSettings(body: Body) {
  const { model, thinking, temperature, output_config: output } = body;
  const last = body.messages.at(-1);
  const prefill = last?.role === 'assistant' ? (textsOf(blocksOf(last.content)).at(-1) ?? '') : undefined;
  demand(prefill === undefined || !output?.format, 'An output format cannot be used with a prefill');
  const forced = ['any', 'tool'].includes(body.tool_choice?.type ?? '');
  const sampling = { temperature, topP: body.top_p, topK: body.top_k };
  checkSettings({ model, thinking, effort: output?.effort, limit: body.max_tokens, forced, prefill, ...sampling });
}

function read(request: Received): Prompt {
  const body = shaped(requestSchema, request.body);
  checkHeaders(body, request);
  checkSystemTurns(body);
  checkTools(body);
  checkModelSettings(body);
  const blocks = messagesPrompt(request.body);
  checkMarkers(blocks);
  checkSignatures(blocks, body.model, request.body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block');
  const prompt = emptyPrompt(body.model, body.stream, body.max_tokens);
  const turns: Turn[] = [];
  for (const { role, content } of body.messages) {
    if (role === 'system') continue;
    if (turns.at(-1)?.role !== role) turns.push({ role, calls: [], results: [], order: [] });
    for (const each of blocksOf(content)) readBlock(each, turns.at(-1) as Turn, prompt);
  }
  checkTurns(turns, body.thinking?.type === 'enabled');
  prompt.system = textsOf(blocksOf(body.system));
  prompt.tools = body.tools?.map((each) => each.name) ?? [];
  prompt.schema = body.output_config?.format?.schema;
  return prompt;
}

/** Each block whole, as it opens a stream, and the deltas that fill it. */
function* contentOf(reply: Reply, { body }: Received) {
  for (const each of signReasoning(reply, body.model, () => messagesPrompt(body))) {
    if ('redacted' in each) yield { whole: { type: 'redacted_thinking', data: each.redacted }, deltas: [] };
    else {
      const { text: thinking, signature } = each;
      const deltas = [
        { type: 'thinking_delta', thinking },
        { type: 'signature_delta', signature },
      ];
      yield { whole: { type: 'thinking', thinking, signature }, empty: { thinking: '', signature: '' }, deltas };
    }
  }
  if (reply.text) {
    const deltas = reply.text.map((piece) => ({ type: 'text_delta', text: piece }));
    yield { whole: { type: 'text', text: reply.text.join('') }, empty: { text: '' }, deltas };
  }
  for (const call of reply.calls ?? []) {
    const whole = { type: 'tool_use', id: freshId('toolu_'), name: call.name, input: verbatim(call.arguments) };
    const deltas = halves(call.arguments).map((half) => ({ type: 'input_json_delta', partial_json: half }));
    yield { whole, empty: { input: {} }, deltas };
  }
}

const headOf = (reply: Reply, request: Received) => ({
  id: freshId('msg_'),
  type: 'message',
  role: 'assistant',
  model: request.body.model,
  stop_reason: reply.truncated ? 'max_tokens' : reply.calls ? 'tool_use' : 'end_turn',
  stop_sequence: null,
  usage: { input_tokens: 1000, output_tokens: 100, ...reply.usage },
});

/** The verdicts on an answer's tool calls, if the request asked for them. */
function safeguardsOf(content: { whole: { type: string; id?: string } }[], { body }: Received) {
  if (!body.safeguards) return {};
  const verdicts = content.flatMap(({ whole }) =>
    whole.id ? [[whole.id, { type: 'evaluated', outcome: 'not_flagged' }]] : [],
  );
  const status = { type: 'available', tool_uses: Object.fromEntries(verdicts) };
  return { safeguard_results: [{ type: 'dangerous_tool_use', status }] };
}

function* eventsOf(reply: Reply, request: Received) {
  const { stop_reason, usage, ...head } = headOf(reply, request);
  yield {
    type: 'message_start',
    message: { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
  };
  yield { type: 'ping' };
  const content = [...contentOf(reply, request)];
  for (const [index, { whole, empty, deltas }] of content.entries()) {
    yield { type: 'content_block_start', index, content_block: { ...whole, ...empty } };
    for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
    yield { type: 'content_block_stop', index };
  }
  // The split by lifetime comes only at the start.
  yield {
    type: 'message_delta',
    delta: { stop_reason, stop_sequence: null, ...safeguardsOf(content, request) },
    usage: { ...usage, cache_creation: undefined },
  };
  yield { type: 'message_stop' };
}

const messagesApi: ChatApi = {
  read,
  answer(reply, request) {
    const content = [...contentOf(reply, request)];
    return { ...headOf(reply, request), content: content.map(({ whole }) => whole), ...safeguardsOf(content, request) };
  },
  stream: (reply, request) => eventWire([...eventsOf(reply, request)].map(namedEvent)),
};

function count(request: Received) {
  shaped(countSchema, request.body);
  return { input_tokens: 1000 };
}

export const anthropic: Vendor = {
  authenticate({ headers }) {
    demand(headers['x-api-key'] === VENDOR_KEY || headers.authorization === `Bearer ${VENDOR_KEY}`, 'invalid key', 401);
    demand(headers['anthropic-version'], 'anthropic-version: header is required');
  },
  route: ({ path }) => ({ '/v1/messages': messagesApi, '/v1/messages/count_tokens': count })[path],
  error({ status, message }) {
    const type = status === 401 ? 'authentication_error' : 'invalid_request_error';
    return jsonWire({ type: 'error', error: { type, message }, request_id: freshId('req_') }, status);
  },
};
