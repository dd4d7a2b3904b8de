import { headerValue } from '../../dialects/shared/headers.ts';
import type { RouteCall } from '../caller-api.ts';

const HOST = /^[\w.:[\]-]{1,260}$/;

/**
 * Anthropic's SDKs send their key to this address, so it is the one at which the caller reached the gateway. Without a
 * usable host it is only a path, which the SDKs join to their base URL.
 */
export function resultsUrlOf({ headers }: Pick<RouteCall, 'headers'>, batchId: string): string {
  const first = (name: string): string | undefined => headerValue(headers, name)?.split(',')[0]?.trim();
  const host = first('x-forwarded-host') ?? first('host') ?? '';
  const scheme = first('x-forwarded-proto')?.toLowerCase() === 'https' ? 'https' : 'http';
  const path = `/v1/messages/batches/${encodeURIComponent(batchId)}/results`;
  return HOST.test(host) ? `${scheme}://${host}${path}` : path;
}
