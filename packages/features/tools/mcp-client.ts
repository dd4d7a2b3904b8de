/** Opens a client of one MCP server, in the newest revision of the protocol that the server speaks. */
import { createRequire } from 'node:module';
import {
  Client,
  type FetchLike,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { type Dispatcher, fetch, type RequestInit } from 'undici';
import { MAX_RESULT_BYTES, type ToolConfig } from '../../config/schema/tools.ts';

/** A message needs room for a result's escapes, and for its copy as structured content. */
const MAX_MESSAGE_BYTES = 8 * MAX_RESULT_BYTES;
const MAX_LIST_PAGES = 20;
/** A server may ask for a call to be sent again with some state of its own. */
const MAX_CALL_ROUNDS = 10;
/** A process may be slow to start, however quick its tools are. */
export const MIN_CONNECT_WAIT_MS = 30_000;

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

async function connect(config: ToolConfig, dispatcher: Dispatcher, mode: 'auto' | 'legacy'): Promise<Client> {
  const client = new Client(
    { name: 'tollgate', version },
    { versionNegotiation: { mode }, listMaxPages: MAX_LIST_PAGES, inputRequired: { maxRounds: MAX_CALL_ROUNDS } },
  );
  await client.connect(transportOf(config, dispatcher), { timeout: Math.max(config.timeout, MIN_CONNECT_WAIT_MS) });
  // The library asks no server for tools that it did not announce, but the configuration says that this one has some.
  const capabilities = client.getServerCapabilities();
  if (capabilities) capabilities.tools ??= {};
  return client;
}

/** An older server, or a proxy before it, may answer the unknown `server/discover` with any status. */
export function openClient(config: ToolConfig, dispatcher: Dispatcher): Promise<Client> {
  return connect(config, dispatcher, 'auto').catch((error) => {
    if (!(error instanceof SdkHttpError)) throw error;
    return connect(config, dispatcher, 'legacy');
  });
}
