import { z } from 'zod';
import { labelSchema, nameSchema } from '../../base/text.ts';
import { MAX_CONCURRENCY } from '../../contracts/batch.ts';
import { alertsSchema } from './alerts.ts';
import { identitySchema } from './identity.ts';
import { intakesSchema } from './intakes.ts';
import { limitListSchema } from './limits.ts';
import { aliasSchema } from './models.ts';
import { guardrailsSchema } from './policy.ts';
import { providerSchema } from './providers.ts';
import { maxModelCallsSchema, routingRulesSchema } from './routing.ts';
import { tenantSchema } from './tenants.ts';
import { toolsSchema } from './tools.ts';
import { duration, numeric, secret, timeZone } from './values.ts';

/** The history of changes names these, so a person must not share their names. */
const BUILT_IN_ACTORS = ['file', 'gateway'];

const adminSchema = z.strictObject({ secret, role: z.enum(['reader', 'admin']) });

/** The configuration file. In the parsed form, durations are milliseconds and limits are whole units. */
export const configSchema = z.strictObject({
  providers: z.record(nameSchema, providerSchema).default({}),
  models: z.record(labelSchema.min(1), aliasSchema).default({}),
  tools: toolsSchema,
  routingRules: routingRulesSchema,
  /** One request may make this many model calls, unless its alias says otherwise. */
  maxModelCalls: maxModelCallsSchema.default(10),
  tenants: z.record(nameSchema, tenantSchema).default({}),
  limits: limitListSchema('organisation'),
  /** The organisation's windows begin and end in this time zone. */
  timezone: timeZone.default('UTC'),
  admins: z
    .record(nameSchema, adminSchema)
    .refine((admins) => !BUILT_IN_ACTORS.some((name) => name in admins), 'must not be named file or gateway')
    .default({}),
  /** The bearer token that `/metrics` demands, unless TOLLGATE_METRICS_KEY is set. */
  metricsKey: secret.optional(),
  intakes: intakesSchema,
  /** How many lines of one local batch run at once. */
  localBatchConcurrency: numeric(z.int().min(1).max(MAX_CONCURRENCY)).default(16),
  identity: identitySchema,
  alerts: alertsSchema,
  guardrails: guardrailsSchema,
  holdLease: duration('100ms', '1h').prefault('60s'),
  logWait: duration('1ms', '5m').prefault('15s'),
  /** Beyond either bound, or its tenant's share of it, a replica sheds a new call with 503. */
  maxConcurrentCalls: numeric(z.int().min(1)).default(10_000),
  maxBufferedMegabytes: numeric(z.int().min(32)).default(512),
  /** The disk that uploaded files may take in one process, which tenants share in the same way. */
  maxUploadMegabytes: numeric(z.int().min(1)).default(4_096),
  /** Where uploaded files wait while their call runs. By default it is the system's temporary folder. */
  uploadFolder: z.string().min(1).optional(),
  /** How long a request's headers may take, and its body may stall. */
  uploadWait: duration('100ms', '5m').prefault('20s'),
  /** How long a caller may leave its answer unread. */
  downloadWait: duration('100ms', '1h').prefault('60s'),
  /** How long a stream may be silent before it gets a heartbeat. */
  heartbeat: duration('10ms', '1h').prefault('14s'),
  /** How long a caller's WebSocket may stay open. */
  socketLife: duration('100ms', '1h').prefault('60m'),
  /** How long SIGTERM waits for running calls. */
  drainWait: duration('1ms', '1h').prefault('2m'),
  revision: numeric(z.int().min(0)).default(0),
});

export type Config = z.infer<typeof configSchema>;
