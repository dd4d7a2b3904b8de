import { z } from 'zod';
import { thinkingSchema } from './anthropic.ts';
import { authenticateAws, eventFrame } from './aws.ts';
import { conversePrompt } from './claude-prompt.ts';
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
  freshId,
  halves,
  jsonWire,
  type Prompt,
  type Received,
  type Reply,
  shaped,
  type Vendor,
  verbatim,
} from './vendor.ts';

const only = z.strictObject;
const object = z.record(z.string(), z.any());
const toolUseId = z.string().regex(/^[\w.:-]{1,64}$/);
const name = z.string().regex(/^[\w-]{1,64}$/);
const source = only({ bytes: z.base64() });
const text = only({ text: z.string().regex(/\S/, 'The text field in the ContentBlock object is blank') });
const cachePoint = only({ cachePoint: only({ type: z.literal('default'), ttl: z.enum(['5m', '1h']).optional() }) });
const image = only({ image: only({ format: z.enum(['png', 'jpeg', 'gif', 'webp']), source }) });
const document = only({
  document: only({
    format: z.enum(['pdf', 'csv', 'doc', 'docx', 'xls', 'xlsx', 'html', 'txt', 'md']),
    name: z.string().regex(/^(?!.*\s\s)[A-Za-z0-9\s()[\]-]{1,200}$/),
    context: z.string().optional(),
    source: z.union([source, only({ text: z.string() })]),
    citations: only({ enabled: z.boolean() }).optional(),
  }),
});
const block = z.union([
  text,
  cachePoint,
  image,
  document,
  only({ toolUse: only({ toolUseId, name, input: object }) }),
  only({
    toolResult: only({
      toolUseId,
      content: z.array(z.union([text, image, document])),
      status: z.enum(['success', 'error']).optional(),
    }),
  }),
  only({ reasoningContent: only({ reasoningText: only({ text: z.string(), signature: z.string() }) }) }),
  only({ reasoningContent: only({ redactedContent: z.base64() }) }),
]);
const toolSpec = only({
  name,
  description: z.string().min(1).optional(),
  inputSchema: only({ json: z.looseObject({ type: z.literal('object') }) }),
  strict: z.boolean().optional(),
});
const countSchema = only({
  messages: z.array(only({ role: z.enum(['user', 'assistant']), content: z.array(block).min(1) })).min(1),
  system: z.array(z.union([text, cachePoint])).optional(),
  toolConfig: only({
    tools: z.array(z.union([only({ toolSpec }), cachePoint])).min(1),
    toolChoice: z.union([only({ auto: only({}) }), only({ any: only({}) }), only({ tool: only({ name }) })]).optional(),
  }).optional(),
  additionalModelRequestFields: only({
    anthropic_beta: z.array(z.literal('known-1', 'invalid beta flag')).optional(),
    thinking: thinkingSchema.optional(),
    reasoning_effort: z.enum(['low', 'medium', 'high']).optional(),
    reasoning: only({ effort: z.enum(['none', 'low', 'medium', 'high', 'xhigh', 'max']) }).optional(),
    output_config: only({ effort: z.enum(['low', 'medium', 'high', 'xhigh', 'max']) }).optional(),
    top_k: z.int().optional(),
    reasoningConfig: only({ type: z.literal('enabled'), maxReasoningEffort: z.enum(['low', 'medium']) }).optional(),
  }).optional(),
});
const jsonSchema = only({ schema: z.string(), name: z.string().optional(), description: z.string().optional() });
const requestSchema = countSchema.extend({
  inferenceConfig: only({
    maxTokens: z.int().min(1).optional(),
    temperature: z.number().min(0).max(1).optional(),
    topP: z.number().min(0).max(1).optional(),
    stopSequences: z.array(z.string().min(1)).optional(),
  }).optional(),
  outputConfig: only({
    textFormat: only({ type: z.literal('json_schema'), structure: only({ jsonSchema }) }),
  }).optional(),
  serviceTier: only({ type: z.enum(['priority', 'default', 'flex', 'reserved']) }).optional(),
});

type Block = z.infer<typeof block>;
type Body = z.infer<typeof requestSchema>;

const modelOf = ({ path }: Received) => decodeURIComponent(path.split('/')[2] ?? '');

const textsOf = (blocks: Block[] = []) => blocks.flatMap((each) => ('text' in each ? [each.text] : []));

