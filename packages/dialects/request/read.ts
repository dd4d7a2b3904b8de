import { gatewayError } from '../../base/errors.ts';
import { ShapeError } from '../../base/json/node.ts';
import { inspectChat } from '../chat/inspect.ts';
import type { Inspect } from '../dialect.ts';
import { inspectEmbeddings } from '../embeddings/request.ts';
import { inspectMessages } from '../messages/inspect.ts';
import { inspectResponses } from '../responses/inspect.ts';
import type { CallerRequest, DialectName, HeaderMap } from '../wire.ts';
import { RequestBody } from './body.ts';

const INSPECTORS: Record<DialectName, Inspect> = {
  chat: inspectChat,
  messages: inspectMessages,
  responses: inspectResponses,
  embeddings: inspectEmbeddings,
};

const NUMBER_FIELDS = ['temperature', 'top_p'];

/** Reports a wrong shape as the caller's mistake. */
export function blamingCaller<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ShapeError)) throw error;
    throw gatewayError('invalid_request', error.message, { param: error.path || undefined });
  }
}

function userOf(body: RequestBody): string | undefined {
  const inMetadata = body.outline.get('metadata').get('user_id');
  const user = body.outline.get('user').optional() ?? (inMetadata.asString() === undefined ? undefined : inMetadata);
  return user && body.text(user);
}

/** Throws `CallError`. With `counting`, the request asks for a token count and needs no output limit. */
export function readRequest(
  dialect: DialectName,
  bytes: Buffer,
  headers: HeaderMap,
  options?: { counting?: boolean },
): CallerRequest {
  return blamingCaller(() => {
    const body = new RequestBody(bytes, options?.counting === true);
    const { outline: fields, survey } = body;
    const model = body.text(fields.get('model'));
    const tier = fields.get('service_tier').optional()?.string();
    if (tier !== undefined) survey.reach.serviceTier = tier;
    for (const name of NUMBER_FIELDS) fields.get(name).optional()?.number();
    survey.cacheMarker(fields);
    survey.tools(fields.get('tools'));
    return {
      dialect,
      bytes,
      headers,
      body,
      model,
      stream: fields.get('stream').optional()?.boolean() ?? false,
      user: userOf(body),
      choices: 1,
      needs: survey.needs,
      reach: survey.reach,
      ...INSPECTORS[dialect](body),
    };
  });
}
