import { type CallToolResult, type Client, ProtocolError, SdkHttpError, type Tool } from '@modelcontextprotocol/client';
import type { Dispatcher } from 'undici';
import type { ToolConfig } from '../../config/schema/tools.ts';
import { MIN_CONNECT_WAIT_MS, openClient } from './mcp-client.ts';
import type { Invocation, ToolOutput } from './tool.ts';

/** A server's own `ttlMs` can only shorten this. */
const MAX_LIST_KEPT_MS = 60_000;
/** The protocol's error for a request whose headers disagree with its body. */
const HEADER_MISMATCH = -32_020;

function textOf({ content, structuredContent }: CallToolResult): string {
  if (content.length === 0) return structuredContent === undefined ? '' : JSON.stringify(structuredContent);
  const texts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return part.uri;
    return part.type === 'resource' && 'text' in part.resource ? part.resource.text : `[${part.type} left out]`;
  });
  return texts.join('\n');
}

function isRefusedUnread(error: unknown): boolean {
  return error instanceof SdkHttpError && (error.status === 404 || error.status === 400);
}

/** A connection to one MCP server, opened when needed and again after it ends. */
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
    if (this.#listed === undefined || performance.now() >= this.#listed.until) {
      const options = { timeout: MIN_CONNECT_WAIT_MS, cacheMode: 'bypass' } as const;
      const { tools, ttlMs } = await this.#use((client) => client.listTools(undefined, options));
      const keptMs = typeof ttlMs === 'number' ? Math.min(ttlMs, MAX_LIST_KEPT_MS) : MAX_LIST_KEPT_MS;
      this.#listed = { tools, until: performance.now() + keptMs };
    }
    return this.#listed.tools;
  }

  async call(tool: Tool, invocation: Invocation): Promise<ToolOutput> {
    try {
      const result = await this.#send(tool, invocation).catch(async (error) => {
        if (!(error instanceof ProtocolError && error.code === HEADER_MISMATCH)) throw error;
        // The server refused the call unread, since the tool's definition has changed.
        this.#listed = undefined;
        const changed = (await this.tools()).find(({ name }) => name === tool.name);
        return this.#send(changed ?? tool, invocation);
      });
      return { text: textOf(result), isError: result.isError === true };
    } catch (error) {
      // Only this kind of error is the server's answer.
      if (!(error instanceof ProtocolError)) throw error;
      return { text: error.message, isError: true };
    }
  }

  close(): void {
    this.#client?.then((client) => client.close()).catch(() => {});
    this.#client = undefined;
  }

  /**
   * The input's schema names the arguments that go in headers too. The output's is left out, since a tool that has run
   * must not be reported as failed for the shape of its result.
   */
  #send({ name, inputSchema }: Tool, invocation: Invocation): Promise<CallToolResult> {
    const _meta = { 'tollgate/idempotencyKey': invocation.idempotencyKey };
    const params = { name, arguments: JSON.parse(invocation.arguments), _meta };
    const { timeout } = this.#config;
    const options = { timeout, maxTotalTimeout: timeout, toolDefinition: { name, inputSchema } };
    return this.#use((client) => client.callTool(params, options));
  }

  /**
   * A server that has lost the session, or has changed its revision, refuses a request unread (404, or 400 from some).
   * So it is safe to repeat.
   */
  async #use<Result>(work: (client: Client) => Promise<Result>, mayRepeat = true): Promise<Result> {
    this.#client ??= this.#connect();
    const opening = this.#client;
    const client = await opening;
    try {
      return await work(client);
    } catch (error) {
      if (!isRefusedUnread(error) || !mayRepeat) throw error;
      if (this.#client === opening) this.close();
      return this.#use(work, false);
    }
  }

  #connect(): Promise<Client> {
    const forget = (): void => {
      if (this.#client === opening) this.#client = undefined;
    };
    const opening = openClient(this.#config, this.#dispatcher);
    opening.then((client) => {
      client.onclose = forget;
    }, forget);
    return opening;
  }
}
