import { z } from 'zod';
import { AUDIO_ROUTES } from './audio.ts';
import { chatApi } from './chat.ts';
import { CodedRejection } from './coded-rejection.ts';
import { IMAGE_ROUTES } from './images.ts';
import { compact, responsesApi } from './responses.ts';
import { TEXT_ROUTES } from './texts.ts';
import {
  demand,
  jsonWire,
  type Received,
  type Rejection,
  shaped,
  VENDOR_KEY,
  type Vendor,
  vectorOf,
} from './vendor.ts';

const embeddingsSchema = z.strictObject({
  model: z.string(),
  input: z.union([z.string().min(1), z.array(z.string().min(1)).min(1).max(2048)]),
  encoding_format: z.enum(['float', 'base64']).optional(),
  dimensions: z.int().min(1).optional(),
  user: z.string().optional(),
});

function embed(request: Received) {
  const body = shaped(embeddingsSchema, request.body);
  const data = [body.input].flat().map((text, index) => {
    const vector = vectorOf(text, body.dimensions);
    const packed = Buffer.from(new Float32Array(vector).buffer).toString('base64');
    return { object: 'embedding', index, embedding: body.encoding_format === 'base64' ? packed : vector };
  });
  return { object: 'list', model: body.model, data, usage: { prompt_tokens: 1000, total_tokens: 1000 } };
}

function count(request: Received) {
  demand(!('max_output_tokens' in request.body || 'stream' in request.body), 'Unknown parameter');
  responsesApi.read(request);
  return { object: 'response.input_tokens', input_tokens: 1000 };
}

const COMMON_ROUTES = [
  ['chat/completions', chatApi],
  ['embeddings', embed],
  ...Object.entries({ ...IMAGE_ROUTES, ...AUDIO_ROUTES, ...TEXT_ROUTES }),
] as const;
type Routes = Map<string, ReturnType<Vendor['route']>>;
const COMPATIBLE_ROUTES: Routes = new Map<string, ReturnType<Vendor['route']>>(COMMON_ROUTES);
const AZURE_ROUTES: Routes = new Map([
  ...COMPATIBLE_ROUTES,
  ['responses', responsesApi],
  ['responses/compact', compact],
]);
const OPENAI_ROUTES: Routes = new Map([...AZURE_ROUTES, ['responses/input_tokens', count]]);

const codeOf = (rejection: Rejection) => (rejection instanceof CodedRejection ? rejection.code : null);

export const openai: Vendor = {
  authenticate: ({ headers }) => demand(headers.authorization === `Bearer ${VENDOR_KEY}`, 'Incorrect API key', 401),
  route: ({ path }) => OPENAI_ROUTES.get(path.replace(/^\/v1\//, '')),
  error: (rejection) =>
    jsonWire(
      { error: { message: rejection.message, type: 'invalid_request_error', param: null, code: codeOf(rejection) } },
      rejection.status,
    ),
};

/** Like Ollama or vLLM: no Responses API, and whole tool calls in one chunk. */
export const compatible: Vendor = {
  ...openai,
  route: ({ path }) => COMPATIBLE_ROUTES.get(path.replace(/^\/v(?:1|2(?=\/rerank$))\//, '')),
};

export const azure: Vendor = {
  authenticate: ({ headers }) => demand(headers['api-key'] === VENDOR_KEY, 'Access denied due to invalid key', 401),
  route({ path, url }) {
    if (path.startsWith('/openai/v1/')) return AZURE_ROUTES.get(path.slice('/openai/v1/'.length));
    if (!/[?&]api-version=\d{4}-/.test(url)) return undefined;
    if (path === '/openai/responses') return responsesApi;
    return COMPATIBLE_ROUTES.get(path.replace(/^\/openai\/deployments\/[^/]+\//, ''));
  },
  error: (rejection) =>
    jsonWire(
      { error: { code: codeOf(rejection) ?? String(rejection.status), message: rejection.message } },
      rejection.status,
    ),
};
