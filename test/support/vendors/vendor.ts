import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import type { z } from 'zod';
import type { Json } from '../json.ts';
import type { Account } from './accounts/account.ts';

/** A request as a vendor received it. `path` is below the vendor's own prefix. */
export interface Received {
  kind: string;
  method?: string;
  /** What the vendor keeps for this provider. */
  account?: Account;
  url: string;
  path: string;
  headers: IncomingHttpHeaders;
  text: string;
  body: Json;
  /** A multipart request, which has no `text` and no `body`. */
  form?: FormData;
}

/** Answers by itself, with a body or a whole `Wire`. */
export type Endpoint = (request: Received) => object | Promise<object>;

/** What the model reads, whatever the wire format. Media are `TYPE:BASE64` or a URL. */
export interface Prompt {
  model: string;
  stream: boolean;
  outputLimit?: number;
  system: string[];
  texts: string[];
  media: string[];
  tools: string[];
  results: string[];
  schema?: { properties?: object };
}

export interface Reply {
  reasoning?: ({ text: string; signature: string } | { redacted: string })[];
  /** One delta each. */
  text?: string[];
  /** `arguments` is JSON text, and goes out as it is. */
  calls?: { name: string; arguments: string; signature?: string }[];
  truncated?: boolean;
  /** The vendor's own usage object. The default stands for 1,000 tokens in and 100 out. */
  usage?: object;
  /** Further top-level fields, such as `service_tier`. */
  extra?: object;
}

export interface Wire {
  status?: number;
  contentType: string;
  headers?: Record<string, string>;
  frames: (string | Buffer)[];
  /** Takes the response over after the frames, for a stream that goes on. */
  follow?(response: ServerResponse): void;
}

/** One chat API. `read` throws a `Rejection` where the real one would refuse. */
export interface ChatApi {
  read(request: Received): Prompt;
  answer(reply: Reply, request: Received): object;
  stream(reply: Reply, request: Received): Wire;
}

export interface Vendor {
  authenticate(request: Received): void | Promise<void>;
  route(request: Received): ChatApi | Endpoint | undefined;
  error(rejection: Rejection): Wire;
}

export const VENDOR_KEY = 'vendor-key-0123456789';

export class Rejection extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function demand(condition: unknown, message: string, status = 400): asserts condition {
  if (!condition) throw new Rejection(status, message);
}

export function shaped<Schema extends z.ZodType>(schema: Schema, value: unknown): z.infer<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new Rejection(400, `Invalid request: ${JSON.stringify(result.error.issues).slice(0, 1500)}`);
}

export function emptyPrompt(model: string, stream: boolean | null | undefined, outputLimit?: number | null): Prompt {
  const lists = { system: [], texts: [], media: [], tools: [], results: [] };
  return { model, stream: stream === true, outputLimit: outputLimit ?? undefined, ...lists };
}

export const fromDataUrl = (url: string) => url.replace(/^data:([^;]+);base64,/, '$1:');

export const sameMembers = (left: string[], right: string[]) => left.toSorted().join() === right.toSorted().join();

/** JSON text that `json` writes unchanged, so that big integers keep their digits. */
export const verbatim = (text: string) => `@@${Buffer.from(text || '{}').toString('hex')}@@`;

export const json = (value: unknown) =>
  JSON.stringify(value).replace(/"@@([0-9a-f]+)@@"/g, (_, hex) => Buffer.from(hex, 'hex').toString());

export const jsonWire = (value: unknown, status = 200): Wire => ({
  status,
  contentType: 'application/json',
  frames: [json(value)],
});

export const eventWire = (frames: string[]): Wire => ({ contentType: 'text/event-stream', frames });

export const namedEvent = <Event extends { type: string }>(event: Event) =>
  `event: ${event.type}\ndata: ${json(event)}\n\n`;

/** Tool arguments arrive in fragments that are not JSON by themselves. */
export function halves(text: string): string[] {
  const characters = [...text];
  const middle = characters.length >> 1;
  return text ? [characters.slice(0, middle).join(''), characters.slice(middle).join('')] : [''];
}

let lastId = 0;
export const freshId = (prefix: string) => `${prefix}${++lastId}`;

/** Exact in 32 bits, so that it survives base64. */
export const vectorOf = (text: string, dimensions = 4) =>
  Array.from({ length: dimensions }, (_, index) => text.length + index / 4);
