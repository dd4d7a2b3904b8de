import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { gatewayError, messageOf } from '../../base/errors.ts';
import { MAX_TOOL_NAME_LENGTH, type ToolConfig } from '../../config/schema/tools.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import type { McpConnection } from './mcp-connection.ts';
import type { GatewayTool } from './tool.ts';

const MAX_CONNECTIONS = 256;
/** A connection is closed after this much idle time, which is longer than any tool's timeout. */
const IDLE_MS = 600_000;
const NAME_HASH_LENGTH = 8;

/** `SERVER__TOOL`. A name that vendors would refuse is changed, and ends in a hash that keeps it distinct. */
function offeredName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  if (name.length <= MAX_TOOL_NAME_LENGTH && /^[\w-]+$/.test(name)) return name;
  const start = name.replace(/[^\w-]/g, '_').slice(0, MAX_TOOL_NAME_LENGTH - NAME_HASH_LENGTH - 1);
  return `${start}_${hash('sha256', name).slice(0, NAME_HASH_LENGTH)}`;
}

/** A server may keep state in a session, so tenants never share one. */
export class McpServers {
  readonly #services: Services;
  readonly #connections = new LRUCache<string, McpConnection>({
    max: MAX_CONNECTIONS,
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (connection) => connection.close(),
  });

  constructor(services: Services) {
    this.#services = services;
  }

  async toolsOf(
    { labels: { tenant, requestId } }: ModelCall,
    server: string,
    config: ToolConfig,
  ): Promise<GatewayTool[]> {
    const connection = await this.#connection(tenant, config);
    const listed = await connection.tools().catch((error) => {
      this.#services.logger.warn(
        { requestId, tool: server, cause: messageOf(error) },
        'an MCP server did not list its tools',
      );
      const message = `The MCP server "${server}" did not list its tools. The gateway's log has the cause.`;
      throw gatewayError('tool_unavailable', message, { retryAfterSeconds: 1 });
    });
    return listed
      .filter(({ name }) => config.mcp?.only?.includes(name) !== false)
      .map((tool) => ({
        name: offeredName(server, tool.name),
        description: tool.description,
        parameters: JSON.stringify(tool.inputSchema),
        config,
        invoke: async (invocation) => (await this.#connection(tenant, config)).call(tool, invocation),
      }));
  }

  close(): void {
    this.#connections.clear();
  }

  /** A connection is found by its settings, so that a reload keeps the sessions that it does not change. */
  async #connection(tenant: string, config: ToolConfig): Promise<McpConnection> {
    const { McpConnection } = await import('./mcp-connection.ts');
    const key = JSON.stringify([tenant, config]);
    const connection = this.#connections.get(key) ?? new McpConnection(config, this.#services.dispatcher);
    this.#connections.set(key, connection);
    return connection;
  }
}
