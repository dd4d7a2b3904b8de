import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';
import { z } from 'zod';
import { messageOf } from '../../base/errors.ts';
import { nameSchema } from '../../base/text.ts';
import type { TenantSettings } from '../../contracts/settings.ts';
import { endpointUrl, oneOrMore, signingSecrets } from './endpoints.ts';
import { duration, flag } from './values.ts';

export const DETECTORS = ['email', 'phone', 'card', 'iban', 'apiKey'] as const;

/** The actions are listed from the mildest to the strictest. */
export const ACTIONS = ['swap', 'mask', 'block'] as const;

const CHECKS = ['input', 'output'] as const;
const MAX_PATTERNS = 32;
const MAX_PATTERN_LENGTH = 1_000;
/** Matching may cost this many steps for each character. */
const MAX_PATTERN_INSTRUCTIONS = 2_000;

export type Detector = (typeof DETECTORS)[number];
export type Action = (typeof ACTIONS)[number];

/** Loads the engine on first use, since most configurations have no pattern. */
export function compilePattern(pattern: string): RE2JS {
  const engine: typeof import('re2js') = createRequire(import.meta.url)('re2js');
  return engine.RE2JS.compile(pattern);
}

function checkPattern(pattern: string, context: z.RefinementCtx): void {
  if (pattern.length > MAX_PATTERN_LENGTH) return;
  try {
    const compiled = compilePattern(pattern);
    if (compiled.matches('')) context.addIssue('must not match empty text');
    if (compiled.programSize() > MAX_PATTERN_INSTRUCTIONS) context.addIssue('is too large; use smaller repeat counts');
  } catch (error) {
    context.addIssue(`must be in RE2 syntax, which has no look-around or back-references (${messageOf(error)})`);
  }
}

const patternName = z
  .string()
  .regex(/^[A-Za-z]\w{0,31}$/, 'must be 1 to 32 letters, digits or "_", starting with a letter')
  .refine((name) => !DETECTORS.some((detector) => detector === name), 'is the name of a built-in detector');

const redactionSchema = z
  .strictObject({
    action: z.enum(ACTIONS).default('swap'),
    detect: z
      .preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(z.enum(DETECTORS)).max(DETECTORS.length))
      .default([...DETECTORS]),
    patterns: z
      .record(patternName, z.string().max(MAX_PATTERN_LENGTH).superRefine(checkPattern))
      .refine((patterns) => Object.keys(patterns).length <= MAX_PATTERNS, `must have at most ${MAX_PATTERNS} patterns`)
      .default({}),
    /** Exceptions to `action`, by the name of a detector or a pattern. */
    actions: z.record(z.string(), z.enum(ACTIONS)).default({}),
  })
  .superRefine(({ detect, patterns, actions }, context) => {
    const names = [...detect, ...Object.keys(patterns)];
    if (names.length === 0) context.addIssue('needs a detector or a pattern');
    for (const name of Object.keys(actions).filter((each) => !names.includes(each))) {
      context.addIssue({ code: 'custom', path: ['actions', name], message: `must be one of ${names.join(', ')}` });
    }
  });

const guardrailUseSchema = z.strictObject({
  /** One of the file's `guardrails`. */
  name: nameSchema,
  check: oneOrMore(z.enum(CHECKS), CHECKS.length).default([...CHECKS]),
  fail: z.enum(['open', 'closed']).default('closed'),
});

const ttlMs = duration('0s', '3650d');

/** Stays as it was written, so that the admin API can show it and take it back. */
const writtenTtl = z.string({ error: 'must be a duration with a unit, such as 7d' }).superRefine((written, context) => {
  const [issue] = ttlMs.safeParse(written).error?.issues ?? [];
  if (issue !== undefined) context.addIssue(issue.message);
});

const retentionSchema = z
  .strictObject({
    /** The longest that the tenant's content is kept, in the caches too. */
    ttl: writtenTtl.optional(),
    /** Store prompts and answers. */
    content: flag.default(false),
    userIds: z.enum(['plain', 'digest']).default('plain'),
  })
  .refine(({ ttl, content }) => !content || (ttl !== undefined && ttlMs.safeParse(ttl).data !== 0), {
    path: ['ttl'],
    error: 'must be set, and above zero, to store content',
  });

/** A tenant's fields that `TenantSettings.policy` carries. Parsing the result again changes nothing. */
export const policySchema = z.strictObject({
  redaction: redactionSchema.optional(),
  guardrail: guardrailUseSchema.optional(),
  retention: retentionSchema.optional(),
});

const guardrailSchema = z.strictObject({
  url: endpointUrl,
  secret: signingSecrets.optional(),
  timeout: duration('1ms', '5m').prefault('5s'),
});

/** Webhooks that judge prompts and answers, by name. */
export const guardrailsSchema = z.record(nameSchema, guardrailSchema).default({});

export type PolicyFields = z.infer<typeof policySchema>;
export type RedactionConfig = z.infer<typeof redactionSchema>;
export type GuardrailUse = z.infer<typeof guardrailUseSchema>;
export type GuardrailConfig = z.infer<typeof guardrailSchema>;

export type Policy = PolicyFields & { ttlMs?: number };

const NO_POLICY: Policy = {};

/** Settings are replaced and never edited, so a reading lasts as long as they do. */
const policies = new WeakMap<object, Policy>();

/** Throws for a policy from a newer build, since ignoring a part of it could let something out. */
export function policyOf(settings: Pick<TenantSettings, 'policy'>): Policy {
  if (settings.policy === undefined) return NO_POLICY;
  let policy = policies.get(settings);
  if (policy === undefined) {
    const fields = policySchema.parse(settings.policy);
    policy = { ...fields, ttlMs: ttlMs.optional().parse(fields.retention?.ttl) };
    policies.set(settings, policy);
  }
  return policy;
}

/** The longest that the tenant's content may be kept anywhere. Undefined is no bound, and 0 is not at all. */
export function retentionMs(settings: TenantSettings): number | undefined {
  return policyOf(settings).ttlMs;
}
