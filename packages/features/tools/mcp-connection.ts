import { createRequire } from 'node:module';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { FetchLike, Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  ListToolsResultSchema,
  McpError,
  type Tool,
} from '@modelcontextprotocol/sdk/types.js';
import { type Dispatcher, fetch, type RequestInit } from 'undici';
import { MAX_RESULT_BYTES, type ToolConfig } from '../../config/schema/tools.ts';
import type { Invocation, ToolOutput } from './tool.ts';

/** A message needs room for a result's escapes, and for its copy as structured content. */
const MAX_MESSAGE_BYTES = 8 * MAX_RESULT_BYTES;
const MAX_LIST_PAGES = 20;
const LIST_KEPT_MS = 60_000;
/** A process may be slow to start, however quick its tools are. */
const MIN_CONNECT_WAIT_MS = 30_000;

const { version } = createRequire(import.meta.url)('tollgate/package.json');

function bounded(): TransformStream<Uint8Array, Uint8Array> {
  let size = 0;
  return new TransformStream({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > MAX_MESSAGE_BYTES) throw new Error(`its answer is larger than ${MAX_MESSAGE_BYTES} bytes`);
      controller.enqueue(chunk);
    },
  });
}

function boundedFetch(dispatcher: Dispatcher): FetchLike {
  return async (url, init) => {
    // The gateway takes no messages that a server starts, so it opens no stream for them.
    if (init?.method === 'GET') return new Response(null, { status: 405 });
    const options = { ...init, headers: [...new Headers(init?.headers)], dispatcher, redirect: 'error' };
    const { body, status, headers } = await fetch(url, options as RequestInit);
    const stream = body as ReadableStream<Uint8Array> | null;
    return new Response(stream?.pipeThrough(bounded()) ?? null, { status, headers: [...headers] });
  };
}

function transportOf({ mcp, headers }: ToolConfig, dispatcher: Dispatcher): Transport {
  const { url, command = '', args, env } = mcp ?? {};
  if (url === undefined) return new StdioClientTransport({ command, args, env, maxBufferSize: MAX_MESSAGE_BYTES });
  return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: boundedFetch(dispatcher) });
}

function textOf({ content, structuredContent }: CallToolResult): string {
  if (content.length === 0) return structuredContent === undefined ? '' : JSON.stringify(structuredContent);
  const texts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return part.uri;
    return part.type === 'resource' && 'text' in part.resource ? part.resource.text : `[${part.type} left out]`;
  });
  return texts.join('\n');
}

/** The server answered with an error, as opposed to not answering. */
function isAnswer(error: unknown): error is McpError {
  return error instanceof McpError && ![ErrorCode.RequestTimeout, ErrorCode.ConnectionClosed].includes(error.code);
}

/** A session with one MCP server, opened when needed and again after it ends. */
export class McpConnection {
  readonly #config: ToolConfig;
  readonly #dispatcher: Dispatcher;
  #client: Promise<Client> | undefined;
  #listed: { tools: Tool[]; until: number } | undefined;

  constructor(config: ToolConfig, dispatcher: Dispatcher) {
    this.#config = config;
    this.#dispatcher = dispatcher;
  }

  async tools(): Promise<Tool[]> {
    if (this.#listed === undefined || performance.now() > this.#listed.until) {
      this.#listed = {
        tools: await this.#use((client) => this.#list(client)),
        until: performance.now() + LIST_KEPT_MS,
      };
    }
    return this.#listed.tools;
  }

  async call(name: string, invocation: Invocation): Promise<ToolOutput> {
    const _meta = { 'tollgate/idempotencyKey': invocation.idempotencyKey };
    const request = { method: 'tools/call', params: { name, arguments: JSON.parse(invocation.arguments), _meta } };
    const { timeout } = this.#config;
    try {
      const result = await this.#use((client) => client.request(request, CallToolResultSchema, { timeout }));
      return { text: textOf(result), isError: result.isError === true };
    } catch (error) {
      if (!isAnswer(error)) throw error;
      return { text: error.message, isError: true };
    }
  }

  close(): void {
    this.#client?.then((client) => client.close()).catch(() => {});
    this.#client = undefined;
  }

  async #list(client: Client): Promise<Tool[]> {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    for (let page = 0; page < MAX_LIST_PAGES; page++) {
      const request = { method: 'tools/list', params: { cursor } };
      const listed = await client.request(request, ListToolsResultSchema, { timeout: MIN_CONNECT_WAIT_MS });
      tools.push(...listed.tools);
      cursor = listed.nextCursor;
      if (!cursor) return tools;
    }
    throw new Error(`its list of tools has over ${MAX_LIST_PAGES} pages`);
  }

  /** A server that has lost the session refuses a request unread (404, or 400 from some), so it is safe to repeat. */
  async #use<Result>(work: (client: Client) => Promise<Result>, mayRepeat = true): Promise<Result> {
    this.#client ??= this.#connect();
    const opening = this.#client;
    const client = await opening;
    try {
      return await work(client);
    } catch (error) {
      const isLost = error instanceof StreamableHTTPError && (error.code === 404 || error.code === 400);
      if (!isLost || !mayRepeat) throw error;
      if (this.#client === opening) this.close();
      return this.#use(work, false);
    }
  }

  #connect(): Promise<Client> {
    const client = new Client({ name: 'tollgate', version });
    const forget = (): void => {
      if (this.#client === opening) this.#client = undefined;
    };
    const timeout = Math.max(this.#config.timeout, MIN_CONNECT_WAIT_MS);
    const opening = client.connect(transportOf(this.#config, this.#dispatcher), { timeout }).then(() => client);
    opening.catch(forget);
    client.onclose = forget;
    return opening;
  }
}