function readTurn(role: string, content: Block[], prompt: Prompt): Turn {
  const turn: Turn = { role, calls: [], results: [], order: [] };
  demand(!('cachePoint' in (content[0] ?? {})), 'There is nothing available to cache');
  demand(textsOf(content).length > 0 || !content.some((each) => 'document' in each), 'A document needs a text block');
  if (role === 'user') prompt.texts.push(...textsOf(content));
  for (const each of content.filter((candidate) => !('cachePoint' in candidate))) {
    turn.order.push('reasoningContent' in each ? 'reasoning' : 'toolResult' in each ? 'result' : 'other');
    if ('toolUse' in each) turn.calls.push(each.toolUse.toolUseId);
    if ('toolResult' in each) {
      turn.results.push(each.toolResult.toolUseId);
      prompt.results.push(textsOf(each.toolResult.content).join(''));
    }
    for (const part of 'toolResult' in each ? each.toolResult.content : [each]) {
      if ('image' in part) prompt.media.push(`image/${part.image.format}:${part.image.source.bytes}`);
      if (!('document' in part)) continue;
      prompt.media.push(`application/${part.document.format}:${Object.values(part.document.source)[0]}`);
    }
  }
  return turn;
}

/** Each model takes only its own vendor's fields. */
function ownFields(model: string): string[] {
  if (model.includes('amazon.nova-2')) return ['reasoningConfig'];
  if (model.includes('openai.')) return [model.includes('gpt-oss') ? 'reasoning_effort' : 'reasoning'];
  return /(?:amazon|meta)\./.test(model) ? [] : ['anthropic_beta', 'thinking', 'output_config', 'top_k'];
}

function checkNova({ messages, toolConfig, outputConfig }: Body) {
  const tools = toolConfig?.tools ?? [];
  for (const blocks of [tools, ...messages.map(({ content }) => content)]) {
    const isMisplaced = blocks.some((each, index) => 'cachePoint' in each && !('text' in (blocks[index - 1] ?? {})));
    demand(!isMisplaced, 'Malformed input request: extraneous key [cachePoint] is not permitted');
  }
  demand(
    !tools.some((each) => 'toolSpec' in each && each.toolSpec.strict),
    "This model doesn't support the strict field",
  );
  demand(!outputConfig, "This model doesn't support the outputConfig field");
}

function checkModel(body: Body, model: string) {
  const { inferenceConfig: config = {}, additionalModelRequestFields: own = {}, messages } = body;
  for (const key of Object.keys(own))
    demand(ownFields(model).includes(key), `extraneous key [${key}] is not permitted`);
  if (model.includes('amazon.nova')) checkNova(body);
  const cites = messages.some(({ content }) => content.some((each) => 'document' in each && each.document.citations));
  demand(!cites || !/(?:amazon|meta|openai)\./.test(model), "This model doesn't support citations");
  demand(!cites || !body.outputConfig, 'Citations cannot be enabled when an output format is set');
  const forced = !('auto' in (body.toolConfig?.toolChoice ?? { auto: {} }));
  demand(!forced || !model.includes('meta.'), "This model doesn't support the toolConfig.toolChoice field");
  const { line, version } = claudeOf(model) ?? {};
  const mustStop = forced && line === 'sonnet' && version === 5;
  demand(
    !mustStop || own.thinking?.type === 'disabled',
    'Thinking may not be enabled when `tool_choice` forces tool use',
  );
  const last = messages.at(-1);
  const prefill = last?.role === 'assistant' ? (textsOf(last.content).at(-1) ?? '') : undefined;
  const sampling = { temperature: config.temperature, topP: config.topP, topK: own.top_k };
  const effort = own.output_config?.effort;
  checkSettings({ model, thinking: own.thinking, effort, limit: config.maxTokens, forced, prefill, ...sampling });
}

