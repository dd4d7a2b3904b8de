import { messageOf } from '../../base/errors.ts';
import { ambientSecrets } from '../../config/ambient-secrets.ts';

const MAX_READ_LENGTH = 64 * 1024;
const MAX_REASON_LENGTH = 1_500;
const MIN_SECRET_LENGTH = 6;

/** The variables in which the libraries find their own secrets. */
const SECRET_VARIABLE = /^(?:AWS|AZURE|MSI|IDENTITY)_.*(?:SECRET|SECRET_ACCESS_KEY|KEY_ID|PASSWORD|TOKEN|HEADER)$/;

/** Secrets from files are not known here, so every long run with digits and both cases of letter is taken for one. */
const LONG_RUN = /[\w.~+/=-]{24,}/g;
const NAMED_SECRET = /((?:secret|token|assertion|password|private_?key|access_?key)\\?"?\s?[:=]\s?\\?"?)[^\s"&,]{6,}/gi;

function looksRandom(run: string): boolean {
  return /\d/.test(run) && /[a-z]/.test(run) && /[A-Z]/.test(run);
}

/** A library's error on one line, without secrets: it may quote a token service that quotes the request. */
export function safeReason(error: unknown): string {
  const variables = Object.entries(process.env).flatMap(([name, value = '']) =>
    SECRET_VARIABLE.test(name) ? value : [],
  );
  return [...ambientSecrets(), ...variables]
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((text, secret) => text.replaceAll(secret, '[redacted]'), messageOf(error).slice(0, MAX_READ_LENGTH))
    .replace(NAMED_SECRET, '$1[redacted]')
    .replace(LONG_RUN, (run) => (looksRandom(run) ? '[redacted]' : run))
    .replace(/\s+/g, ' ')
    .slice(0, MAX_REASON_LENGTH);
}
