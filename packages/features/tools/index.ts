import { messageOf } from '../../base/errors.ts';
import { compileSchema } from '../../base/json-schema/compile.ts';
import type { Checked } from '../../config/checks.ts';
import type { Problem } from '../../config/problems.ts';
import type { Feature } from '../feature.ts';
import { McpServers } from './mcp.ts';
import { toolLoop } from './stage.ts';

function* toolSchemasCompile({ config }: Checked): Iterable<Problem> {
  for (const [name, { parameters }] of Object.entries(config.tools)) {
    try {
      if (parameters !== undefined) compileSchema(parameters);
    } catch (error) {
      yield { path: ['tools', name, 'parameters'], cause: `is not a usable JSON Schema: ${messageOf(error)}` };
    }
  }
}

/** Tools that the gateway runs for the model, over HTTP or MCP. */
export const tools: Feature = {
  checks: { errors: [toolSchemasCompile] },

  start({ services }) {
    const servers = new McpServers(services);
    return { stages: { request: [toolLoop(services, servers)] }, stop: () => servers.close() };
  },
};
