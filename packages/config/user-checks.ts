import type { Limit } from '../contracts/limits.ts';
import type { Checked, Checks } from './checks.ts';
import type { Path, Problem } from './problems.ts';
import type { TenantConfig } from './schema/tenants.ts';

const MAX_NAMED_KEYS = 3;

type Keys = [name: string, key: TenantConfig['keys'][string]][];

function listOf(names: string[]): string {
  const shown = names.slice(0, MAX_NAMED_KEYS).map((name) => `"${name}"`);
  const more = names.length > MAX_NAMED_KEYS ? ` and ${names.length - MAX_NAMED_KEYS} more` : '';
  return `the ${names.length === 1 ? 'key' : 'keys'} ${shown.join(', ')}${more}`;
}

/** One warning covers a list of limits. Nobody can call over HTTP with a key that has no secret. */
function* warnOf(path: Path, limits: Limit[], keys: Keys): Iterable<Problem> {
  const index = limits.findIndex(({ scope, mode }) => scope === 'user' && mode !== 'observe');
  const unbound = keys.flatMap(([name, { user, secret }]) => (user === undefined && secret.length > 0 ? name : []));
  if (index < 0 || unbound.length === 0) return;
  const risk = `whoever holds ${listOf(unbound)} can name any user, and calls that name none share one budget`;
  const fix = 'give each person a key with `user`, unless only your own server holds the key';
  yield { path: [...path, 'limits', index], cause: `this user limit rests on the caller's word: ${risk}; ${fix}` };
}

function* userLimitsKnowTheirUsers({ config }: Checked): Iterable<Problem> {
  for (const [tenant, { mode, limits, keys }] of Object.entries(config.tenants)) {
    if (mode === 'observe') continue;
    const named = Object.entries(keys);
    yield* warnOf(['tenants', tenant], limits, named);
    for (const [name, key] of named) yield* warnOf(['tenants', tenant, 'keys', name], key.limits, [[name, key]]);
  }
}

export const USER_CHECKS: Checks = { warnings: [userLimitsKnowTheirUsers] };
