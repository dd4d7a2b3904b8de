/** The lines of OpenAI's batch format, as Kafka intakes and `tollgate batch` carry them. */

/** Each with its dialect. */
export const BATCH_URLS = {
  '/v1/chat/completions': 'chat',
  '/v1/responses': 'responses',
  '/v1/embeddings': 'embeddings',
  '/v1/messages': 'messages',
  '/v1/completions': 'completions',
  '/v1/moderations': 'moderations',
  '/v1/rerank': 'rerank',
  '/v2/rerank': 'rerank-v2',
  '/v1/images/generations': 'images',
  '/v1/images/edits': 'image-edits',
  '/v1/audio/speech': 'speech',
} as const;

/** The URLs that are the same for every model. */
export type FixedBatchUrl = keyof typeof BATCH_URLS;

export const GEMINI_BATCH_METHODS = ['generateContent', 'embedContent', 'batchEmbedContents'] as const;

export type BatchUrl = FixedBatchUrl | `/v1beta/models/${string}:${(typeof GEMINI_BATCH_METHODS)[number]}`;

export const DEFAULT_BATCH_URL: FixedBatchUrl = '/v1/chat/completions';
/** This is room for the largest answer, ten pictures, and still fits in one of V8's strings. */
export const MAX_RESULT_BYTES = 480 * 1024 * 1024;
export const MAX_CUSTOM_ID_LENGTH = 512;
export const MAX_CONCURRENCY = 1_000;

/** On a result's record: the request that it answers. */
export const SOURCE_HEADER = 'x-tollgate-source';

export interface TopicSource {
  topic: string;
  partition: number;
  offset: number;
}

export interface FileSource {
  file: string;
  line: number;
}

export interface RecordError {
  code: 'invalid_json' | 'invalid_record' | 'unreadable_batch' | 'duplicate_custom_id' | 'crashed_worker';
  message: string;
  source: TopicSource | FileSource;
}

export type BatchResult<Body = unknown> =
  | { custom_id: string; response: { status_code: number; request_id: string; body: Body }; error: null }
  | { custom_id: string | null; response: null; error: RecordError };

/** The `body` of a result whose answer is sound. */
export interface SoundBody {
  content_type: string;
  b64_data: string;
}

export function isCustomId(value: unknown): value is string {
  return typeof value === 'string' && value !== '' && value.length <= MAX_CUSTOM_ID_LENGTH;
}

export function sourceText({ topic, partition, offset }: TopicSource): string {
  return `${topic}/${partition}/${offset}`;
}

/** JSON stays as it was written, less its line breaks. Anything else, such as a proxy's page, becomes a string. */
export function embeddable(text: string): string {
  try {
    JSON.parse(text);
    return text.replace(/[\r\n]+/g, '');
  } catch {
    return JSON.stringify(text);
  }
}

export function responseLine(customId: string, status: number, requestId: string, body: Buffer | string): string {
  const response = `{"status_code":${status},"request_id":${JSON.stringify(requestId)},"body":${embeddable(String(body))}}`;
  return `{"custom_id":${JSON.stringify(customId)},"response":${response},"error":null}`;
}

export function errorLine(customId: string | null, error: RecordError): string {
  return JSON.stringify({ custom_id: customId, response: null, error } satisfies BatchResult);
}
