import type { UpstreamRequest } from '../../dialects/wire.ts';

/** A token, or temporary keys, as a cloud's library gave it. */
export interface Credential {
  secrets: string[];
  /** By the wall clock. Keys from a file or the environment have no expiry. */
  expiresAtMs?: number;
  authorize(request: UpstreamRequest): UpstreamRequest;
}

/** Asks the library afresh. The signal says that nobody waits any more. */
export type FetchCredential = (signal: AbortSignal) => Promise<Credential>;

export function bearerCredential(
  token: string | null | undefined,
  expiresAtMs: number | undefined,
  otherHeaders: Record<string, string> = {},
): Credential {
  // The HTTP client would refuse any other header, and the call would then seem unable to reach the provider.
  if (!token || !/^[\x21-\x7e]+$/.test(token)) throw new Error('the answer holds no usable token');
  return {
    secrets: [token],
    expiresAtMs,
    authorize: (request) => ({
      ...request,
      headers: { ...otherHeaders, ...request.headers, authorization: `Bearer ${token}` },
    }),
  };
}
