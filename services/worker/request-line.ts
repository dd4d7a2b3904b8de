import { isUtf8 } from 'node:buffer';
import { type CallError, gatewayError } from '../../packages/base/errors.ts';
import { JsonBoundError, REQUEST_LIMITS } from '../../packages/base/json/limits.ts';
import { isRecord, JsonNode } from '../../packages/base/json/node.ts';
import { cleanLabel } from '../../packages/base/text.ts';
import {
  DEFAULT_BATCH_URL,
  isCustomId,
  MAX_CUSTOM_ID_LENGTH,
  type RecordError,
} from '../../packages/contracts/batch.ts';
import { MAX_BODY_BYTES } from '../../packages/dialects/wire.ts';
import { DEFAULT_ROUTE, type LineRoute, routeOf, urlFault, wholeAnswersOnly } from './line-route.ts';
import { skimLine } from './skim-line.ts';

/** A line has room for the largest body and what surrounds it. */
export const MAX_LINE_BYTES = MAX_BODY_BYTES + 64 * 1024;

const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

export interface RequestLine {
  customId: string;
  route: LineRoute;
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

function parse(bytes: Buffer): JsonNode | BadLine {
  const invalid = (message: string, customId: string | null = null): BadLine => ({
    customId,
    code: 'invalid_json',
    message,
  });
  if (!isUtf8(bytes)) return invalid('The record is not valid UTF-8.');
  const text = bytes.toString('latin1').replace(BYTE_ORDER_MARK, '');
  if (text.trim() === '') return invalid('The record is empty.');
  try {
    return JsonNode.parseWithin(text, REQUEST_LIMITS).root;
  } catch (error) {
    if (error instanceof JsonBoundError) return invalid(`The record ${error.message}.`, skimLine(bytes).customId);
    // The parser's own message would quote the prompt.
    const position = /position (\d+)/.exec((error as Error).message)?.[1];
    const where = position === undefined ? '' : ` (at byte ${Number(position) + 1})`;
    return invalid(`The record is not valid JSON${where}. ${adviceFor(text.trim())}`);
  }
}

function oversized(bytes: Buffer): RequestLine | BadLine {
  const { customId, url } = skimLine(bytes);
  const message = `The record is larger than ${MAX_LINE_BYTES} bytes, of which its body may have ${MAX_BODY_BYTES}.`;
  if (customId === null) return { customId, code: 'invalid_record', message };
  const validationError = gatewayError('request_too_large', message);
  return {
    customId,
    route: routeOf(url) ?? DEFAULT_ROUTE,
    body: Buffer.alloc(0),
    model: '',
    validationError,
  };
}

function validate(root: JsonNode, { isSpeech }: LineRoute, sizeBytes: number): CallError | undefined {
  const method = root.get('method').value ?? 'POST';
  if (typeof method !== 'string' || method.toUpperCase() !== 'POST') {
    return gatewayError('invalid_request', '`method` must be POST.', { param: 'method' });
  }
  if (sizeBytes > MAX_BODY_BYTES)
    return gatewayError('request_too_large', `The body is larger than ${MAX_BODY_BYTES} bytes.`);
  const body = root.get('body');
  if (body.get('stream').value === true) return wholeAnswersOnly('stream');
  if (body.get('background').value === true) return wholeAnswersOnly('background');
  return isSpeech && body.get('stream_format').value === 'sse' ? wholeAnswersOnly('stream_format') : undefined;
}

export function readRequestLine(bytes: Buffer): RequestLine | BadLine {
  if (bytes.length > MAX_LINE_BYTES) return oversized(bytes);
  const root = parse(bytes);
  if (!(root instanceof JsonNode)) return root;
  const invalid = (customId: string | null, message: string): BadLine => ({
    customId,
    code: 'invalid_record',
    message,
  });
  if (!isRecord(root.value)) return invalid(null, 'The record must be an object with `custom_id` and `body`.');
  const id = root.get('custom_id');
  const body = root.get('body');
  const customId: unknown = id.asString() && JSON.parse(String(bytesOf(id)));
  if (!isCustomId(customId))
    return invalid(null, `\`custom_id\` must be a string of 1 to ${MAX_CUSTOM_ID_LENGTH} characters.`);
  if (!isRecord(body.value)) return invalid(customId, '`body` must be an object: the request as HTTP would carry it.');
  const url = root.get('url').value ?? DEFAULT_BATCH_URL;
  const bodyBytes = bytesOf(body);
  const route = routeOf(url);
  const validationError = route ? validate(root, route, bodyBytes.length) : urlFault(url);
  return {
    customId,
    route: route ?? DEFAULT_ROUTE,
    body: bodyBytes,
    model: cleanLabel(route?.address?.alias ?? body.get('model').asString() ?? ''),
    validationError,
  };
}
