/** Every error that the gateway itself raises, with its HTTP status. docs/errors.md is checked against this table. */
export const ERROR_STATUSES = {
  invalid_request: 400,
  unknown_model: 400,
  unknown_tool: 400,
  blocked_by_policy: 400,
  unpriced_feature: 400,
  invalid_stream_id: 400,
  websocket_stream_limit_reached: 400,
  websocket_connection_limit_reached: 400,
  invalid_api_key: 401,
  model_not_allowed: 403,
  region_not_allowed: 403,
  forbidden: 403,
  tenant_suspended: 403,
  not_found: 404,
  previous_response_not_found: 404,
  request_timeout: 408,
  managed_by_file: 409,
  conflict: 409,
  request_too_large: 413,
  unsupported_encoding: 415,
  upgrade_required: 426,
  budget_exceeded: 429,
  rate_limited: 429,
  provider_rate_limited: 429,
  exceeds_limit: 429,
  internal_error: 500,
  provider_rejected_credentials: 502,
  provider_stream_failed: 502,
  no_provider_available: 503,
  budget_unavailable: 503,
  ledger_unavailable: 503,
  guardrail_unavailable: 503,
  identity_unavailable: 503,
  tool_unavailable: 503,
  overloaded: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUSES;

/** The figures of a request that does not fit a model's context, as far as they are known. */
export interface ContextOverflow {
  inputTokens?: number;
  /** The output limit, where that counts against the context too. */
  outputTokens?: number;
  contextTokens?: number;
}

/** contracts/limits.ts adds the fields that describe a refusal by a limit. */
export interface ErrorDetails {
  /** The request field at fault. */
  param?: string;
  retryAfterSeconds?: number;
  /** The gateway has already retried, so the caller's SDK should not. */
  retried?: boolean;
  /** The provider's own word on whether to retry. */
  shouldRetry?: boolean;
  /** The error's type, where its status would suggest another. */
  type?: string;
  /** Fields of the provider's error that clients act on, already scrubbed and bounded. */
  vendorFields?: Record<string, unknown>;
  /** The request does not fit the model's context. Each dialect has its own way to say so. */
  overflow?: ContextOverflow;
}

/** An error with a status and a code, ready to be written in the caller's dialect. */
export class CallError extends Error {
  readonly status: number;
  readonly code: string;
  readonly details: ErrorDetails;

  constructor(status: number, code: string, message: string, details: ErrorDetails = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

export function gatewayError(code: ErrorCode, message: string, details?: ErrorDetails): CallError {
  return new CallError(ERROR_STATUSES[code], code, message, details);
}

/** A mistake that the operator can fix: commands print its message without a stack. */
export class OperatorError extends Error {}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
