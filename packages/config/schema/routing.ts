import { z } from 'zod';
import { labelSchema, nameSchema } from '../../base/text.ts';
import { oneOrMore } from './endpoints.ts';
import { numeric, text } from './values.ts';

const MAX_RULES = 100;
const MAX_NAMES = 100;

const tagValue = z.preprocess((value) => (typeof value === 'boolean' ? String(value) : value), text);

const ruleSchema = z
  .strictObject({
    /** The rule binds a request that has every one of these tags, with one of its values. */
    tags: z
      .record(labelSchema.min(1), oneOrMore(tagValue, MAX_NAMES))
      .refine((tags) => Object.keys(tags).length > 0, 'must name at least one tag'),
    providers: z.array(text).max(MAX_NAMES).default([]),
    regions: z.array(text).max(MAX_NAMES).default([]),
  })
  .refine(({ providers, regions }) => providers.length + regions.length > 0, 'needs providers, regions or both');

export type RoutingRule = z.infer<typeof ruleSchema>;

/** Where tagged requests may go, by the rule's name. */
export const routingRulesSchema = z
  .record(nameSchema, ruleSchema)
  .refine((rules) => Object.keys(rules).length <= MAX_RULES, `must have at most ${MAX_RULES} rules`)
  .default({});

/** This bounds the model calls of one request. */
export const maxModelCallsSchema = numeric(z.int().min(1).max(1_000));
