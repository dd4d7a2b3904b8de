import { writeJsonBytes } from '../../base/json/write.ts';
import { baseUrlOf, type ProviderConfig } from '../../config/schema/providers.ts';
import { betasOf } from '../../dialects/messages/inspect.ts';
import { messagesPassthrough } from '../../dialects/messages/passthrough.ts';
import { messagesDecoder, readMessagesAnswer } from '../../dialects/messages/read-answer.ts';
import type { Emit, StreamDecoder } from '../../dialects/neutral/answer.ts';
import type { Reframer } from '../../dialects/passthrough/reframed-relay.ts';
import type { Provider } from '../../dialects/provider.ts';
import { headerValue } from '../../dialects/shared/headers.ts';
import { plainEndpoint } from './endpoint.ts';
import { type ClaudeHost, DEFAULT_VERSION } from './host.ts';
import { writeClaudeRequest } from './write-request.ts';

/** From this version on, the vendor's SDK sends its key as a bearer token. */
const BEARER_SINCE_VERSION = '2026-10-21';

function decoderBehind(reframe: Reframer | undefined, emit: Emit): StreamDecoder {
  const decoder = messagesDecoder(emit);
  if (reframe === undefined) return decoder;
  const pushEvents = decoder.push.bind(decoder);
  decoder.push = (chunk) => {
    for (const event of reframe(chunk)) {
      pushEvents(event);
      if (decoder.complete) return;
    }
  };
  return decoder;
}

/** Claude in its own format: Messages passes through, and the other dialects are translated into it. */
export function claudeAt(host: ClaudeHost): Provider {
  return {
    direct(request, target) {
      if (request.dialect !== 'messages') return undefined;
      const asked = headerValue(request.headers, 'anthropic-version') ?? '';
      const version = /^\d{4}-\d\d-\d\d$/.test(asked) ? asked : DEFAULT_VERSION;
      const call = { target, stream: request.stream, version, betas: betasOf(request.headers), passed: request };
      return messagesPassthrough(request, target, host(call));
    },

    prepare(request, target, adjust) {
      const { prompt, settings, betas } = writeClaudeRequest(request, target, adjust);
      const endpoint = host({ target, stream: request.stream, version: DEFAULT_VERSION, betas, translated: request });
      return {
        request: (outputLimit) => endpoint.request(writeJsonBytes({ ...prompt, ...settings(outputLimit) }), adjust),
        count: { request: () => endpoint.countRequest(writeJsonBytes(prompt)), readCount: endpoint.readCount },
        readAnswer: readMessagesAnswer,
        decoder: (emit) => decoderBehind(endpoint.reframer?.(), emit),
      };
    },
  };
}

export function anthropicCredentials({ apiKey }: ProviderConfig, version: string): Record<string, string | undefined> {
  const authorization = apiKey && version >= BEARER_SINCE_VERSION ? `Bearer ${apiKey}` : undefined;
  return { 'x-api-key': apiKey, authorization };
}

export const anthropic = claudeAt((call) => {
  const { provider } = call.target;
  return plainEndpoint(call, { root: baseUrlOf(provider), credentials: anthropicCredentials(provider, call.version) });
});
