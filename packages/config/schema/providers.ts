import { z } from 'zod';
import { isRecord } from '../../base/json/node.ts';
import { PRESETS, presetOf } from '../../profiles/presets.ts';
import { ambientSecrets } from '../ambient-secrets.ts';
import { duration, httpUrl, numeric, secret, text } from './values.ts';

/** `demo` is built in, and needs no network. */
export const PROVIDER_APIS = [
  'openai',
  'openai-compatible',
  'azure',
  'anthropic',
  'gemini',
  'bedrock',
  'vertex',
  'demo',
] as const;
export type ProviderApi = (typeof PROVIDER_APIS)[number];

const breakerSchema = z.strictObject({
  window: numeric(z.int().min(1).max(10_000)).default(10),
  minCalls: numeric(z.int().min(1)).default(5),
  failureRate: numeric(z.number().gt(0).max(1)).default(0.5),
  openFor: duration('1ms', '1d').prefault('30s'),
});

const MINUTE_MS = 60_000;

/** A reasoning model can be silent for minutes, and the vendors' SDKs wait ten for a whole answer. */
const SILENCE_MS = 5 * MINUTE_MS;
const ANSWER_MS = 10 * MINUTE_MS;

/** This is time for 128,000 tokens at 12 a second. */
const STREAM_MS = 180 * MINUTE_MS;

const timeout = duration('1ms', '2h').optional();

/** Files from before `answer` existed bound a whole answer by `firstToken`. */
const timeoutsSchema = z
  .strictObject({
    firstToken: timeout,
    betweenTokens: timeout,
    answer: timeout,
    stream: duration('1ms', '1d').optional(),
  })
  .transform(({ firstToken, betweenTokens, answer, stream }) => ({
    firstToken: firstToken ?? SILENCE_MS,
    betweenTokens: betweenTokens ?? SILENCE_MS,
    answer: answer ?? firstToken ?? ANSWER_MS,
    stream: stream ?? STREAM_MS,
  }));

const MAX_EXTRA_HEADERS = 32;

/** The gateway frames the request itself. */
const FRAMING_HEADERS = new Set([
  'accept-encoding',
  'connection',
  'content-encoding',
  'content-length',
  'content-type',
  'expect',
  'host',
  'keep-alive',
  'transfer-encoding',
  'upgrade',
]);

function asText(value: unknown): unknown {
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
}

const headerValue = z.preprocess(
  asText,
  z.string().regex(/^[\x20-\x7e]{1,4096}$/, 'must be printable ASCII on one line, and not empty'),
);

/** Names come out in lower case. */
export const headersSchema = z
  .record(z.string(), headerValue)
  .superRefine((headers, context) => {
    const names = Object.keys(headers);
    if (names.length > MAX_EXTRA_HEADERS) context.addIssue(`must have at most ${MAX_EXTRA_HEADERS} headers`);
    for (const name of names) {
      const message = headerNameFault(name);
      if (message) context.addIssue({ code: 'custom', path: [name], message });
    }
  })
  .overwrite((headers) =>
    Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
  );

function headerNameFault(name: string): string | undefined {
  if (!/^[A-Za-z0-9][\w.-]{0,127}$/.test(name)) return 'is not a header name: use letters, digits, "-", "_" and "."';
  return FRAMING_HEADERS.has(name.toLowerCase()) ? 'is a header that the gateway sets itself' : undefined;
}

const AWS_REGION = /^[a-z]{2,4}(?:-[a-z]+){1,2}-\d{1,2}$/;

/** A project's id or number. An old id may begin with a domain and a colon. */
const GOOGLE_PROJECT = /^[A-Za-z0-9][\w.:-]{0,127}$/;

/** It becomes a part of the host's name. */
const GOOGLE_LOCATION = /^[a-z][a-z0-9-]{0,39}$/;

