// Checks that the aliases, providers, tools and guardrails that a tenant or a key names are in the configuration.
import { gatewayError } from '../../../packages/base/errors.ts';
import type { Config } from '../../../packages/config/schema/config.ts';
import { policyOf } from '../../../packages/config/schema/policy.ts';
import type { KeySettings, TenantSettings } from '../../../packages/contracts/settings.ts';

const MAX_NAMES_LISTED = 50;

const SECTIONS = {
  guardrails: { noun: 'guardrail', code: 'invalid_request' },
  models: { noun: 'model', code: 'unknown_model' },
  providers: { noun: 'provider', code: 'invalid_request' },
  tools: { noun: 'tool', code: 'unknown_tool' },
} as const;

type Section = keyof typeof SECTIONS;
type NamingSettings = Pick<KeySettings, 'limits'> &
  Partial<Pick<KeySettings, 'models' | 'tools'>> &
  Pick<TenantSettings, 'policy'>;

function* referencesOf({
  models = [],
  tools = [],
  limits,
  policy,
}: NamingSettings): Iterable<[Section, name: string, param: string]> {
  const { guardrail } = policyOf({ policy });
  if (guardrail !== undefined) yield ['guardrails', guardrail.name, 'guardrail.name'];
  for (const name of models) yield ['models', name, 'models'];
  for (const name of tools) yield ['tools', name, 'tools'];
  for (const [index, limit] of limits.entries()) {
    for (const name of limit.models ?? []) yield ['models', name, `limits[${index}].models`];
    if (limit.provider !== undefined) yield ['providers', limit.provider, `limits[${index}].provider`];
  }
}

/** Only names that a change adds are checked, so that an alias which has left the file blocks no other change. */
export function checkNames(
  config: Config,
  after: NamingSettings,
  before: NamingSettings | undefined,
  path: string[] = [],
): void {
  const defined: Partial<Record<Section, object>> = config;
  const kept = new Set([...referencesOf(before ?? { limits: [] })].map(([section, name]) => `${section}:${name}`));
  for (const [section, name, field] of referencesOf(after)) {
    const entries = defined[section] ?? {};
    if (Object.hasOwn(entries, name) || kept.has(`${section}:${name}`)) continue;
    const { noun, code } = SECTIONS[section];
    const param = [...path, field].join('.');
    const known = Object.keys(entries).slice(0, MAX_NAMES_LISTED).join(', ') || 'none';
    throw gatewayError(code, `${param}: there is no ${noun} "${name}". Known ${noun}s: ${known}.`, { param });
  }
}
