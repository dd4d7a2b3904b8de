import { gatewayError } from '../../base/errors.ts';
import { ShapeError } from '../../base/json/node.ts';
import type { Form } from '../form/form.ts';
import { DIALECTS } from '../registry.ts';
import type { CallerRequest, DialectName, HeaderMap } from '../wire.ts';
import { RequestBody } from './body.ts';
import { stableUser } from './stable-user.ts';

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
  const user = body.latin1View.get('user').optional();
  if (user !== undefined) return body.text(user);
  const inMetadata = body.latin1View.get('metadata').get('user_id');
  return inMetadata.asString() === undefined ? undefined : stableUser(body.text(inMetadata));
}

export interface ReadOptions {
  /** The request asks for a token count, and needs no output limit. */
  counting?: boolean;
  /** The request asks for its conversation to be compacted. */
  compacting?: boolean;
  form?: Form;
}

/** Throws `CallError`. */
export function readRequest(
  dialect: DialectName,
  bytes: Buffer,
  headers: HeaderMap,
  options?: ReadOptions,
): CallerRequest {
  return blamingCaller(() => {
    const given = new RequestBody(bytes, options?.counting === true);
    const plain = DIALECTS[dialect].withPlainTexts?.(given);
    const body = plain ? new RequestBody(plain, given.counting) : given;
    const { latin1View: fields, contentSummary } = body;
    const model = body.text(fields.get('model'));
    const tier = fields.get('service_tier').optional()?.string();
    if (tier !== undefined) contentSummary.priceFactors.serviceTier = tier;
    for (const name of NUMBER_FIELDS) fields.get(name).optional()?.number();
    contentSummary.cacheMarker(fields);
    contentSummary.tools(fields.get('tools'));
    return {
      dialect,
      bytes: plain ?? bytes,
      headers,
      body,
      form: options?.form,
      isCompaction: options?.compacting,
      model,
      stream: fields.get('stream').optional()?.boolean() ?? false,
      user: userOf(body),
      choices: 1,
      needs: contentSummary.needs,
      priceFactors: contentSummary.priceFactors,
      ...DIALECTS[dialect].inspect(body, options?.form),
    };
  });
}
