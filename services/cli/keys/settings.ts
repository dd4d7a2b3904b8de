import { text } from 'node:stream/consumers';
import { parse } from 'yaml';
import { OperatorError } from '../../../packages/base/errors.ts';
import { duration } from '../../../packages/config/schema/values.ts';
import { pairsOf } from '../spend-options.ts';

export type SettingOptions = Partial<Record<'models' | 'tools' | 'regions' | 'tag' | 'limit' | 'unset', string[]>> & {
  user?: string;
  priority?: string;
  maxWait?: string;
  maxOutputTokens?: string;
  expiresAt?: string;
  secretStdin?: boolean;
};

const fromNow = duration('0ms', '36500d');

function listOf(given: string[] | undefined): string[] | undefined {
  return given?.flatMap((each) => each.split(',').map((item) => item.trim())).filter(Boolean);
}

/** A duration becomes a time. The gateway reads anything else. */
export function timeOf(written: string | undefined): string | undefined {
  const ms = fromNow.safeParse(written).data;
  return ms === undefined ? written : new Date(Date.now() + ms).toISOString();
}

/** A flow mapping of YAML, with or without its braces; `window=day,usd=20` works too. */
function limitOf(written: string): unknown {
  const mapping = written.trim().startsWith('{') ? written : `{${written.replace(/(^|,)\s*(\w+)\s*[=:]/g, '$1 $2: ')}}`;
  try {
    return parse(mapping);
  } catch {
    throw new OperatorError(`--limit must look like "window: day, usd: 20", not "${written}"`);
  }
}

/** The body that the options stand for. */
export async function settingsOf(options: SettingOptions): Promise<Record<string, unknown>> {
  const given = Object.entries({
    user: options.user,
    priority: options.priority,
    maxWait: options.maxWait,
    models: listOf(options.models),
    tools: listOf(options.tools),
    regions: listOf(options.regions),
    maxOutputTokens: options.maxOutputTokens,
    expiresAt: timeOf(options.expiresAt),
    tags: options.tag && Object.fromEntries(pairsOf('--tag', options.tag)),
    limits: options.limit?.map(limitOf),
    secret: options.secretStdin ? (await text(process.stdin)).trim() : undefined,
  });
  const fields = given.map(([field]) => field).filter((field) => field !== 'secret');
  const unset = listOf(options.unset) ?? [];
  const unknown = unset.find((field) => !fields.includes(field));
  if (unknown !== undefined) throw new OperatorError(`--unset takes ${fields.join(', ')}, not "${unknown}"`);
  return Object.fromEntries([
    ...unset.map((field) => [field, null]),
    ...given.filter(([, value]) => value !== undefined),
  ]);
}