const providerFields = z.strictObject({
  api: z.enum(PROVIDER_APIS),
  /** A known vendor or server that speaks Chat Completions. It gives the default `baseUrl`. */
  preset: z.enum(Object.keys(PRESETS)).optional(),
  baseUrl: httpUrl.optional(),
  apiKey: secret.optional(),
  /** With `ambient`, the cloud's own library finds the credentials of the machine or the workload. */
  auth: z.literal('ambient').optional(),
  /** A label, for residency. */
  region: text.optional(),
  /** Sent with every request. Values may be credentials. */
  headers: headersSchema.optional(),
  /** Chooses Azure's dated API, which addresses deployments, instead of `/openai/v1`. */
  apiVersion: z
    .string()
    .regex(/^[\w.-]{1,64}$/, 'must be an Azure API version, such as 2024-10-21')
    .optional(),
  accessKeyId: secret.optional(),
  secretAccessKey: secret.optional(),
  sessionToken: secret.optional(),
  awsRegion: z.string().regex(AWS_REGION, 'must be an AWS region, such as us-east-1').optional(),
  project: z.preprocess(asText, z.string().regex(GOOGLE_PROJECT, "must be a Google Cloud project's id")).optional(),
  /** Default: `global`. */
  location: z.string().regex(GOOGLE_LOCATION, 'must be a location, such as global, eu or us-east5').optional(),
  /**
   * Whether a request may name a file, container or the like that was not made through the gateway.
   * Default: it may, except an object in a bucket at Vertex or Bedrock.
   */
  foreignIds: z.enum(['allow', 'refuse']).optional(),
  /** Whether it has OpenAI's or Anthropic's batch API. Default: only those two vendors have. */
  batches: z.boolean().optional(),
  breaker: breakerSchema.prefault({}),
  timeouts: timeoutsSchema.prefault({}),
});

export type ProviderConfig = z.infer<typeof providerFields>;

type Fault = [field: keyof ProviderConfig, message: string];

const ONLY_FOR = {
  preset: 'openai-compatible',
  apiVersion: 'azure',
  accessKeyId: 'bedrock',
  secretAccessKey: 'bedrock',
  sessionToken: 'bedrock',
  awsRegion: 'bedrock',
  project: 'vertex',
  location: 'vertex',
} as const;

const VENDOR_URLS: Partial<Record<ProviderApi, string>> = {
  openai: 'https://api.openai.com/v1',
  anthropic: 'https://api.anthropic.com',
  gemini: 'https://generativelanguage.googleapis.com',
};

const EXAMPLE_URLS: Partial<Record<ProviderApi, string>> = {
  azure: 'https://RESOURCE.openai.azure.com',
  'openai-compatible': 'http://localhost:11434/v1',
};

/** `awsRegion`, else the one in the host of `baseUrl`, else a `region` label that is an AWS region. */
export function awsRegionOf({ awsRegion, baseUrl, region }: ProviderConfig): string | undefined {
  const hostLabels = baseUrl && URL.canParse(baseUrl) ? new URL(baseUrl).hostname.split('.') : [];
  return awsRegion ?? [...hostLabels, region ?? ''].find((label) => AWS_REGION.test(label));
}

const AZURE_RESOURCE_URL = /^https:\/\/[\w-]+\.(?:services\.ai|openai|cognitiveservices)\.azure\.com(?:[:/]|$)/i;

export type Cloud = 'aws' | 'google' | 'azure';

const CLOUDS: Partial<Record<ProviderApi, Cloud>> = { bedrock: 'aws', vertex: 'google', azure: 'azure' };

/** The cloud that serves a provider, if one does. Anthropic's API at an Azure resource is Microsoft Foundry. */
export function cloudOf({ api, baseUrl = '' }: ProviderConfig): Cloud | undefined {
  return api === 'anthropic' && AZURE_RESOURCE_URL.test(baseUrl) ? 'azure' : CLOUDS[api];
}

export function vertexLocationOf({ location = 'global' }: ProviderConfig): string {
  return location;
}

function vertexHostOf(location: string): string {
  if (location === 'global') return 'aiplatform.googleapis.com';
  const isMultiRegion = location === 'us' || location === 'eu';
  return isMultiRegion ? `aiplatform.${location}.rep.googleapis.com` : `${location}-aiplatform.googleapis.com`;
}

/** `baseUrl` or the vendor's own, without a trailing slash. */
export function baseUrlOf(provider: ProviderConfig): string {
  if (provider.baseUrl) return provider.baseUrl.replace(/\/+$/, '');
  if (provider.api === 'bedrock') return `https://bedrock-runtime.${awsRegionOf(provider)}.amazonaws.com`;
  if (provider.api === 'vertex') return `https://${vertexHostOf(vertexLocationOf(provider))}`;
  return presetOf(provider)?.baseUrl ?? VENDOR_URLS[provider.api] ?? '';
}

