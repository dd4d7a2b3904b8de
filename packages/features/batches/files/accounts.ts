/** What the file routes share when they pass a request on to a provider's account. */
import { betasOf } from '../../../dialects/messages/inspect.ts';
import { headerValue } from '../../../dialects/shared/headers.ts';
import type { AccountRequest } from '../../../pipeline/upstream/account.ts';
import type { AccountApi } from '../../../providers/accounts.ts';
import type { RouteCall } from '../../caller-api.ts';

const VERSION = /^\d{4}-\d\d-\d\d$/;

/** Both vendors use the same paths, so a header tells whose SDK is calling. */
export function apiOf({ headers }: RouteCall): AccountApi {
  return headers['anthropic-version'] === undefined ? 'openai' : 'anthropic';
}

/** Only these headers cross. One that chose a workspace or a project would leave the account that the operator gave. */
export function onBehalfOf(call: RouteCall): Pick<AccountRequest, 'headers' | 'signal'> {
  const signal = call.cancellation.signal();
  const version = headerValue(call.headers, 'anthropic-version');
  if (version === undefined) return { signal };
  const headers = {
    'anthropic-version': VERSION.test(version) ? version : undefined,
    'anthropic-beta': betasOf(call.headers).join(','),
  };
  return { signal, headers };
}
