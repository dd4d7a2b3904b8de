/** Tells an old table by its models, since neither format has a date and a copy of a file gets a new one. */
import type { Vendor } from './table.ts';

/** A shorter list is somebody's selection, and says nothing by what it leaves out. */
const MIN_MODELS_OF_A_WHOLE_LIST = 10;
/** A current table may be a few days late with one vendor's newest model. */
const MIN_LINES_BEHIND = 2;

const LINES = [
  { vendor: 'anthropic', name: 'Claude', version: /^claude-[a-z]+-(\d\d?)(?:[.-](\d)(?!\d))?/ },
  { vendor: 'openai', name: 'GPT', version: /^gpt-(\d\d?)(?:\.(\d))?(?:$|-)/ },
  { vendor: 'google', name: 'Gemini', version: /^gemini-(\d\d?)(?:\.(\d))?-/ },
];

function newestVersion(ids: string[], version: RegExp): number {
  return ids.reduce((newest, id) => {
    const [, major = 0, minor = 0] = version.exec(id) ?? [];
    // Azure spells GPT-3.5 without its point.
    return major === '35' ? newest : Math.max(newest, Number(`${major}.${minor}`));
  }, 0);
}

/** Says how a table is behind the models that are known at each vendor, if it is. */
export function signsOfAge(vendors: Vendor[], knownAt: (vendor: string) => string[]): string | undefined {
  const behind = LINES.flatMap(({ vendor, name, version }) => {
    const ids = vendors.find(({ id }) => id === vendor)?.models.map(({ id }) => id) ?? [];
    if (ids.length < MIN_MODELS_OF_A_WHOLE_LIST) return [];
    const listed = newestVersion(ids, version);
    const known = newestVersion(knownAt(vendor), version);
    return listed < known ? `${name} ends at ${listed} where ${known} is known` : [];
  });
  return behind.length >= MIN_LINES_BEHIND ? behind.join(', and ') : undefined;
}
