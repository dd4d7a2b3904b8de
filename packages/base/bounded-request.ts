import { type Dispatcher, request } from 'undici';

export interface BoundedRequest {
  url: string;
  headers?: Record<string, string>;
  /** JSON, sent by POST. Without it, the request is a GET. */
  body?: string;
  /** This bounds the whole exchange. */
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
