const MAX_SHOWN_CHARACTERS = 300;

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function show(value: unknown): string {
  return JSON.stringify(value)?.slice(0, MAX_SHOWN_CHARACTERS) ?? 'absent';
}

/** Lists what a release had that has now vanished or changed. A mapping may gain keys, but a list may not grow. */
export function differences(released: unknown, current: unknown, path = ''): string[] {
  if (isMapping(released) && isMapping(current)) {
    return Object.entries(released).flatMap(([key, value]) => differences(value, current[key], `${path} > ${key}`));
  }
  if (Array.isArray(released) && Array.isArray(current) && released.length === current.length) {
    return released.flatMap((value, index) => differences(value, current[index], `${path}[${index}]`));
  }
  if (released === undefined || Object.is(released, current)) return [];
  return [`${path.replace(/^ > /, '')}: was ${show(released)}, is ${show(current)}`];
}

/** Turns a list into a mapping, so that `differences` lets it grow and change its order. */
export function asSet(members: Iterable<unknown>): Record<string, true> {
  return Object.fromEntries([...members].map((member) => [String(member), true]));
}
