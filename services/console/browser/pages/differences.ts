import type { Limit } from '../../../../packages/contracts/limits.ts';
import { count, exactMoney, moment, periodOf } from '../format.ts';

export interface Difference {
  setting: string;
  before: string | undefined;
  after: string | undefined;
}

type Setting = [path: string, text: string];

function describeLimit({ id, unit, amount, burst, window, rate, scope, ...rest }: Limit): Setting {
  const size = (value: number): string => (unit === 'micros' ? exactMoney(value) : `${count(value)} ${unit}`);
  const options = Object.entries({ scope, ...rest, ...(burst !== undefined && { burst: size(burst) }) });
  const text = [`${size(amount)} ${periodOf({ window, rate })}`, ...options.map((option) => option.join(' '))];
  return [`limits.${id}`, text.join(', ')];
}

function describeSecrets(secrets: { expiresAt?: number }[]): string {
  return secrets.map(({ expiresAt }) => (expiresAt ? `one until ${moment(expiresAt)}` : 'one current')).join(', ');
}

/** Limits are named by id, so that removing one does not make all later ones look changed. */
function settingsOf(value: unknown, path: string): Setting[] {
  if (value === null || value === undefined) return [];
  if (path === 'expiresAt') return [[path, moment(value as number)]];
  if (typeof value !== 'object') return [[path, String(value)]];
  if (!Array.isArray(value)) {
    return Object.entries(value).flatMap(([name, inner]) => settingsOf(inner, path ? `${path}.${name}` : name));
  }
  if (path === 'limits') return value.map(describeLimit);
  if (path === 'secrets') return [[path, describeSecrets(value) || 'none']];
  return [[path, value.map((item) => (typeof item === 'string' ? item : JSON.stringify(item))).join(', ') || 'none']];
}

/** The settings that differ, as text. Either side is null where the thing did not exist. */
export function differences(before: object | null, after: object | null): Difference[] {
  const old = new Map(settingsOf(before, ''));
  const next = new Map(settingsOf(after, ''));
  return [...new Set([...old.keys(), ...next.keys()])]
    .sort()
    .map((setting) => ({ setting, before: old.get(setting), after: next.get(setting) }))
    .filter((difference) => difference.before !== difference.after);
}