/** Every value that must never be shown. */
export function credentialsOf(provider: ProviderConfig): string[] {
  const { apiKey, accessKeyId, secretAccessKey, sessionToken, headers = {} } = provider;
  const secretHeaders = Object.entries(headers).filter(([name]) => /auth|key|token|secret|cookie/.test(name));
  const headerSecrets = secretHeaders.map(([, value]) => value.replace(/^(?:Bearer|Basic) /i, ''));
  const configured = [apiKey, accessKeyId, secretAccessKey, sessionToken, ...headerSecrets];
  return [...configured.filter((value) => value !== undefined), ...(provider.auth ? ambientSecrets() : [])];
}

function* addressFaults({ api, baseUrl, preset }: ProviderConfig): Generator<Fault> {
  const example = EXAMPLE_URLS[api];
  if (example && !baseUrl && !preset) yield ['baseUrl', `is required with api: ${api}, such as ${example}`];
  if (!baseUrl || !URL.canParse(baseUrl)) return;
  const url = new URL(baseUrl);
  if (url.username || url.password) yield ['baseUrl', 'must not hold a user or password: use apiKey or headers'];
  if (/[?#]/.test(baseUrl)) {
    yield ['baseUrl', `must not have a query or fragment${api === 'azure' ? ': use apiVersion' : ''}`];
  }
}

function* bedrockFaults(provider: ProviderConfig): Generator<Fault> {
  const { apiKey, accessKeyId, secretAccessKey, sessionToken, baseUrl, auth } = provider;
  const signs = Boolean(accessKeyId ?? secretAccessKey ?? sessionToken);
  if (signs && apiKey) yield ['apiKey', 'cannot be combined with AWS access keys: keep one of the two'];
  if (signs && !accessKeyId) yield ['accessKeyId', 'is required to sign requests'];
  if (signs && !secretAccessKey) yield ['secretAccessKey', 'is required to sign requests'];
  if (!signs && !apiKey && !baseUrl && !auth) {
    yield ['apiKey', 'is required, unless auth is ambient, or accessKeyId and secretAccessKey are set'];
  }
  if ((signs || auth || !baseUrl) && !awsRegionOf(provider)) {
    yield ['awsRegion', 'is required, such as us-east-1: neither baseUrl nor region names an AWS region'];
  }
}

function* vertexFaults({ project, apiKey, auth, baseUrl, headers }: ProviderConfig): Generator<Fault> {
  if (!project) yield ['project', 'is required with api: vertex'];
  if (!auth && !apiKey && !baseUrl && !headers?.authorization) yield ['auth', 'must be ambient, unless apiKey is set'];
}

function* ambientFaults(provider: ProviderConfig): Generator<Fault> {
  if (!cloudOf(provider)) yield ['auth', "applies only to api: bedrock, vertex or azure, and to Foundry's address"];
  const conflict = 'cannot be combined with auth: ambient; keep one of the two';
  const field = (['apiKey', 'accessKeyId', 'secretAccessKey', 'sessionToken'] as const).find((name) => provider[name]);
  if (field) yield [field, conflict];
  if (provider.headers?.authorization) yield ['headers', `has Authorization, which ${conflict}`];
}

function* faultsOf(provider: ProviderConfig): Generator<Fault> {
  for (const field of Object.keys(ONLY_FOR) as (keyof typeof ONLY_FOR)[]) {
    const api = ONLY_FOR[field];
    if (provider[field] !== undefined && provider.api !== api) yield [field, `applies only to api: ${api}`];
  }
  yield* addressFaults(provider);
  if (provider.api === 'bedrock') yield* bedrockFaults(provider);
  if (provider.api === 'vertex') yield* vertexFaults(provider);
  if (provider.auth) yield* ambientFaults(provider);
}

/** Every preset has the same API, so naming one is enough. */
function withPresetsApi(written: unknown): unknown {
  return isRecord(written) && written.preset !== undefined ? { api: 'openai-compatible', ...written } : written;
}

const checkedProvider = providerFields
  .superRefine((provider, context) => {
    for (const [field, message] of faultsOf(provider)) context.addIssue({ code: 'custom', path: [field], message });
  })
  // An editor checks the file as it is written.
  .meta({ required: [], anyOf: [{ required: ['api'] }, { required: ['preset'] }] });

export const providerSchema = z.preprocess(withPresetsApi, checkedProvider);
