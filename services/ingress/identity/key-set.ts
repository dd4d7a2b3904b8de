import { createLocalJWKSet, errors, type JWTVerifyGetKey } from 'jose';
import { z } from 'zod';
import { boundedRequest } from '../../../packages/base/bounded-request.ts';
import { gatewayError, messageOf } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import { endpointUrl } from '../../../packages/config/schema/endpoints.ts';
import type { IssuerConfig } from '../../../packages/config/schema/identity.ts';
import type { Services } from '../../../packages/pipeline/call.ts';

const FETCH_TIMEOUT_MS = 5_000;
const MAX_DOCUMENT_BYTES = 256 * 1024;
const MAX_KEYS = 100;

/** However many tokens name an unknown key, and however the last fetch ended. */
const MIN_FETCH_GAP_MS = 2_000;

/** How long past `refreshKeys` the old keys serve while the issuer does not answer. */
const MAX_OVERDUE_MS = 3_600_000;

const discoverySchema = z.object({ issuer: z.string(), jwks_uri: endpointUrl });
const keysSchema = z.object({ keys: z.array(z.looseObject({ kty: z.string() })).max(MAX_KEYS) });

/** One issuer's public keys. Unlike jose's remote set, it bounds what it reads, and outlasts an outage. */
export class KeySet {
  readonly #config: IssuerConfig;
  readonly #services: Services;
  #keys: JWTVerifyGetKey | undefined;
  #fetchedAt = -Infinity;
  #triedAt = -Infinity;
  #isFailing = false;
  #fetching: Promise<void> | undefined;

  constructor(config: IssuerConfig, services: Services) {
    this.#config = config;
    this.#services = services;
  }

  readonly find: JWTVerifyGetKey = async (header, token) => {
    if (this.#overdueMs > 0) {
      const refreshed = this.#refresh();
      // Calls do not queue behind an issuer that is known to be down.
      if (!this.#isFailing || this.#overdueMs > MAX_OVERDUE_MS) await refreshed;
    }
    try {
      return await this.#usable()(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      // The issuer may have just begun to sign with a new key.
      await this.#refresh();
      return this.#usable()(header, token);
    }
  };

  get #overdueMs(): number {
    return performance.now() - this.#fetchedAt - this.#config.refreshKeys;
  }

  #usable(): JWTVerifyGetKey {
    if (this.#keys !== undefined && this.#overdueMs <= MAX_OVERDUE_MS) return this.#keys;
    throw gatewayError('identity_unavailable', "The gateway cannot fetch the keys of the token's issuer.", {
      retryAfterSeconds: MIN_FETCH_GAP_MS / 1_000,
    });
  }

  #refresh(): Promise<void> | undefined {
    if (performance.now() - this.#triedAt < MIN_FETCH_GAP_MS) return undefined;
    this.#fetching ??= this.#fetchKeys().finally(() => {
      this.#triedAt = performance.now();
      this.#fetching = undefined;
    });
    return this.#fetching;
  }

  async #fetchKeys(): Promise<void> {
    const { issuer, jwksUrl } = this.#config;
    try {
      this.#keys = createLocalJWKSet(await this.#get(jwksUrl ?? (await this.#discover()), keysSchema, 'key set'));
      this.#fetchedAt = performance.now();
      this.#isFailing = false;
    } catch (error) {
      this.#isFailing = true;
      this.#services.logger.warn({ issuer, cause: cleanLabel(messageOf(error)) }, "an issuer's keys were not fetched");
    }
  }

  async #discover(): Promise<string> {
    const { issuer } = this.#config;
    const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
    const found = await this.#get(url, discoverySchema, 'discovery document');
    if (found.issuer !== issuer) throw new Error(`its discovery document is that of "${found.issuer}"`);
    if (new URL(url).protocol === 'https:' && new URL(found.jwks_uri).protocol !== 'https:') {
      throw new Error('its discovery document names a key set without https');
    }
    return found.jwks_uri;
  }

  async #get<Value>(url: string, schema: z.ZodType<Value>, noun: string): Promise<Value> {
    const { status, body, isCut } = await boundedRequest({
      url,
      headers: { accept: 'application/json, application/jwk-set+json' },
      timeoutMs: FETCH_TIMEOUT_MS,
      maxBytes: MAX_DOCUMENT_BYTES,
      dispatcher: this.#services.dispatcher,
    });
    if (status !== 200) throw new Error(`its ${noun} answered ${status}`);
    if (isCut) throw new Error(`its ${noun} is over ${MAX_DOCUMENT_BYTES} bytes`);
    const parsed = schema.safeParse(JSON.parse(body.toString()));
    if (parsed.success) return parsed.data;
    throw new Error(`its ${noun} is not valid: ${z.prettifyError(parsed.error).replace(/\s+/g, ' ')}`);
  }
}
