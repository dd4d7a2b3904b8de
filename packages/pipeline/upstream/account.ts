/** Calls a provider's account outside any attempt: no hold, no breaker and no other target to fall back on. */
import type { Readable } from 'node:stream';
import { type Dispatcher, request } from 'undici';
import { ByteCollector } from '../../base/byte-collector.ts';
import { CallError, gatewayError, messageOf } from '../../base/errors.ts';
import { readFailure, scrubFailure } from '../../dialects/shared/failures.ts';
import { type Bytes, MAX_BODY_BYTES } from '../../dialects/wire.ts';
import { accountAddress } from '../../providers/accounts.ts';
import { failureOf } from '../attempt/failure.ts';
import type { Services } from '../call.ts';

export type AccountServices = Pick<Services, 'current' | 'dispatcher' | 'logger'>;

export interface AccountRequest {
  /** Its name in the configuration. */
  provider: string;
  method: 'GET' | 'POST' | 'DELETE';
  /** Below `/v1/`, with any query. Each id in it must have been through `encodeURIComponent`. */
  path: string;
  headers?: Record<string, string | undefined>;
  /** JSON, unless the headers give another `content-type`. */
  body?: Bytes | AsyncIterable<Buffer>;
  signal?: AbortSignal;
  /** The answer follows a model that may be queued or thinking, so it may be silent for as long as a stream may last. */
  mayBeSilent?: boolean;
}

/** An error that the provider answered with, fit for a tenant. Any other error leaves open whether it acted. */
export class AccountError extends CallError {
  readonly providerStatus: number;

  constructor(providerStatus: number, { status, code, message, details }: CallError) {
    super(status, code, message, details);
    this.providerStatus = providerStatus;
  }
}

function unavailable(provider: string, why: string): CallError {
  return gatewayError('no_provider_available', `The provider "${provider}" ${why}.`);
}

async function wholeBody(provider: string, body: Readable): Promise<Buffer> {
  const bytes = new ByteCollector();
  try {
    for await (const chunk of body) {
      bytes.add(chunk);
      if (bytes.length > MAX_BODY_BYTES) break;
    }
  } catch {
    throw unavailable(provider, 'did not finish its answer');
  }
  if (bytes.length > MAX_BODY_BYTES) throw unavailable(provider, `answered with over ${MAX_BODY_BYTES} bytes`);
  return bytes.take();
}

/** Gives a successful response, whose body the caller must read or destroy. Throws `CallError`. */
export async function openAccount(services: AccountServices, call: AccountRequest): Promise<Dispatcher.ResponseData> {
  const { method, body, signal } = call;
  const provider = services.current.config.providers[call.provider];
  if (provider === undefined) throw unavailable(call.provider, 'is no longer configured');
  let response: Dispatcher.ResponseData;
  try {
    const { url, headers } = await accountAddress(provider, call.path, call.headers);
    if (body === undefined) delete headers['content-type'];
    response = await request(url, {
      method,
      headers: { ...headers, 'accept-encoding': 'identity' },
      // undici takes any async iterable, though its types name only streams.
      body: body as Readable | undefined,
      signal,
      dispatcher: services.dispatcher,
      headersTimeout: provider.timeouts.answer,
      bodyTimeout: call.mayBeSilent ? provider.timeouts.stream : provider.timeouts.betweenTokens,
    });
  } catch (error) {
    if (!signal?.aborted)
      services.logger.warn({ provider: call.provider, cause: messageOf(error) }, "a provider's account did not answer");
    throw unavailable(call.provider, 'did not answer');
  }
  const { statusCode: status } = response;
  if (status < 300) return response;
  const text = await wholeBody(call.provider, response.body);
  const failure = failureOf(call.provider, scrubFailure(readFailure(status, response.headers, text), { provider }));
  const retryAfterSeconds = failure.retryAfterMs && Math.ceil(failure.retryAfterMs / 1_000);
  const code = failure.cause === 'rate_limit' ? 'provider_rate_limited' : 'no_provider_available';
  const message = `The provider "${call.provider}" answered ${status}: ${failure.detail}`;
  if (failure.final === undefined || failure.cause === 'credentials') {
    const cause = failure.reported?.original ?? failure.reported?.message;
    services.logger.warn({ provider: call.provider, status, cause }, "a provider's account refused a request");
  }
  throw new AccountError(status, failure.final ?? gatewayError(code, message, { retryAfterSeconds }));
}

/** Gives a successful response's whole body. Throws `CallError`. */
export async function askAccount(services: AccountServices, call: AccountRequest): Promise<Buffer> {
  return wholeBody(call.provider, (await openAccount(services, call)).body);
}
