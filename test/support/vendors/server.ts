import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { splitBytes } from '../split.ts';
import { Account } from './accounts/account.ts';
import { accountRoute } from './accounts/routes.ts';
import { anthropic } from './anthropic.ts';
import { AWS_KEYS, AWS_REGION } from './aws.ts';
import { bedrockWithInvoke } from './bedrock-invoke.ts';
import { foundry } from './foundry.ts';
import { gemini } from './gemini.ts';
import { answerTo } from './model.ts';
import { azure, compatible, openai } from './openai.ts';
import {
  demand,
  type Endpoint,
  jsonWire,
  type Prompt,
  type Received,
  Rejection,
  type Reply,
  VENDOR_KEY,
  type Vendor,
  type Wire,
} from './vendor.ts';
import { VERTEX_PLACE, vertex } from './vertex.ts';

const DIRECT_VENDORS = { openai, compatible, azure, anthropic, gemini, bedrock: bedrockWithInvoke };

/** These wrap a format that one of the others has, in a cloud's own way. */
const CLOUD_VENDORS = { vertex, vertexClaude: vertex, foundry, bedrockInvoke: bedrockWithInvoke };

const VENDORS = { ...DIRECT_VENDORS, ...CLOUD_VENDORS } satisfies Record<string, Vendor>;

export type Kind = keyof typeof VENDORS;
export const KINDS = Object.keys(VENDORS) as Kind[];
export const DIRECT_KINDS = Object.keys(DIRECT_VENDORS) as Kind[];
export const CLOUD_KINDS = Object.keys(CLOUD_VENDORS) as Kind[];

/** The format of each kind's bodies, for a target from the rig. */
export const FORMATS: Record<Kind, 'openai' | 'anthropic' | 'gemini' | 'converse'> = {
  openai: 'openai',
  compatible: 'openai',
  azure: 'openai',
  anthropic: 'anthropic',
  gemini: 'gemini',
  bedrock: 'converse',
  vertex: 'gemini',
  vertexClaude: 'anthropic',
  foundry: 'anthropic',
  bedrockInvoke: 'anthropic',
};

/** `prompt` is there if a chat API accepted the request. */
export type Accepted = Received & { prompt?: Prompt };

/** How one accepted request is answered. */
export interface Script {
  /** Instead of the model's own. */
  reply?: Reply;
  /** Instead of anything that the vendor would write. */
  wire?: Wire;
  /** Writes the frames, after the headers. The default writes them all and ends. */
  send?: (frames: Buffer[], response: ServerResponse) => unknown;
}

/** Writes each frame in a turn of the event loop of its own; with `maxBytes`, each piece of one. */
export function inPieces(maxBytes?: number): NonNullable<Script['send']> {
  return async (frames, response) => {
    for (const piece of maxBytes ? splitBytes(Buffer.concat(frames), 1, maxBytes) : frames) {
      response.write(piece);
      await setImmediate();
    }
    response.end();
  };
}

const isForm = ({ headers }: Pick<Received, 'headers'>) => headers['content-type']?.startsWith('multipart/form-data');

