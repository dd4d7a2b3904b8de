/** What the tests of vendors' errors share. */
import type { CaseClient } from '../support/case-client.ts';
import type { Case } from '../support/cases.ts';
import type { Reply } from '../support/gateway-client.ts';
import { type MockProvider, sendJson } from '../support/mock-provider.ts';
import { QUESTION } from '../support/streams.ts';
import type { VendorError } from './vendor-errors.ts';

export const CALLS = {
  chat: ['/v1/chat/completions', { messages: QUESTION }],
  messages: ['/v1/messages', { messages: QUESTION, max_tokens: 20 }],
  responses: ['/v1/responses', { input: 'Hello' }],
} as const;

export type Dialect = keyof typeof CALLS;
export const DIALECTS = Object.keys(CALLS) as Dialect[];
export const AS_CODEX = { 'user-agent': 'codex_exec/0.177.3' };

export function call(client: CaseClient, dialect: Dialect, fields = {}, headers = {}): Promise<Reply> {
  const [path, body] = CALLS[dialect];
  return client.gateway.post(path, client.key, { model: client.name, ...body, ...fields }, headers);
}

/** A case whose first provider has this API. */
export function at(api: VendorError['api'], given: Case = {}): (mock: MockProvider) => Case {
  return ({ origin, baseUrl }) => {
    const place = {
      baseUrl: api.startsWith('openai') ? baseUrl : origin,
      ...(api === 'bedrock' && { awsRegion: 'eu-west-1' }),
    };
    return { ...given, provider: { api, ...place, ...given.provider } };
  };
}

export function refuseWith(client: CaseClient, { api, status, body, headers }: VendorError): void {
  // Gemini and Bedrock name the model in the path, so the mock finds none in the body.
  const model = api === 'gemini' || api === 'bedrock' ? undefined : client.name;
  client.mock.on(model, (_, response) => sendJson(response, status, body, headers));
}

export function named(type: string, fields: object = {}): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

/** The results in a reply's trail, such as `503,ok`. */
export function stepsOf({ headers }: Pick<Reply, 'headers'>): string {
  return headers.get('x-tollgate-trail').replace(/[^,]*=/g, '');
}
