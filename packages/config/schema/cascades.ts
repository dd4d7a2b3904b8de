import { z } from 'zod';
import { endpointUrl, signingSecrets } from './endpoints.ts';
import { duration, numeric, text } from './values.ts';

const PLAIN_SIGNALS = ['truncation', 'refusal', 'schema'] as const;

/** A webhook that reads a request and helps to route it. */
export const adviserSchema = z.strictObject({
  url: endpointUrl,
  secret: signingSecrets.optional(),
  /** A label, for routing rules and keys' regions. */
  region: text.optional(),
  timeout: duration('1ms', '1m').prefault('5s'),
});

export const cascadeSchema = z
  .strictObject({
    escalateOn: z.array(z.enum(PLAIN_SIGNALS)).default([...PLAIN_SIGNALS]),
    /** The lowest mean log-probability of a draft's tokens that is accepted. */
    minLogprob: numeric(z.number().max(0, 'must be 0 or less: it is a logarithm')).optional(),
    scorer: adviserSchema.extend({ minScore: numeric(z.number()) }).optional(),
  })
  .refine(
    ({ escalateOn, minLogprob, scorer }) => escalateOn.length > 0 || minLogprob !== undefined || scorer !== undefined,
    'needs a signal: escalateOn, minLogprob or scorer',
  );

export type AdviserConfig = z.infer<typeof adviserSchema>;
export type CascadeConfig = z.infer<typeof cascadeSchema>;
