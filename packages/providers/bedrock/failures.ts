import { JsonNode } from '../../base/json/node.ts';
import { readFailure } from '../../dialects/shared/failures.ts';
import { headerValue } from '../../dialects/shared/headers.ts';
import { AnswerError, type HeaderMap, type ProviderFailure } from '../../dialects/wire.ts';
import type { Frame } from './frames.ts';

const EXCEPTION_STATUSES = new Map([
  ['validationException', 400],
  ['modelTimeoutException', 408],
  ['throttlingException', 429],
  ['serviceUnavailableException', 503],
]);

/** The 403s that are about the model, and not about the gateway's credentials. */
const NO_MODEL_ACCESS = /access to the model|model access|not available for this account|Marketplace subscription/i;

export function readBedrockFailure(status: number, headers: HeaderMap, body: Buffer): ProviderFailure {
  const failure = readFailure(status, headers, body);
  return {
    ...failure,
    code: headerValue(headers, 'x-amzn-errortype')?.split(':')[0] ?? failure.code,
    badCredentials: failure.badCredentials || (status === 403 && !NO_MODEL_ACCESS.test(failure.message)),
  };
}

/** A frame of the type `exception` or `error`. */
export function streamError({ header, payload }: Frame): AnswerError {
  const code = header(':exception-type') ?? header(':error-code');
  const message = JsonNode.tryParse(payload)?.get('message').asString() ?? header(':error-message');
  const status = EXCEPTION_STATUSES.get(code ?? '') ?? 500;
  return new AnswerError({ status, code, message: message ?? 'Bedrock gave no reason.', badCredentials: false }, true);
}
