/** The tokens and temporary keys that this process has obtained, so that they are scrubbed like configured keys. */

/** A call can outlast several renewals, and its error may still quote the token that it was sent with. */
const MAX_SECRETS = 128;

const secrets = new Set<string>();

export function rememberSecrets(values: string[]): void {
  for (const value of values) {
    secrets.delete(value);
    secrets.add(value);
  }
  for (const oldest of secrets) if (secrets.size > MAX_SECRETS) secrets.delete(oldest);
}

export function ambientSecrets(): string[] {
  return [...secrets];
}
