import { z } from 'zod';
import { nameSchema } from '../../base/text.ts';
import { endpointUrl, oneOrMore, signingSecrets } from './endpoints.ts';
import { duration } from './values.ts';

const ALERT_STATES = ['warning', 'exhausted'] as const;
const MAX_WEBHOOKS = 100;

const webhookSchema = z.strictObject({
  url: endpointUrl,
  secret: signingSecrets,
  states: oneOrMore(z.enum(ALERT_STATES), ALERT_STATES.length).default([...ALERT_STATES]),
  /** By default every tenant, and the organisation's own limits. */
  tenants: z.array(nameSchema).min(1).max(10_000).optional(),
  /** Counted from the crossing. */
  retryFor: duration('1m', '7d').prefault('24h'),
});

export type WebhookConfig = z.infer<typeof webhookSchema>;

/** Where budget alerts go, by name. */
export const alertsSchema = z
  .record(nameSchema, webhookSchema)
  .refine((webhooks) => Object.keys(webhooks).length <= MAX_WEBHOOKS, `must have at most ${MAX_WEBHOOKS} webhooks`)
  .default({});
