/** Reads what a caller puts into a conversation, as the input of a model call would be read. */
import { CallError, gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { cleanLabel } from '../../base/text.ts';
import { decodedRaw, RequestBody } from '../../dialects/request/body.ts';
import { inputTokenBound } from '../../dialects/request/input-size.ts';
import { blamingCaller, readRequest } from '../../dialects/request/read.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { Services } from '../../pipeline/call.ts';
import { checkNamed } from '../../pipeline/objects/check.ts';
import type { RouteCall } from '../caller-api.ts';
import type { FeatureContext } from '../feature.ts';

type Field = 'items' | 'metadata';

export interface Addition {
  /** What the provider may be sent. */
  body: string;
  /** The most input that it adds to each later call. */
  tokens: number;
}

/** The checks know a conversation's items only as a call's `input`. */
function asCall(given: JsonNode, fields: Field[], call: RouteCall): CallerRequest {
  const unknown = given.keys().find((name) => !fields.includes(name as Field));
  if (unknown !== undefined) {
    const param = cleanLabel(unknown);
    throw gatewayError('invalid_request', `This route does not take \`${param}\`.`, { param });
  }
  const items = given.get('items').optional();
  if (items !== undefined) blamingCaller(() => items.array());
  const metadata = given.get('metadata');
  const rest = metadata.value === undefined ? '' : `,"metadata":${decodedRaw(metadata)}`;
  const json = `{"model":"","input":${items ? decodedRaw(items) : '[]'}${rest}}`;
  return readRequest('responses', Buffer.from(json), call.headers);
}

function inCallersWords(error: unknown): unknown {
  if (!(error instanceof CallError)) return error;
  const { status, code, message, details } = error;
  const param = details.param?.replace(/^input\b/, 'items');
  return new CallError(status, code, message.replace(/\binput(?=\[\d)/, 'items'), { ...details, param });
}

/** Any model of the provider may be asked to continue, and they differ in what a picture costs. */
function tokensAt({ current }: Services, provider: string, request: CallerRequest): number {
  if (!request.body.latin1View.get('input').get(0).present) return 0;
  const targets = [...current.routes.aliases.values()].flatMap((alias) => alias.targets);
  const bounds = targets.filter((each) => each.providerName === provider).map((each) => inputTokenBound(request, each));
  return bounds.length === 0 ? request.bytes.length : bounds.reduce((most, bound) => Math.max(most, bound));
}

/** Applies the data policy to the request's body, and checks the ids that it names. Throws `CallError`. */
export async function readAddition(
  { services, screen }: FeatureContext,
  call: RouteCall,
  provider: string,
  fields: Field[],
): Promise<Addition> {
  try {
    const bytes = await call.body();
    const given = blamingCaller(
      () => new RequestBody(bytes.length === 0 ? Buffer.from('{}') : bytes, false),
    ).latin1View;
    const asked = asCall(given, fields, call);
    const { json } = await screen({ ...call, dialect: 'responses' }, { json: asked.bytes.toString() });
    await checkNamed(services, call.caller.tenant, provider, 'responses', json);
    const request = readRequest('responses', Buffer.from(json), call.headers);
    const input = request.body.decoded.get('input');
    const metadata = request.body.decoded.get('metadata');
    const members = [
      ...(given.get('items').present ? [`"items":${input.raw()}`] : []),
      ...(metadata.value === undefined ? [] : [`"metadata":${metadata.raw()}`]),
    ];
    return { body: `{${members}}`, tokens: tokensAt(services, provider, request) };
  } catch (error) {
    throw inCallersWords(error);
  }
}
