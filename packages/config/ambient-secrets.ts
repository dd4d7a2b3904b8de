/** The tokens and temporary keys that this process has obtained, so that they are scrubbed like configured keys. */

/** A call can outlast several renewals, and its error may still quote the token that it was sent with. */
const MAX_SECRETS_PER_SOURCE = 32;

/** One source's frequent renewals must not push out another's current token. */
const secretsBySource = new Map<string, string[]>();

export function rememberSecrets(source: string, values: string[]): void {
  const newestFirst = new Set([...values, ...(secretsBySource.get(source) ?? [])]);
  secretsBySource.set(source, [...newestFirst].slice(0, MAX_SECRETS_PER_SOURCE));
}

/** The longest come first, since removing a secret that is a part of another would leave the other's rest. */
export function ambientSecrets(): string[] {
  return [...secretsBySource.values()].flat().sort((one, other) => other.length - one.length);
}