/** Every provider kind on one loopback port, each under its own path. */
export class Vendors {
  readonly requests: Accepted[] = [];
  /** Why each refused request was refused. */
  readonly rejections: string[] = [];
  /** Scripts every accepted request that `next` has not. */
  always: ((request: Accepted) => Script) | undefined;
  #script: Script | undefined;
  readonly #accounts = new Map<string, Account>();
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => response.destroy(error));
  });

  static async start(): Promise<Vendors> {
    const vendors = new Vendors();
    await once(vendors.#server.listen(0, '127.0.0.1'), 'listening');
    return vendors;
  }

  get origin(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The `providers` section of a configuration, with one provider named for each kind. */
  get providers() {
    const { origin } = this;
    const apiKey = VENDOR_KEY;
    return {
      openai: { api: 'openai', baseUrl: `${origin}/openai/v1`, apiKey },
      compatible: { api: 'openai-compatible', baseUrl: `${origin}/compatible/v1`, apiKey },
      azure: { api: 'azure', baseUrl: `${origin}/azure`, apiKey },
      anthropic: { api: 'anthropic', baseUrl: `${origin}/anthropic`, apiKey },
      gemini: { api: 'gemini', baseUrl: `${origin}/gemini`, apiKey },
      bedrock: { api: 'bedrock', baseUrl: `${origin}/bedrock`, ...AWS_KEYS, awsRegion: AWS_REGION },
      vertex: { api: 'vertex', baseUrl: `${origin}/vertex`, ...VERTEX_PLACE, apiKey },
      vertexClaude: { api: 'vertex', baseUrl: `${origin}/vertexClaude`, ...VERTEX_PLACE, apiKey },
      foundry: { api: 'azure', baseUrl: `${origin}/foundry`, apiKey },
      bedrockInvoke: { api: 'bedrock', baseUrl: `${origin}/bedrockInvoke`, apiKey },
    };
  }

  get last(): Accepted {
    const request = this.requests.at(-1);
    if (!request) throw new Error('no vendor was called');
    return request;
  }

  /** What one kind of provider keeps, such as its files. It outlasts `reset`. */
  account(kind: string): Account {
    if (!this.#accounts.has(kind)) this.#accounts.set(kind, new Account());
    return this.#accounts.get(kind) as Account;
  }

  /** Scripts the next request that a vendor accepts. */
  next(script: Script): void {
    this.#script = script;
  }

  reset(): void {
    this.#script = undefined;
    this.requests.length = 0;
    this.rejections.length = 0;
  }

  async close(): Promise<void> {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = incoming.url ?? '';
    const [, kind = '', path = ''] = /^\/(\w+)([^?]*)/.exec(url) ?? [];
    const vendor: Vendor = VENDORS[kind as Kind];
    const bytes = await buffer(incoming);
    const request = {
      kind,
      method: incoming.method,
      account: this.account(kind),
      url,
      path,
      headers: incoming.headers,
      text: isForm(incoming) ? '' : bytes.toString(),
      body: undefined,
    };
    this.requests.push(request);
    const { wire, send } = await this.#answer(vendor, request, bytes, response).catch((error) => {
      this.rejections.push(String(error));
      return {
        wire: vendor.error(error instanceof Rejection ? error : new Rejection(400, String(error))),
        send: undefined,
      };
    });
    if (wire === undefined) return;
    response.writeHead(wire.status ?? 200, { 'content-type': wire.contentType, ...wire.headers });
    const frames = wire.frames.map((frame) => Buffer.from(frame));
    if (send === undefined && wire.follow) {
      response.write(Buffer.concat(frames));
      return wire.follow(response);
    }
    await (send ? send(frames, response) : response.end(Buffer.concat(frames)));
  }

  #accountEndpoint(request: Accepted, response: ServerResponse): Endpoint | undefined {
    const { kind, method = '', path, url } = request;
    const route = accountRoute(kind, method, path);
    if (route === undefined) return undefined;
    const { params, handler } = route;
    const origin = `${this.origin}/${kind}`;
    const query = new URL(url, origin).searchParams;
    return () => handler({ ...request, method, params, query, response, origin }, this.account(kind)) as object;
  }

  async #answer(vendor: Vendor, request: Accepted, bytes: Buffer, response: ServerResponse): Promise<Script> {
    await vendor.authenticate(request);
    const api = this.#accountEndpoint(request, response) ?? (request.method === 'POST' && vendor.route(request));
    demand(api, `No route for ${request.url}`, 404);
    const contentType = request.headers['content-type'] ?? '';
    if (isForm(request) && typeof api === 'function') {
      request.form = await new Response(bytes, { headers: { 'content-type': contentType } }).formData();
    } else if (bytes.length > 0 || typeof api !== 'function') {
      demand(contentType.startsWith('application/json'), 'Expected JSON', 415);
      request.body = JSON.parse(request.text);
    }
    const next = this.#script;
    this.#script = undefined;
    const scriptFor = (): Script => next ?? this.always?.(request) ?? {};
    if (typeof api === 'function') {
      const answer = await api(request);
      if (answer === undefined) return {};
      return { wire: 'frames' in answer ? (answer as Wire) : jsonWire(answer), ...scriptFor() };
    }
    request.prompt = api.read(request);
    const script = scriptFor();
    const reply = script.reply ?? answerTo(request.prompt);
    const wire = request.prompt.stream ? api.stream(reply, request) : jsonWire(api.answer(reply, request));
    return { wire, ...script };
  }
}
