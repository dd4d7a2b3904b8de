import type { LimitRow } from '../../packages/contracts/limits.ts';
import type { Call } from '../../packages/ledger/reports/call-row.ts';
import { type Json, parseIfJson } from './json.ts';

/** A response that has been read to its end. */
export interface Reply {
  status: number;
  headers: Headers;
  text: string;
  /** The parsed JSON, if it is JSON. */
  body: Json;
}

type HeaderMap = Record<string, string>;
type Query = Record<string, string>;

export interface Init {
  /** By default GET, or POST where there is a body. */
  method?: string;
  /** Text and bytes go as they are, anything else as JSON. */
  body?: unknown;
  headers?: HeaderMap;
  key?: string;
  signal?: AbortSignal;
}

function bodyOf({ status, body, text }: Reply): Json {
  if (status !== 200) throw new Error(`The gateway answered ${status}: ${text}`);
  return body;
}

/** The gateway's HTTP routes. */
export class GatewayClient {
  url = '';
  adminKey: string;

  constructor(adminKey: string) {
    this.adminKey = adminKey;
  }

  /** Leaves the body unread, for streams. */
  open(path: string, { method, body, headers, key, signal }: Init = {}): Promise<Response> {
    const asGiven = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
    return fetch(this.url + path, {
      method: method ?? (body === undefined ? 'GET' : 'POST'),
      body: asGiven ? body : JSON.stringify(body),
      headers: {
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...(key !== undefined && { authorization: `Bearer ${key}` }),
        ...headers,
      },
      signal,
    });
  }

  async send(path: string, init?: Init): Promise<Reply> {
    const response = await this.open(path, init);
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: parseIfJson(text) };
  }

  post(path: string, key: string | undefined, body: unknown, headers?: HeaderMap): Promise<Reply> {
    return this.send(path, { key, body, headers });
  }

  /** With the admin key. The path is whole: `/admin/tenants`. */
  admin(path: string, init?: Init): Promise<Reply> {
    return this.send(path, { key: this.adminKey, ...init });
  }

  /** Every page of `/admin/calls`. */
  async calls(filter: Query = {}): Promise<Call[]> {
    const rows: Call[] = [];
    let after: string | null | undefined;
    do {
      const query = new URLSearchParams({ limit: '1000', ...filter, ...(after && { after }) });
      const page = bodyOf(await this.admin(`/admin/calls?${query}`));
      rows.push(...page.data);
      after = page.next;
    } while (after);
    return rows;
  }

  /** The rows of `/admin/spend`. */
  async spend(query: Query = {}): Promise<Json[]> {
    return bodyOf(await this.admin(`/admin/spend?${new URLSearchParams(query)}`)).data;
  }

  /** The rows of `/v1/limits`. */
  async limits(key: string, headers?: HeaderMap): Promise<LimitRow[]> {
    return bodyOf(await this.send('/v1/limits', { key, headers })).data;
  }
}
