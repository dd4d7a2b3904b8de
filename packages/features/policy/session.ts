import type { Policy } from '../../config/schema/policy.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { ModelCall, Tally } from '../../pipeline/call.ts';
import { escapedForJson, type Vault } from './redaction/placeholders.ts';
import type { Rule } from './redaction/rules.ts';

/** What the data policy knows about one request, across all its model calls. */
export interface Session {
  policy: Policy;
  /** Empty without redaction. */
  rules: Rule[];
  vault: Vault;
  /** The names of the rules that have found something. */
  matched: Set<string>;
  /** The caller's request once redacted. */
  request?: CallerRequest;
}

/** By tally, which every copy of a call shares. */
export const sessions = new WeakMap<Tally, Session>();

/** A gateway-run tool's arguments, with the values that their placeholders stand for. */
export function restoreArguments({ tally }: Pick<ModelCall, 'tally'>, json: string): string {
  return sessions.get(tally)?.vault.restore(json, escapedForJson) ?? json;
}
