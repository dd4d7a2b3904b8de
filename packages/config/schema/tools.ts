import { z } from 'zod';
import { endpointUrl, signingSecrets } from './endpoints.ts';
import { headersSchema } from './providers.ts';
import { duration, numeric, text } from './values.ts';

export const MAX_TOOL_NAME_LENGTH = 64;
export const MAX_TOOLS_OFFERED = 128;
export const MAX_RESULT_BYTES = 1024 * 1024;

/** What every vendor accepts as a function's name. */
const toolName = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, 'must be 1 to 64 letters, digits, "_" or "-", starting with a letter');

const word = z.preprocess((value) => (typeof value === 'number' ? String(value) : value), z.string().max(4_096));

const mcpSchema = z
  .strictObject({
    url: endpointUrl.optional(),
    command: word.optional(),
    args: z.array(word).max(100).optional(),
    env: z.record(text, word).optional(),
    /** The server's tools that may be offered. Unset: all. */
    only: z.array(text).min(1).max(MAX_TOOLS_OFFERED).optional(),
  })
  .refine(({ url, command }) => (url === undefined) !== !command, 'needs either a url or a command')
  .refine(({ command, args, env }) => command || !(args ?? env), 'has args or env, which go with a command');

const toolFields = z.strictObject({
  url: endpointUrl.optional(),
  description: z.string().max(8_192).optional(),
  parameters: z
    .record(z.string(), z.json())
    .refine(({ type }) => type === 'object', 'must be a JSON Schema with type: object')
    .optional(),
  secret: signingSecrets.optional(),
  headers: headersSchema.optional(),
  mcp: mcpSchema.optional(),
  /** A label, for routing rules. */
  region: text.optional(),
  timeout: duration('1ms', '5m').prefault('30s'),
  maxResultBytes: numeric(z.int().min(1).max(MAX_RESULT_BYTES)).default(64 * 1024),
});

export type ToolConfig = z.infer<typeof toolFields>;

function checkKind(tool: ToolConfig, context: z.RefinementCtx): void {
  if ((tool.url === undefined) === (tool.mcp === undefined)) context.addIssue('needs either a url or mcp');
  if (tool.mcp?.command && tool.headers) context.addIssue('has headers, which a command cannot be sent; use mcp.env');
  for (const field of ['description', 'parameters', 'secret'] as const) {
    if (tool.mcp === undefined || tool[field] === undefined) continue;
    context.addIssue({ code: 'custom', path: [field], message: 'is for an HTTP tool, not an MCP server' });
  }
}

/** What the gateway runs for a model, by name: an HTTP endpoint, or an MCP server with its tools. */
export const toolsSchema = z.record(toolName, toolFields.superRefine(checkKind)).default({});
