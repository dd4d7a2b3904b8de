import { type CallError, gatewayError } from '../../base/errors.ts';
import { cleanLabel } from '../../base/text.ts';
import { MAX_TOOLS_OFFERED, type ToolConfig } from '../../config/schema/tools.ts';
import { declaredTools } from '../../dialects/conversation.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import { mayReachTool, outOfBounds } from '../../pipeline/resolve/eligible.ts';
import { httpTool } from './http.ts';
import type { McpServers } from './mcp.ts';
import type { GatewayTool } from './tool.ts';

export const TOOLS_HEADER = 'x-tollgate-tools';

function refusal(cause: string): CallError {
  return gatewayError('invalid_request', `${TOOLS_HEADER} ${cause}.`, { param: TOOLS_HEADER });
}

/** A tool of another key is as unknown as one that does not exist. */
function configOf(call: ModelCall, name: string): ToolConfig {
  const { tools } = call.routes.config;
  const allowed = call.incoming.caller.keySettings.tools.filter((each) => Object.hasOwn(tools, each));
  const config = allowed.includes(name) ? tools[name] : undefined;
  if (config === undefined) {
    const message = `This key has no tool "${cleanLabel(name)}". It may use: ${allowed.join(', ') || 'none'}.`;
    throw gatewayError('unknown_tool', message, { param: TOOLS_HEADER });
  }
  if (!mayReachTool(call, config)) throw outOfBounds(call, `The tool "${name}" is not`);
  return config;
}

/** The tools that the header names, by the names that the model sees. */
export async function toolsToOffer(
  services: Services,
  servers: McpServers,
  call: ModelCall,
  names: string[],
): Promise<Map<string, GatewayTool>> {
  const entries = [...new Set(names)].map((name) => [name, configOf(call, name)] as const);
  const { activity, isConversation } = call.incoming.operation;
  if (!isConversation) throw refusal(`does not apply to ${activity}`);
  if (call.request.isBackground)
    throw refusal('cannot be used with `background`, since the gateway does not wait for its calls');
  if (call.request.choices > 1) throw refusal('needs a request for one answer, so n must be 1');
  const lists = entries.map(async ([name, config]) =>
    config.url === undefined ? servers.toolsOf(call, name, config) : httpTool(services, call, name, config, config.url),
  );
  const tools = (await Promise.all(lists)).flat();
  if (tools.length > MAX_TOOLS_OFFERED)
    throw refusal(`names ${tools.length} tools, and the most is ${MAX_TOOLS_OFFERED}`);
  const taken = new Set(declaredTools(call.request).keys());
  for (const { name } of tools) {
    if (taken.has(name)) throw refusal(`offers "${name}", which is also the name of another tool of this request`);
    taken.add(name);
  }
  return new Map(tools.map((tool) => [tool.name, tool]));
}
