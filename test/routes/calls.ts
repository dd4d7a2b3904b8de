/** One sound call for each route that is not in the first release, in each of its forms. */
import { wavOf } from '../support/vendors/audio.ts';
import { PNG } from '../support/vendors/images.ts';

export interface RouteCall {
  /** Also its alias. */
  name: string;
  path: string;
  target: { provider: string; model: string; price?: object };
  /** With a `File` among them, they go as a form. */
  fields: Record<string, unknown>;
}

const TOKENS = { input: 2, output: 10 };
const openai = (model: string, price?: object) => ({ provider: 'openai', model, price });
const compatible = (model: string, price: object) => ({ provider: 'compatible', model, price });

const picture = { prompt: 'A lighthouse', size: '1024x1024', quality: 'low' };
const speech = { input: 'The harbour is calm tonight.', voice: 'alloy' };
const file = new File([wavOf(3.7)], 'note.wav', { type: 'audio/wav' });
const ranking = { query: 'calm harbour', documents: ['The harbour is calm', 'The sea is rough'] };
const continuation = { prompt: ['One two', 'Three four'], n: 2, max_tokens: 5 };

// The mocks of chat and embeddings bill 1,000 tokens, whatever they are sent.
const content = { role: 'user', parts: [{ text: 'word '.repeat(250) }] };
const question = { contents: [content], generationConfig: { maxOutputTokens: 200 } };
const gemini = { provider: 'gemini', model: 'gemini-3-flash-preview', price: TOKENS };
const claude = { provider: 'anthropic', model: 'claude-sonnet-4-5', price: TOKENS };

const ROWS: [name: string, path: string, RouteCall['target'], RouteCall['fields']][] = [
  ['draw', '/v1/images/generations', openai('gpt-image-2'), picture],
  ['draw-stream', '/v1/images/generations', openai('gpt-image-2'), { ...picture, stream: true, partial_images: 2 }],
  ['draw-by-count', '/v1/images/generations', compatible('flux', { perImage: 0.04 }), { ...picture, n: 2 }],
  [
    'edit',
    '/v1/images/edits',
    openai('gpt-image-2'),
    { ...picture, image: new File([PNG], 'a.png', { type: 'image/png' }) },
  ],
  ['speak', '/v1/audio/speech', openai('tts-1'), speech],
  ['speak-stream', '/v1/audio/speech', openai('gpt-4o-mini-tts'), { ...speech, stream_format: 'sse' }],
  ['transcribe', '/v1/audio/transcriptions', openai('whisper-1'), { file }],
  ['transcribe-stream', '/v1/audio/transcriptions', openai('gpt-4o-transcribe'), { file, stream: true }],
  ['translate', '/v1/audio/translations', openai('whisper-1'), { file, response_format: 'text' }],
  ['moderate', '/v1/moderations', compatible('mistral-moderation-latest', { input: 100 }), { input: 'Good evening' }],
  ['complete', '/v1/completions', compatible('qwen3', TOKENS), continuation],
  ['complete-stream', '/v1/completions', compatible('qwen3', TOKENS), { ...continuation, stream: true }],
  ['rerank', '/v1/rerank', compatible('jina-reranker-v3', { input: 50 }), ranking],
  ['rerank-v2', '/v2/rerank', compatible('rerank-v4.0-fast', { perSearch: 0.002 }), ranking],
  ['compact', '/v1/responses/compact', openai('gpt-4o-mini'), { input: 'word '.repeat(250) }],
  ['generate', '/v1beta/models/ALIAS:generateContent', gemini, question],
  ['generate-stream', '/v1beta/models/ALIAS:streamGenerateContent?alt=sse', claude, question],
  ['generate-array', '/v1beta/models/ALIAS:streamGenerateContent', gemini, question],
  ['embed', '/v1beta/models/ALIAS:embedContent', { provider: 'gemini', model: 'gemini-embedding-001' }, { content }],
  [
    'embed-batch',
    '/v1beta/models/ALIAS:batchEmbedContents',
    openai('text-embedding-3-large'),
    { requests: [{ content }] },
  ],
];

export const ROUTE_CALLS = ROWS.map(([name, path, target, fields]): RouteCall => ({ name, path, target, fields }));

function bodyOf({ name, path, fields }: RouteCall): FormData | Blob {
  const all = path.includes('ALIAS') ? fields : { model: name, ...fields };
  const isForm = Object.values(all).some((value) => value instanceof File);
  if (!isForm) return new Blob([JSON.stringify(all)], { type: 'application/json' });
  const form = new FormData();
  for (const [field, value] of Object.entries(all)) form.append(field, value instanceof File ? value : String(value));
  return form;
}

export function sendCall(
  url: string,
  key: string,
  call: RouteCall,
  headers: Record<string, string> = {},
): Promise<Response> {
  return fetch(url + call.path.replace('ALIAS', call.name), {
    method: 'POST',
    headers: { authorization: `Bearer ${key}`, ...headers },
    body: bodyOf(call),
  });
}
