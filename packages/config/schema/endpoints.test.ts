import { expect, it } from 'vitest';
import { z } from 'zod';
import { configSchema } from './config.ts';

const issuer = { issuer: 'https://login.example.com', audience: 'tollgate', tenant: 'acme' };
const webhook = { url: 'https://hooks.example.com', secret: 'sixteen-bytes-long' };
const identity = (fields) => ({ identity: { a: { ...issuer, ...fields } } });
const alerts = (fields) => ({ alerts: { a: { ...webhook, ...fields } } });

it.each([
  ['identity.a.algorithms[0]', identity({ algorithms: ['HS256'] })],
  ['identity.a.audience', identity({ audience: undefined })],
  ['exactly one of tenant and claims.tenant', identity({ tenant: undefined })],
  ['exactly one of tenant and claims.tenant', identity({ claims: { tenant: 'org' } })],
  ['goes with claims.tenant', identity({ tenants: ['acme'] })],
  ['add jwksUrl', identity({ issuer: 'urn:example' })],
  ['same issuer and audience as "a"', { identity: { a: issuer, b: { ...issuer, audience: ['other', 'tollgate'] } } }],
  ['must not hold a user name', alerts({ url: 'https://me:pass@hooks.example.com' })],
  ['must be an http or https URL', alerts({ url: 'hooks' })],
  ['at least 16 bytes', alerts({ secret: 'short' })],
  ['must be base64', alerts({ secret: 'whsec_not-base64-not-base64-not-base64' })],
])('refuses an issuer or a webhook with: %s', (cause, config) => {
  expect(z.prettifyError(configSchema.safeParse(config).error)).toContain(cause);
});
