import { OperatorError } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import { parseSource } from '../../../packages/config/document.ts';
import { isRecord, problemLines } from '../../../packages/config/problems.ts';
import type { PriceConfig } from '../../../packages/config/schema/prices.ts';
import { timeZone } from '../../../packages/config/schema/values.ts';
import { type ImportContext, readDeployments } from './deployments.ts';
import { organisationLimits, tenantLimits } from './limits.ts';
import { renderConfig } from './render.ts';
import { readAliases } from './routes.ts';
import { firstNumber, Settings } from './settings.ts';
import { Secrets } from './variables.ts';

export interface Conversion {
  text: string;
  /** What the new file reads from the environment. */
  variables: string[];
  /** What was changed or not carried over, each as `file:line: path: cause`. */
  notes: string[];
}

const ADVICE: [key: RegExp, advice: string][] = [
  [/^database_url$/, 'set TOLLGATE_DATABASE_URL to a database of its own; keys and spend are not imported'],
  [/^redis_/, 'replicas share their state through Kafka (TOLLGATE_KAFKA_BROKERS)'],
  [/^routing_strategy$/, 'traffic is split by weight'],
  [/^weight$/, 'only the deployments of the lowest order are balanced'],
  [/_fallbacks$/, "a provider's refusal of the request itself is returned, not tried elsewhere"],
  [/^(?:temperature|top_p|max_tokens|seed|reasoning_effort|extra_body)$/, 'callers set request parameters'],
  [/^drop_params$/, 'what a target cannot express is refused, never dropped'],
  [/^environment_variables$/, "set them in the gateway's environment"],
  [/^include$/, 'join the files before importing'],
];

function unreadCause(key: string): string {
  const advice = ADVICE.find(([pattern]) => pattern.test(key))?.[1];
  return advice === undefined ? 'not carried over' : `not carried over: ${advice}`;
}

function zoneOf(general: Settings): string | undefined {
  const zone = general.text('timezone');
  if (zone === undefined || timeZone.safeParse(zone).success) return zone;
  general.note('not carried over: it is no IANA time zone', 'timezone');
  return undefined;
}

/** Callers that used the master key keep working, as a tenant. It gives them no admin rights. */
function defaultTenant(server: Settings, general: Settings, secrets: Secrets, timezone: string | undefined): object {
  const secret = secrets.read(server, 'master_key', 'litellm_master_key') ?? '${TOLLGATE_API_KEY}';
  const limits = tenantLimits(general);
  return { timezone, keys: { default: { secret } }, limits: limits.length > 0 ? limits : undefined };
}

function convertSettings(root: Settings, defaultPrice: PriceConfig | undefined): object {
  const router = root.section('router_settings');
  const general = root.section('litellm_settings');
  const credentials = root.sections('credential_list');
  const context: ImportContext = {
    defaults: {
      timeoutSeconds: firstNumber([router, 'timeout'], [general, 'request_timeout']),
      cooldownSeconds: firstNumber([router, 'cooldown_time'], [general, 'cooldown_time']),
    },
    secrets: new Secrets(),
    credentials: new Map(credentials.map((one) => [one.text('credential_name'), one.section('credential_values')])),
    defaultPrice,
    providers: new Map(),
  };
  const deployments = readDeployments(root.sections('model_list'), context);
  const limits = organisationLimits(deployments, router, general);
  const timezone = zoneOf(general);
  return {
    providers: context.providers,
    models: readAliases(deployments, router, general),
    tenants: { default: defaultTenant(root.section('general_settings'), general, context.secrets, timezone) },
    limits: limits.length > 0 ? limits : undefined,
    timezone,
  };
}

/** Turns the text of a LiteLLM proxy configuration into a Tollgate one. */
export function convertLitellm(text: string, fileName: string, defaultPrice?: PriceConfig): Conversion {
  const source = parseSource(text, fileName);
  if (!isRecord(source.value) || !Array.isArray(source.value.model_list)) {
    throw new OperatorError(`${fileName}: has no model_list; expected a LiteLLM proxy configuration`);
  }
  const root = new Settings(source.value);
  const config = convertSettings(root, defaultPrice);
  const notes = problemLines(cleanLabel(fileName), root.report(unreadCause).map(source.place));
  return { ...renderConfig(config, notes), notes };
}
