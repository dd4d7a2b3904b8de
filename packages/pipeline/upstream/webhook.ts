import { createHmac } from 'node:crypto';
import { type Dispatcher, request } from 'undici';
import { signingKeyOf } from '../../config/schema/endpoints.ts';

export interface BoundedRequest {
  url: string;
  headers?: Record<string, string>;
  /** JSON, sent by POST. Without it, the request is a GET. */
  body?: string;
  /** For the whole exchange. */
  timeoutMs: number;
  /** A longer answer is cut here. */
  maxBytes: number;
  dispatcher?: Dispatcher;
  signal?: AbortSignal;
}

export interface BoundedAnswer {
  status: number;
  body: Buffer;
  isCut: boolean;
}

/** The headers of the Standard Webhooks scheme. Sign again for each attempt, since receivers refuse old timestamps. */
export function signatureHeaders(secrets: string[], id: string, body: string): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1_000));
  const signatures = secrets.map((secret) =>
    createHmac('sha256', signingKeyOf(secret)).update(`${id}.${timestamp}.${body}`).digest('base64'),
  );
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': signatures.map((signature) => `v1,${signature}`).join(' '),
  };
}

/** One request, bounded in time and size. It follows no redirect, and rejects only if no whole answer comes. */
export async function boundedRequest(options: BoundedRequest): Promise<BoundedAnswer> {
  const { url, headers, body, timeoutMs, maxBytes, dispatcher, signal } = options;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
  try {
    const response = await request(url, {
      method: body === undefined ? 'GET' : 'POST',
      headers: {
        'user-agent': 'tollgate',
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body,
      dispatcher,
      signal: signal === undefined ? deadline.signal : AbortSignal.any([signal, deadline.signal]),
    });
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response.body) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) break;
    }
    return {
      status: response.statusCode,
      body: Buffer.concat(chunks, Math.min(size, maxBytes)),
      isCut: size > maxBytes,
    };
  } finally {
    clearTimeout(timer);
  }
}
