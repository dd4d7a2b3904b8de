import { Agent, type Dispatcher, request } from 'undici';
import { CallError, messageOf, OperatorError } from '../../../packages/base/errors.ts';
import { JsonNode } from '../../../packages/base/json/node.ts';
import { MAX_RESULT_BYTES } from '../../../packages/contracts/batch.ts';
import type { LimitRow } from '../../../packages/contracts/limits.ts';
import { errorBody } from '../../../packages/dialects/index.ts';
import type { HeaderMap } from '../../../packages/dialects/wire.ts';
import { type RetryableRefusal, retryableRefusalOf } from '../../../packages/pipeline/backlog/retryable-refusals.ts';
import type { LineRoute } from '../../worker/line-route.ts';
import { soundAsJson } from '../../worker/sound.ts';
import { gatewayUrl } from '../admin-client.ts';

/** Longer than any chain of targets takes to time out. */
const ANSWER_WAIT_MS = 3_600_000;
const ACCESS_CHECK_WAIT_MS = 30_000;
/** A budget that resets this soon is waited for. */
const MAX_RESET_WAIT_MS = 60_000;
/** What a proxy in front of the gateway answers while it restarts. */
const PROXY_FAILURES = [502, 503, 504];

export interface Reply {
  status: number;
  requestId: string;
  body: string;
  costMicros: number;
  headers: HeaderMap;
  /** An error's code and message. */
  cause: string;
  refusal?: RetryableRefusal;
}

/** Gemini's `code` is the status, and the gateway's own is the reason among its details. */
function codeOf(error: JsonNode | undefined): string | undefined {
  return error?.get('code').asString() ?? error?.get('details').get(0).get('reason').asString();
}

/** Sound that breaks off has been paid for, so that is its line's result, and not an outage. */
async function readReply(
  response: Dispatcher.ResponseData,
  route?: LineRoute,
): Promise<[status: number, text: string]> {
  const { statusCode, headers, body } = response;
  const contentType = String(headers['content-type']);
  if (!route?.isSpeech || statusCode !== 200 || contentType.startsWith('application/json'))
    return [statusCode, await body.text()];
  const json = await soundAsJson(body, contentType);
  return json instanceof CallError ? [json.status, errorBody(route.operation.dialect, json)] : [statusCode, json];
}

function retryableRefusalIn(
  status: number,
  error: JsonNode | undefined,
  retryAfter: number,
): RetryableRefusal | undefined {
  const code = codeOf(error);
  if (code === undefined)
    return PROXY_FAILURES.includes(status) ? { kind: 'outage', code: `http_${status}` } : undefined;
  const limit = error?.get('limit').optional()?.value as LimitRow | undefined;
  const refusal = retryableRefusalOf({ status, code, details: { limit, retryAfterSeconds: retryAfter || undefined } });
  if (refusal?.kind !== 'budget') return refusal;
  // With nothing spent, a new window would be no roomier.
  return limit?.spent && (refusal.retryAfterMs ?? Infinity) <= MAX_RESET_WAIT_MS ? refusal : undefined;
}

/** Makes model calls over HTTP, with the key in TOLLGATE_API_KEY. */
export class GatewayCaller {
  readonly #url = gatewayUrl();
  readonly #headers: Record<string, string>;
  readonly #dispatcher = new Agent({ headersTimeout: ANSWER_WAIT_MS, maxResponseSize: MAX_RESULT_BYTES });

  constructor(headers: Record<string, string> = {}) {
    const key = process.env.TOLLGATE_API_KEY?.trim() ?? '';
    if (!/^[\x21-\x7e]+$/.test(key))
      throw new OperatorError('Set TOLLGATE_API_KEY to the key that the calls are made with.');
    this.#headers = { ...headers, authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  }

  /** A wrong address or key would otherwise fail every line. */
  async checkAccess(): Promise<void> {
    const { status } = await this.#send('/v1/models', undefined, ACCESS_CHECK_WAIT_MS);
    if (status === 401) throw new OperatorError('The gateway refused the key. Check TOLLGATE_API_KEY.');
    if (status !== 200 && status < 500) {
      throw new OperatorError(
        `${this.#url}/v1/models answered ${status}. TOLLGATE_URL is the gateway's address, without /v1.`,
      );
    }
  }

  /** Rejects with an `OperatorError` if no answer comes. */
  call(path: string, body: Buffer, route?: LineRoute): Promise<Reply> {
    return this.#send(path, body, ANSWER_WAIT_MS, route);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  async #send(path: string, body: Buffer | undefined, headersTimeout: number, route?: LineRoute): Promise<Reply> {
    try {
      const options = { headers: this.#headers, dispatcher: this.#dispatcher, body, headersTimeout };
      const response = await request(this.#url + path, { ...options, method: body ? 'POST' : 'GET' });
      const { headers } = response;
      const [status, text] = await readReply(response, route);
      const error = status < 400 ? undefined : JsonNode.tryParse(text)?.get('error');
      return {
        status,
        requestId: String(headers['x-tollgate-request-id'] ?? ''),
        body: text,
        headers,
        costMicros: Number(headers['x-tollgate-cost-micros']) || 0,
        cause: [codeOf(error), error?.get('message').asString()].filter(Boolean).join(': '),
        refusal: retryableRefusalIn(status, error, Number(headers['retry-after'])),
      };
    } catch (error) {
      throw new OperatorError(`Cannot reach the gateway at ${this.#url}: ${messageOf(error)}. Check TOLLGATE_URL.`);
    }
  }
}
