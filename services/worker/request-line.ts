import { isUtf8 } from 'node:buffer';
import { type CallError, gatewayError } from '../../packages/base/errors.ts';
import { isRecord, JsonNode } from '../../packages/base/json/node.ts';
import { JsonBoundError } from '../../packages/base/json/scan.ts';
import { cleanLabel } from '../../packages/base/text.ts';
import {
  BATCH_URLS,
  type BatchUrl,
  DEFAULT_BATCH_URL,
  isCustomId,
  MAX_CUSTOM_ID_LENGTH,
  type RecordError,
} from '../../packages/contracts/batch.ts';
import { MAX_BODY_BYTES } from '../../packages/dialects/wire.ts';

const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

export interface RequestLine {
  customId: string;
  url: BatchUrl;
  /** A copy of the bytes as they were written. */
  body: Buffer;
  /** The scheduler queues each model's records apart. */
  model: string;
  /** The error that the line gets in place of a call. */
  validationError?: CallError;
}

export interface BadLine extends Omit<RecordError, 'source'> {
  customId: string | null;
}

/** Latin-1 keeps one character for each byte. */
function bytesOf(node: JsonNode): Buffer {
  return Buffer.from(node.raw(), 'latin1');
}

function adviceFor(text: string): string {
  if (/^(?:```|#|\/\/)/.test(text)) return 'Remove comments and Markdown fences.';
  return text.endsWith('},') ? 'Remove the comma at its end.' : 'Each request is one whole JSON object.';
}

function parse(bytes: Buffer): JsonNode | string {
  if (!isUtf8(bytes)) return 'The record is not valid UTF-8.';
  const text = bytes.toString('latin1').replace(BYTE_ORDER_MARK, '');
  if (text.trim() === '') return 'The record is empty.';
  try {
    return JsonNode.parse(text);
  } catch (error) {
    if (error instanceof JsonBoundError) return `The record ${error.message}.`;
    // The parser's own message would quote the prompt.
    const position = /position (\d+)/.exec((error as Error).message)?.[1];
    const where = position === undefined ? '' : ` (at byte ${Number(position) + 1})`;
    return `The record is not valid JSON${where}. ${adviceFor(text.trim())}`;
  }
}

function validate(root: JsonNode, url: unknown, sizeBytes: number): CallError | undefined {
  const method = root.get('method').value ?? 'POST';
  if (typeof url !== 'string' || !Object.hasOwn(BATCH_URLS, url)) {
    return gatewayError('not_found', `\`url\` must be one of ${Object.keys(BATCH_URLS).join(', ')}.`, { param: 'url' });
  }
  if (typeof method !== 'string' || method.toUpperCase() !== 'POST') {
    return gatewayError('invalid_request', '`method` must be POST.', { param: 'method' });
  }
  if (sizeBytes > MAX_BODY_BYTES)
    return gatewayError('request_too_large', `The body is larger than ${MAX_BODY_BYTES} bytes.`);
  if (root.get('body').get('stream').value !== true) return undefined;
  return gatewayError('invalid_request', 'A result is one whole answer. Leave `stream` out.', { param: 'stream' });
}

export function readRequestLine(bytes: Buffer): RequestLine | BadLine {
  const root = parse(bytes);
  if (typeof root === 'string') return { customId: null, code: 'invalid_json', message: root };
  const invalid = (customId: string | null, message: string): BadLine => ({
    customId,
    code: 'invalid_record',
    message,
  });
  if (!isRecord(root.value)) return invalid(null, 'The record must be an object with `custom_id` and `body`.');
  const id = root.get('custom_id');
  const body = root.get('body');
  const customId: unknown = id.present && JSON.parse(String(bytesOf(id)));
  if (!isCustomId(customId))
    return invalid(null, `\`custom_id\` must be a string of 1 to ${MAX_CUSTOM_ID_LENGTH} characters.`);
  if (!isRecord(body.value)) return invalid(customId, '`body` must be an object: the request as HTTP would carry it.');
  const url = root.get('url').value ?? DEFAULT_BATCH_URL;
  const bodyBytes = bytesOf(body);
  const validationError = validate(root, url, bodyBytes.length);
  return {
    customId,
    url: validationError?.details.param === 'url' ? DEFAULT_BATCH_URL : (url as BatchUrl),
    body: bodyBytes,
    model: cleanLabel(body.get('model').asString() ?? ''),
    validationError,
  };
}
