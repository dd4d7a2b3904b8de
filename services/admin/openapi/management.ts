import { z } from 'zod';
import { nameSchema } from '../../../packages/base/text.ts';
import { tenantFieldsSchema } from '../../../packages/config/schema/tenants.ts';
import { callLabelsSchema } from '../../../packages/contracts/calls.ts';
import { ratesSchema } from '../../../packages/contracts/usage.ts';
import {
  adjustmentSchema,
  expirySchema,
  keyBodySchema,
  listQuerySchema,
  rotationSchema,
  tenantBodySchema,
} from '../management/bodies.ts';
import { keyFactsSchema, tenantFactsSchema } from '../management/views.ts';
import { budgetsQuerySchema } from '../routes/budgets.ts';
import type { Operations } from './operation.ts';
import { budgetRow, each, label, list, page, time } from './rows.ts';

const TENANT = '/admin/tenants/:tenant';
const KEY = `${TENANT}/keys/:key`;

const key = keyFactsSchema.extend(keyBodySchema.shape);
const tenantRow = tenantFactsSchema.extend(tenantFieldsSchema.shape);
const tenant = tenantRow.extend({ keys: z.record(nameSchema, key) });
const patch = z.looseObject({}).describe('A JSON Merge Patch of the fields that PUT takes');

const provider = z.looseObject({
  ...each(['name', 'api'], z.string()),
  region: label,
  state: z.enum(['closed', 'open', 'half-open']),
  probeAt: time.nullable(),
  ...each(['calls', 'failures'], z.number()),
});

const target = z.looseObject({
  ...each(['provider', 'model', 'api'], z.string()),
  region: label,
  maxOutputTokens: z.number().nullable(),
  rates: ratesSchema,
});

export const adjustment = z.object({
  ...each(['id', 'tenant', 'actor', 'reason'], z.string()),
  effectiveAt: time,
  costMicros: z.number(),
  labels: callLabelsSchema.partial(),
});

export const MANAGEMENT_OPERATIONS: Operations = {
  'GET /admin/me': {
    summary: 'Say who is signed in',
    answer: z.object({ name: z.string(), role: z.enum(['reader', 'admin']) }),
  },
  'GET /admin/providers': { summary: 'List providers and their breakers', answer: list(provider) },
  'GET /admin/models': {
    summary: 'List aliases and their targets',
    answer: list(z.looseObject({ name: z.string(), alsoMatches: z.array(z.string()), targets: z.array(target) })),
  },
  'GET /admin/budgets': {
    summary: 'List budgets, with when each runs out',
    query: budgetsQuerySchema,
    answer: page(budgetRow.extend({ tenant: label, projected: z.number().nullable(), runsOutAt: time.nullable() })),
  },
  'POST /admin/adjustments': { summary: 'Correct spend', body: adjustmentSchema, answer: adjustment, statuses: [201] },
  'GET /admin/tenants': { summary: 'List tenants', query: listQuerySchema, answer: page(tenantRow) },
  'POST /admin/tenants': {
    summary: 'Create a tenant, and any keys that it names',
    body: tenantBodySchema.extend({ name: nameSchema }),
    answer: tenant,
    statuses: [201],
  },
  [`GET ${TENANT}`]: { summary: 'Read a tenant', answer: tenant },
  [`PUT ${TENANT}`]: {
    summary: 'Create or replace a tenant',
    body: tenantBodySchema,
    answer: tenant,
    statuses: [200, 201],
  },
  [`PATCH ${TENANT}`]: { summary: 'Change some fields of a tenant', body: patch, answer: tenant },
  [`DELETE ${TENANT}`]: {
    summary: 'Delete a tenant and its keys',
    answer: z.object({ name: z.string(), deleted: z.literal(true) }),
  },
  [`POST ${TENANT}/suspend`]: { summary: "Refuse a tenant's calls", answer: tenant },
  [`POST ${TENANT}/resume`]: { summary: 'End a suspension', answer: tenant },
  [`GET ${TENANT}/keys`]: { summary: "List a tenant's keys", query: listQuerySchema, answer: page(key) },
  [`POST ${TENANT}/keys`]: {
    summary: 'Create a key, and show its secret once',
    body: keyBodySchema.extend({ name: nameSchema }),
    answer: key,
    statuses: [201],
  },
  [`GET ${KEY}`]: { summary: 'Read a key', answer: key },
  [`PUT ${KEY}`]: { summary: 'Create or replace a key', body: keyBodySchema, answer: key, statuses: [200, 201] },
  [`PATCH ${KEY}`]: { summary: 'Change some fields of a key', body: patch, answer: key },
  [`DELETE ${KEY}`]: { summary: 'Revoke a key', answer: key },
  [`POST ${KEY}/revoke`]: { summary: 'Revoke a key', answer: key },
  [`POST ${KEY}/rotate`]: { summary: 'Give a key a new secret, and show it once', body: rotationSchema, answer: key },
  [`POST ${KEY}/expire`]: { summary: 'End a key, now or at a time', body: expirySchema, answer: key },
};
