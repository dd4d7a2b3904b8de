import type { MessagesEndpoint } from '../../dialects/messages/passthrough.ts';
import { readInputTokens } from '../../dialects/shared/exchange.ts';
import { upstreamHeaders } from '../../dialects/shared/headers.ts';
import type { ClaudeCall } from './host.ts';

/** A place that has Anthropic's own routes. */
interface PlainHost {
  /** The URL before `/v1/messages`. */
  root: string;
  credentials: Record<string, string | undefined>;
  /** Flags that it does not get, unless the target's `betas` names them. */
  refusedBetas?: RegExp;
}

export function plainEndpoint({ target, version, betas }: ClaudeCall, host: PlainHost): MessagesEndpoint {
  const url = `${host.root}/v1/messages`;
  const sent = betas.filter((flag) => target.target.betas?.includes(flag) ?? !host.refusedBetas?.test(flag));
  const headers = upstreamHeaders(target, {
    ...host.credentials,
    'anthropic-version': version,
    'anthropic-beta': sent.join(','),
  });
  return {
    request(body, adjust) {
      if (sent.length < betas.length) adjust('anthropic-beta');
      return { url, headers, body };
    },
    countRequest: (body) => ({ url: `${url}/count_tokens`, headers, body }),
    readCount: readInputTokens,
  };
}
