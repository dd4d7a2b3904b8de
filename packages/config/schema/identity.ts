import { z } from 'zod';
import { nameSchema } from '../../base/text.ts';
import { endpointUrl, oneOrMore } from './endpoints.ts';
import { duration, text } from './values.ts';

/** Asymmetric only: with a shared secret, whoever can check a token can also make one. */
const ALGORITHMS = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
] as const;

const issuerFieldsSchema = z.strictObject({
  /** Compared with `iss`, character for character. */
  issuer: text,
  audience: oneOrMore(text, 20),
  /** Where the issuer publishes its keys. By default, its discovery document says where. */
  jwksUrl: endpointUrl.optional(),
  algorithms: z
    .array(z.enum(ALGORITHMS))
    .min(1)
    .default([...ALGORITHMS]),
  clockTolerance: duration('0ms', '5m').prefault('5s'),
  refreshKeys: duration('1s', '1d').prefault('10m'),
  /** The tenant of every token. */
  tenant: nameSchema.optional(),
  /** Those that `claims.tenant` may name; by default any. */
  tenants: z.array(nameSchema).min(1).max(10_000).optional(),
  /** A real key of the tenant, whose rights and limits tokens then share. */
  key: nameSchema.optional(),
  claims: z.strictObject({ tenant: text.optional(), user: text.default('sub'), models: text.optional() }).prefault({}),
});

const issuerSchema = issuerFieldsSchema.superRefine(({ issuer, jwksUrl, tenant, tenants, claims }, context) => {
  const complain = (message: string, ...path: string[]): void => context.addIssue({ code: 'custom', message, path });
  if ((tenant === undefined) === (claims.tenant === undefined))
    complain('needs exactly one of tenant and claims.tenant');
  if (tenants !== undefined && claims.tenant === undefined) complain('goes with claims.tenant', 'tenants');
  if (jwksUrl === undefined && !endpointUrl.safeParse(issuer).success) {
    complain('is not an http or https URL, so its keys cannot be discovered; add jwksUrl', 'issuer');
  }
});

export type IssuerConfig = z.infer<typeof issuerSchema>;

/** Token issuers by name. A token's `iss` and `aud` pick one, so no two may share both. */
export const identitySchema = z
  .record(nameSchema, issuerSchema)
  .superRefine((issuers, context) => {
    const owners = new Map<string, string>();
    for (const [name, { issuer, audience }] of Object.entries(issuers)) {
      for (const pair of [audience].flat().map((each) => JSON.stringify([issuer, each]))) {
        const owner = owners.get(pair) ?? name;
        owners.set(pair, owner);
        if (owner === name) continue;
        context.addIssue({ code: 'custom', message: `has the same issuer and audience as "${owner}"`, path: [name] });
      }
    }
  })
  .default({});
