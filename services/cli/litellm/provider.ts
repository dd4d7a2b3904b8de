import { pathText } from '../../../packages/config/problems.ts';
import { type ProviderApi, type ProviderConfig, providerSchema } from '../../../packages/config/schema/providers.ts';
import { openAiEncodingOf } from '../../../packages/pricing/model-ids.ts';
import type { Settings } from './settings.ts';
import { asReference, type Secrets, withSamples } from './variables.ts';
import type { Vendor } from './vendors.ts';

/** A provider as the new file has it, with variables unresolved. */
export type WrittenProvider = Record<string, unknown>;

/** What LiteLLM sets for all deployments. */
export interface Defaults {
  timeoutSeconds?: number;
  cooldownSeconds?: number;
}

export interface ProviderSource {
  vendorName: string;
  vendor: Vendor;
  model: string;
  params: Settings;
  /** An entry of `credential_list`, which fills what `params` leaves out. */
  credential?: Settings;
}

const MAX_TIMEOUT_SECONDS = 7_200;

/** What LiteLLM accepts at the end of an address, and the vendor's own SDK adds by itself. */
const ROUTE_SUFFIXES: Partial<Record<ProviderApi, RegExp>> = {
  anthropic: /\/v1(?:\/messages)?$/,
  gemini: /\/v1(?:beta)?(?:\/models.*)?$/,
  azure: /(?<!\/)\/(?:openai|anthropic|models)(?:\/.*)?$/,
};

const SAMPLES: Record<string, string> = { baseUrl: 'https://example.invalid', awsRegion: 'us-east-1' };

function holderOf({ params, credential }: ProviderSource, key: string): Settings {
  return params.keys().includes(key) ? params : (credential ?? params);
}

function textOf(source: ProviderSource, key: string): string | undefined {
  return asReference(holderOf(source, key).text(key));
}

function baseUrlOf(source: ProviderSource): string | undefined {
  const { vendor, vendorName } = source;
  const written = textOf(source, 'api_base') ?? textOf(source, 'base_url') ?? vendor.baseUrl;
  const baseUrl = written?.replace(/\/+$/, '').replace(ROUTE_SUFFIXES[vendor.api] ?? /\/chat\/completions$/, '');
  return vendorName === 'ollama' && baseUrl && !baseUrl.endsWith('/v1') ? `${baseUrl}/v1` : baseUrl;
}

/** LiteLLM's default location is not the gateway's. */
function vertexAccess(source: ProviderSource): WrittenProvider {
  return {
    project: textOf(source, 'vertex_project') ?? '${VERTEXAI_PROJECT}',
    location: textOf(source, 'vertex_location') ?? 'us-central1',
    auth: 'ambient',
  };
}

function credentialsOf(source: ProviderSource, secrets: Secrets): WrittenProvider {
  const { vendor, vendorName } = source;
  if (vendor.api === 'vertex') return vertexAccess(source);
  const secret = (key: string): string | undefined => secrets.read(holderOf(source, key), key, `${vendorName}_${key}`);
  const apiKey = secret('api_key') ?? (vendor.keyVariable && `\${${vendor.keyVariable}}`);
  if (vendor.api !== 'bedrock') return { apiKey };
  const awsRegion = textOf(source, 'aws_region_name') ?? '${AWS_REGION}';
  if (apiKey !== undefined) return { apiKey, awsRegion };
  return {
    accessKeyId: secret('aws_access_key_id') ?? '${AWS_ACCESS_KEY_ID}',
    secretAccessKey: secret('aws_secret_access_key') ?? '${AWS_SECRET_ACCESS_KEY}',
    sessionToken: secret('aws_session_token'),
    awsRegion,
  };
}

function headersOf({ params, vendorName }: ProviderSource, secrets: Secrets): object | undefined {
  const headers = params.section('extra_headers');
  const entries = headers.keys().map((name) => {
    const isSecret = /auth|key|token|secret|cookie|password/i.test(name);
    return [name, isSecret ? secrets.read(headers, name, `${vendorName}_${name}`) : asReference(headers.text(name))];
  });
  return entries.length === 0 ? undefined : Object.fromEntries(entries);
}

export function providerOf(source: ProviderSource, defaults: Defaults, secrets: Secrets): WrittenProvider {
  const { vendor, model, params } = source;
  const baseUrl = baseUrlOf(source);
  // LiteLLM's `openai/` also stands for any server that speaks that API.
  const isOtherServer = vendor.api === 'openai' && baseUrl !== undefined && openAiEncodingOf(model) === undefined;
  const apiVersion = vendor.api === 'azure' ? textOf(source, 'api_version') : undefined;
  const timeoutSeconds = params.number('timeout') ?? defaults.timeoutSeconds;
  const cooldownSeconds = params.number('cooldown_time') ?? defaults.cooldownSeconds;
  return {
    api: isOtherServer ? 'openai-compatible' : vendor.api,
    preset: vendor.preset,
    baseUrl,
    ...credentialsOf(source, secrets),
    apiVersion: /^(?:v1|latest|preview)$/.test(apiVersion ?? '') ? undefined : apiVersion,
    region: textOf(source, 'region_name'),
    headers: headersOf(source, secrets),
    timeouts: timeoutSeconds ? { firstToken: `${Math.min(timeoutSeconds, MAX_TIMEOUT_SECONDS)}s` } : undefined,
    breaker: cooldownSeconds ? { openFor: `${cooldownSeconds}s` } : undefined,
  };
}

/** The provider as `check` will read it, or why `check` would refuse it. */
export function checkedProvider(written: WrittenProvider): ProviderConfig | string {
  const sampled = JSON.stringify(written, (key, value) =>
    typeof value === 'string' ? withSamples(value, Object.hasOwn(SAMPLES, key) ? (SAMPLES[key] ?? '') : 'x') : value,
  );
  if (sampled.includes('${')) return 'it has a "${" that is not ${NAME}';
  const { data, error } = providerSchema.safeParse(JSON.parse(sampled));
  return data ?? (error?.issues ?? []).map(({ path, message }) => `${pathText(path)} ${message}`).join('; ');
}
