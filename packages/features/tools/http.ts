import { boundedRequest } from '../../base/bounded-request.ts';
import { signatureHeaders } from '../../base/signatures.ts';
import type { ToolConfig } from '../../config/schema/tools.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import type { GatewayTool } from './tool.ts';

const NO_PARAMETERS = { type: 'object', properties: {} };

/** So that a tool can decide what this caller may do. */
function callerHeaders({ labels: { requestId, tenant, key, user } }: ModelCall): Record<string, string> {
  return {
    'x-tollgate-request-id': requestId,
    'x-tollgate-tenant': tenant,
    'x-tollgate-key': key,
    ...(user !== undefined && { 'x-tollgate-user': encodeURIComponent(user) }),
  };
}

/** An endpoint that gets the arguments by POST, and whose body is the result. */
export function httpTool(
  { dispatcher }: Services,
  call: ModelCall,
  name: string,
  config: ToolConfig,
  url: string,
): GatewayTool {
  return {
    name,
    description: config.description,
    parameters: JSON.stringify(config.parameters ?? NO_PARAMETERS),
    config,
    async invoke({ arguments: body, idempotencyKey }) {
      const answer = await boundedRequest({
        url,
        headers: {
          ...config.headers,
          ...callerHeaders(call),
          ...(config.secret && signatureHeaders(config.secret, idempotencyKey, body)),
          'idempotency-key': idempotencyKey,
        },
        body,
        timeoutMs: config.timeout,
        maxBytes: config.maxResultBytes,
        dispatcher,
      });
      const isError = answer.status >= 300;
      return { text: `${isError ? `HTTP ${answer.status}: ` : ''}${answer.body}`, isError, isCut: answer.isCut };
    },
  };
}
