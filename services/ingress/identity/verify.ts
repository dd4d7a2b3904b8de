import { decodeJwt, errors, type JWTPayload, type JWTVerifyOptions, jwtVerify } from 'jose';
import { CallError, gatewayError } from '../../../packages/base/errors.ts';
import type { IssuerConfig } from '../../../packages/config/schema/identity.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import { KeySet } from './key-set.ts';

export interface Verified {
  /** The issuer's, in the configuration. */
  name: string;
  config: IssuerConfig;
  claims: JWTPayload;
}

/** A reload makes new configurations, and so fetches every issuer's keys again. */
const keySets = new WeakMap<IssuerConfig, KeySet>();

export function tokenRefused(cause: string): CallError {
  return gatewayError('invalid_api_key', `The token ${cause}.`);
}

/** Gives the cause in the gateway's own words, since jose's may quote the token. */
function causeOf(error: unknown): string {
  if (error instanceof errors.JWTExpired) return 'has expired';
  if (error instanceof errors.JWTClaimValidationFailed) {
    if (error.reason === 'missing') return `has no "${error.claim}" claim`;
    return error.claim === 'nbf' ? 'is not valid yet' : `has a wrong "${error.claim}" claim`;
  }
  if (error instanceof errors.JOSEAlgNotAllowed) return 'is signed with an algorithm that is not accepted';
  if (error instanceof errors.JWKSNoMatchingKey) return 'is signed with a key that its issuer does not publish';
  return error instanceof errors.JWSSignatureVerificationFailed ? 'has a wrong signature' : 'cannot be read';
}

/** The unverified claims only pick among the configured issuers. Nothing in a token says where to fetch from. */
function issuerOf({ current }: Services, token: string): [name: string, config: IssuerConfig] {
  const { iss, aud } = decodeJwt(token);
  const ofIssuer = Object.entries(current.config.identity).filter(([, { issuer }]) => issuer === iss);
  const found = ofIssuer.find(([, { audience }]) => audience.some((each) => [aud].flat().includes(each)));
  if (found !== undefined) return found;
  throw tokenRefused(ofIssuer.length > 0 ? 'is meant for another audience' : 'is from an issuer that is not trusted');
}

async function claimsOf(token: string, keySet: KeySet, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, keySet.find, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    // A token without a key id may be signed by any of them.
    for await (const key of error) {
      try {
        return (await jwtVerify(token, key, options)).payload;
      } catch (failure) {
        if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

export async function verifyToken(services: Services, token: string): Promise<Verified> {
  try {
    const [name, config] = issuerOf(services, token);
    const keySet = keySets.get(config) ?? new KeySet(config, services);
    keySets.set(config, keySet);
    const { issuer, audience, algorithms, clockTolerance } = config;
    const options = { issuer, audience, algorithms, clockTolerance: clockTolerance / 1_000, requiredClaims: ['exp'] };
    return { name, config, claims: await claimsOf(token, keySet, options) };
  } catch (error) {
    throw error instanceof CallError ? error : tokenRefused(causeOf(error));
  }
}
