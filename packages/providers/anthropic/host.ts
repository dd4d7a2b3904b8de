import type { MessagesEndpoint } from '../../dialects/messages/passthrough.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { CallerRequest, WireTarget } from '../../dialects/wire.ts';

/** The version that still takes sampling settings. */
export const DEFAULT_VERSION = '2023-06-01';

/** What a call to Claude says besides its body. */
export interface ClaudeCall {
  target: WireTarget;
  stream: boolean;
  version: string;
  /** The flags that the caller asked for. */
  betas: string[];
  /** The request is one of these two. */
  passed?: CallerRequest;
  translated?: NeutralRequest;
}

/** A place that serves Claude in the Messages format. It throws `UnsupportedError` for a call that it cannot take. */
export type ClaudeHost = (call: ClaudeCall) => MessagesEndpoint;
