import type { RawJson } from '../../base/json/write.ts';
import type { ToolConfig } from '../../config/schema/tools.ts';
import type { ToolDefinition } from '../../dialects/dialect.ts';

export interface Invocation {
  /** A JSON object, as the model wrote it. */
  arguments: RawJson;
  idempotencyKey: string;
}

/** What a tool said. */
export interface ToolOutput {
  text: string;
  isError: boolean;
  /** The tool's answer was too long to read whole. */
  isCut?: boolean;
}

/** One function that the model is offered and the gateway runs. */
export interface GatewayTool extends ToolDefinition {
  config: ToolConfig;
  /** Rejects if no answer came, and the tool may then have run or not. */
  invoke(invocation: Invocation): Promise<ToolOutput>;
}
