/** Bedrock's InvokeModel, for Claude and for embeddings, beside its Converse. */
import { z } from 'zod';
import type { Json } from '../json.ts';
import { eventFrame } from './aws.ts';
import { bedrock } from './bedrock.ts';
import { asAnthropic, CLOUD_FLAGS, checkCloudBody, messagesThrough, refuseFields } from './cloud-claude.ts';
import { type ChatApi, demand, jsonWire, type Received, shaped, type Vendor, vectorOf, type Wire } from './vendor.ts';

const VERSIONS = { 'bedrock-2023-05-31': '2023-06-01', '2026-10-21': '2026-10-21' };

const modelOf = ({ path }: Received) => decodeURIComponent(path.split('/')[2]);

function unwrap(request: Received, written: Json = request.body): Received {
  const { anthropic_version: version, anthropic_beta: flags = [], ...body } = written;
  demand(version in VERSIONS, 'anthropic_version: Field required');
  demand(Array.isArray(flags) && flags.every((flag) => CLOUD_FLAGS.includes(flag)), 'invalid beta flag');
  demand(body.safeguards || !flags.some((flag) => flag.startsWith('dangerous-tool-use')), 'invalid beta flag');
  refuseFields(body, 'model stream cache_control');
  for (const tool of body.tools ?? []) refuseFields(tool, 'eager_input_streaming');
  demand(!JSON.stringify(body.context_management ?? {}).includes('clear_thinking'), 'context_management: Extra inputs');
  checkCloudBody(body, flags);
  const stream = request.path.endsWith('-stream');
  return asAnthropic(request, { ...body, model: modelOf(request), stream }, flags, VERSIONS[version]);
}

/** One of Anthropic's events as Bedrock frames it. */
export const invokeFrame = (data: string) =>
  eventFrame('chunk', { bytes: Buffer.from(data).toString('base64'), p: 'abc' });

const messagesApi = messagesThrough(unwrap);

const claudeApi: ChatApi = {
  ...messagesApi,
  stream(reply, request) {
    const events = messagesApi.stream(reply, request).frames.map((frame) => /^data: (.*)/m.exec(String(frame))[1]);
    const frames = events.filter((data) => data !== '{"type":"ping"}').map(invokeFrame);
    return { contentType: 'application/vnd.amazon.eventstream', frames };
  },
};

function count(request: Received): object {
  if (!request.body.input?.invokeModel) return (bedrock.route(request) as (request: Received) => object)(request);
  const only = z.strictObject;
  const { input } = shaped(only({ input: only({ invokeModel: only({ body: z.base64() }) }) }), request.body);
  demand(!/^(us|eu|apac|global)\./.test(modelOf(request)), "The provided model doesn't support counting tokens.");
  const written = JSON.parse(Buffer.from(input.invokeModel.body, 'base64').toString());
  messagesThrough(() => unwrap(request, written)).read(request);
  return { inputTokens: 1000 };
}

/** Each character is a token here. Every answer of InvokeModel has the count in a header. */
function embedded(answer: object, texts: string[]): Wire {
  return { ...jsonWire(answer), headers: { 'x-amzn-bedrock-input-token-count': String(texts.join('').length) } };
}

function titan(request: Received): Wire {
  const dimensions = modelOf(request).includes('-v2') ? z.literal([256, 512, 1024]) : z.never();
  const schema = z.strictObject({ inputText: z.string().min(1).max(50_000), dimensions: dimensions.optional() });
  const { inputText, dimensions: size } = shaped(schema, request.body);
  return embedded({ embedding: vectorOf(inputText, size), inputTextTokenCount: inputText.length }, [inputText]);
}

function cohere(request: Received): Wire {
  const dimensions = modelOf(request).includes('-v4') ? z.literal([256, 512, 1024, 1536]) : z.never();
  const schema = z.strictObject({
    texts: z.array(z.string().min(1)).min(1).max(96),
    input_type: z.enum(['search_document', 'search_query', 'classification', 'clustering']),
    embedding_types: z.tuple([z.literal('float')]).optional(),
    output_dimension: dimensions.optional(),
  });
  const { texts, embedding_types: types, output_dimension: size } = shaped(schema, request.body);
  const float = texts.map((text) => vectorOf(text, size));
  const answer = types ? { response_type: 'embeddings_by_type', embeddings: { float } } : { embeddings: float };
  return embedded({ id: 'cohere-answer', texts, ...answer }, texts);
}

export const bedrockWithInvoke: Vendor = {
  ...bedrock,
  route(request) {
    const action = /^\/model\/[^/]+\/([\w-]+)$/.exec(request.path)?.[1];
    if (action === 'count-tokens') return count;
    if (action !== 'invoke' && action !== 'invoke-with-response-stream') return bedrock.route(request);
    const model = modelOf(request);
    if (model.includes('titan-embed')) return titan;
    if (model.includes('cohere.embed')) return cohere;
    demand(/anthropic\.|^arn:/.test(model), 'Malformed input request');
    return claudeApi;
  },
};