function read(request: Received): Prompt {
  const body = shaped(requestSchema, request.body);
  const { toolConfig } = body;
  const model = modelOf(request);
  checkModel(body, model);
  const prompt = emptyPrompt(model, request.path.endsWith('-stream'), body.inferenceConfig?.maxTokens);
  const turns = body.messages.map(({ role, content }) => readTurn(role, content, prompt));
  const alternates = turns.every((turn, index) => turn.role === (index % 2 ? 'assistant' : 'user'));
  demand(alternates, 'A conversation must start with a user message, and alternate between user and assistant');
  demand(toolConfig || prompt.results.length === 0, 'toolConfig must be defined when using toolUse and toolResult');
  const names = body.messages.flatMap(({ content }) =>
    content.flatMap((each) => ('document' in each ? [each.document.name] : [])),
  );
  demand(new Set(names).size === names.length, "Messages can't contain duplicate document names");
  demand(!model.includes('meta.') || !request.text.includes('"cachePoint"'), 'The model does not support caching');
  checkTurns(turns, body.additionalModelRequestFields?.thinking?.type === 'enabled');
  const blocks = conversePrompt(request.body);
  checkMarkers(blocks);
  checkSignatures(blocks, model);
  const tools = toolConfig?.tools.flatMap((each) => ('toolSpec' in each ? [each.toolSpec] : [])) ?? [];
  prompt.system = textsOf(body.system);
  prompt.tools = tools.map((each) => each.name);
  if (body.outputConfig) prompt.schema = JSON.parse(body.outputConfig.textFormat.structure.jsonSchema.schema);
  checkSchemas(
    prompt.schema,
    tools.map(({ inputSchema, strict }) => ({ schema: inputSchema.json, strict })),
  );
  return prompt;
}

/** Each block whole, and as a stream gives it. Only a tool call has a start event. */
function* contentOf(reply: Reply, request: Received) {
  for (const each of signReasoning(reply, modelOf(request), () => conversePrompt(request.body))) {
    const whole = 'redacted' in each ? { redactedContent: each.redacted } : { reasoningText: each };
    const deltas = 'redacted' in each ? [whole] : [{ text: each.text }, { signature: each.signature }];
    yield { whole: { reasoningContent: whole }, deltas: deltas.map((reasoningContent) => ({ reasoningContent })) };
  }
  if (reply.text) yield { whole: { text: reply.text.join('') }, deltas: reply.text.map((piece) => ({ text: piece })) };
  for (const call of reply.calls ?? []) {
    const toolUse = { toolUseId: freshId('tooluse_'), name: call.name };
    const deltas = halves(call.arguments).map((input) => ({ toolUse: { input } }));
    yield { whole: { toolUse: { ...toolUse, input: verbatim(call.arguments) } }, start: { toolUse }, deltas };
  }
}

const stopOf = (reply: Reply) => ({
  stopReason: reply.truncated ? 'max_tokens' : reply.calls ? 'tool_use' : 'end_turn',
});
const metadataOf = (reply: Reply) => ({
  usage: reply.usage ?? { inputTokens: 1000, outputTokens: 100, totalTokens: 1100 },
  metrics: { latencyMs: 1 },
  ...reply.extra,
});

function* framesOf(reply: Reply, request: Received) {
  yield eventFrame('messageStart', { role: 'assistant', p: 'abc' });
  for (const [contentBlockIndex, { start, deltas }] of [...contentOf(reply, request)].entries()) {
    if (start) yield eventFrame('contentBlockStart', { contentBlockIndex, start });
    for (const delta of deltas) yield eventFrame('contentBlockDelta', { contentBlockIndex, delta });
    yield eventFrame('contentBlockStop', { contentBlockIndex });
  }
  yield eventFrame('messageStop', stopOf(reply));
  yield eventFrame('metadata', metadataOf(reply));
}

const converseApi: ChatApi = {
  read,
  answer(reply, request) {
    const content = [...contentOf(reply, request)].map(({ whole }) => whole);
    return { output: { message: { role: 'assistant', content } }, ...stopOf(reply), ...metadataOf(reply) };
  },
  stream: (reply, request) => ({
    contentType: 'application/vnd.amazon.eventstream',
    frames: [...framesOf(reply, request)],
  }),
};

function count(request: Received) {
  shaped(only({ input: only({ converse: countSchema }) }), request.body);
  demand(!/^\/model\/(us|eu|apac|global)\./.test(request.path), "The provided model doesn't support counting tokens.");
  return { inputTokens: 1000 };
}

const ACTIONS = { converse: converseApi, 'converse-stream': converseApi, 'count-tokens': count };

export const bedrock: Vendor = {
  authenticate: authenticateAws,
  route: ({ path }) => ACTIONS[/^\/model\/[^/]+\/([\w-]+)$/.exec(path)?.[1] as keyof typeof ACTIONS],
  error({ status, message }) {
    const type = status === 403 ? 'UnrecognizedClientException' : 'ValidationException';
    return { ...jsonWire({ message }, status), headers: { 'x-amzn-errortype': `${type}:http://internal.amazon.com/` } };
  },
};
