/** How a feature adds routes that callers sign in to. The ingress keeps the bounds on load, size and time. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Form, FormFile, FormRules } from '../dialects/form/form.ts';
import type { DialectName } from '../dialects/wire.ts';
import type { Caller } from '../pipeline/callers/caller.ts';
import type { Cancellation } from '../pipeline/cancellation.ts';
import type { Outgoing } from '../pipeline/outgoing.ts';

/** A request whose caller has signed in, and whose body has not been read. */
export interface RouteCall {
  requestId: string;
  caller: Caller;
  headers: IncomingHttpHeaders;
  /** The dialect of its errors: `messages` if it came from Anthropic's SDKs, and otherwise `chat`. */
  dialect: DialectName;
  params: Record<string, string>;
  query: URLSearchParams;
  cancellation: Cancellation;
  /** The whole body, decompressed. It can be read once, by this or by the next two. */
  body(): Promise<Buffer>;
  /** As `body`, for one that may be too large for memory. It is on disk until the answer has been sent. */
  storedBody(maxBytes: number): Promise<Pick<FormFile, 'size' | 'sha256' | 'open'>>;
  /** The text fields as JSON, and the files, which are on disk until the answer has been sent. */
  form(rules: FormRules): Promise<{ body: Buffer; form?: Form }>;
}

export interface CallerRoute {
  method: 'GET' | 'POST' | 'DELETE';
  /** In Fastify's form, such as `/v1/files/:id`. */
  url: string;
  /** For `/openapi.json`. */
  summary: string;
  /** Throws `CallError` to refuse. */
  handle(call: RouteCall): Promise<Outgoing>;
}
