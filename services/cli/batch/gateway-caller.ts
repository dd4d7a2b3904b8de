import { Agent, request } from 'undici';
import { messageOf, OperatorError } from '../../../packages/base/errors.ts';
import { JsonNode } from '../../../packages/base/json/node.ts';
import type { LimitRow } from '../../../packages/contracts/limits.ts';
import { type HeaderMap, MAX_BODY_BYTES } from '../../../packages/dialects/wire.ts';
import { type RetryableRefusal, retryableRefusalOf } from '../../worker/retryable-refusals.ts';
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

function retryableRefusalIn(
  status: number,
  error: JsonNode | undefined,
  retryAfter: number,
): RetryableRefusal | undefined {
  const code = error?.get('code').asString();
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
  readonly #dispatcher = new Agent({ headersTimeout: ANSWER_WAIT_MS, maxResponseSize: 2 * MAX_BODY_BYTES });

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
  call(path: string, body: Buffer): Promise<Reply> {
    return this.#send(path, body, ANSWER_WAIT_MS);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  async #send(path: string, body: Buffer | undefined, headersTimeout: number): Promise<Reply> {
    try {
      const options = { headers: this.#headers, dispatcher: this.#dispatcher, body, headersTimeout };
      const {
        statusCode: status,
        headers,
        body: stream,
      } = await request(this.#url + path, { ...options, method: body ? 'POST' : 'GET' });
      const text = await stream.text();
      const error = status < 400 ? undefined : JsonNode.tryParse(text)?.get('error');
      return {
        status,
        requestId: String(headers['x-tollgate-request-id'] ?? ''),
        body: text,
        headers,
        costMicros: Number(headers['x-tollgate-cost-micros']) || 0,
        cause: ['code', 'message'].flatMap((name) => error?.get(name).asString() ?? []).join(': '),
        refusal: retryableRefusalIn(status, error, Number(headers['retry-after'])),
      };
    } catch (error) {
      throw new OperatorError(`Cannot reach the gateway at ${this.#url}: ${messageOf(error)}. Check TOLLGATE_URL.`);
    }
  }
}
