/** Makes a vendor's events fit for a tenant. */
import { isRecord, type JsonNode } from '../../base/json/node.ts';
import { reportedError, scrubFailure } from '../shared/failures.ts';
import type { ProviderFailure, WireTarget } from '../wire.ts';

const SECRET_KEY = 'client_secret';

/** A tool's schema and a response's metadata are the caller's own, so their keys mean nothing to the vendor. */
const DATA_KEYS = new Set(['parameters', 'metadata']);

/** `holder` is an event or a response's status, with an `error`. */
export function failureIn(holder: JsonNode, target: WireTarget): ProviderFailure {
  return scrubFailure(reportedError(holder).failure, target);
}

function removeSecrets(value: unknown): void {
  if (Array.isArray(value)) for (const item of value) removeSecrets(item);
  if (!isRecord(value)) return;
  delete value[SECRET_KEY];
  for (const key in value) if (!DATA_KEYS.has(key)) removeSecrets(value[key]);
}

/** The event without any key of the vendor's. `frame` is its text, unless it has been edited. */
export function writeServerEvent(event: JsonNode, frame?: string): string {
  if (frame !== undefined && !frame.includes(SECRET_KEY)) return frame;
  removeSecrets(event.value);
  return JSON.stringify(event.value);
}
