import type { HeaderMap, WireTarget } from '../wire.ts';

export function headerValue(headers: HeaderMap, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(',') : value;
}

/** A provider's own headers, such as its credential, under those that the operator configured. */
export function upstreamHeaders(
  { provider }: Pick<WireTarget, 'provider'>,
  own: Record<string, string | undefined>,
): Record<string, string> {
  const headers: Record<string, string> = { 'content-type': 'application/json' };
  for (const name in own) if (own[name]) headers[name] = own[name];
  return provider.headers ? { ...headers, ...provider.headers } : headers;
}
