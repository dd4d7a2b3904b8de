import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { gatewayError } from '../../packages/base/errors.ts';
import type { Admin } from '../../packages/features/admin-api.ts';
import { type Caller, findCaller, knownCaller } from '../../packages/pipeline/callers/caller.ts';
import type { IngressContext } from './context.ts';

/** The actor of changes made with TOLLGATE_ADMIN_KEY. */
const ROOT_ADMIN: Admin = { name: 'admin', role: 'admin' };

const BEARER = /^bearer +(\S+)/i;
const JWT = /^e[\w-]+\.[\w-]+\.[\w-]*$/;

/** Loaded with the first token. */
let tokens: Promise<typeof import('./identity/token-caller.ts')> | undefined;

/** Some SDKs send both headers, and one may hold a placeholder. */
function secretsIn(headers: IncomingHttpHeaders): string[] {
  const offered = [BEARER.exec(headers.authorization ?? '')?.[1], headers['x-api-key']];
  const secrets = offered.filter((secret): secret is string => typeof secret === 'string' && secret !== '');
  if (secrets.length > 0) return secrets;
  throw gatewayError(
    'invalid_api_key',
    'No API key was sent. Send it as "Authorization: Bearer KEY" or as "x-api-key".',
  );
}

/** `recordAs` is the id of a model call, under which a known key's refusal goes on record. */
export async function signInCaller(
  context: IngressContext,
  headers: IncomingHttpHeaders,
  recordAs?: string,
): Promise<Caller> {
  const { services } = context.pipeline;
  const secrets = secretsIn(headers);
  const configuring = context.configuring();
  if (configuring !== undefined) await configuring;
  let caller: Caller | undefined;
  for (const secret of secrets) caller ??= knownCaller(services, secret);
  return caller ?? unknownCaller(context, secrets, recordAs);
}

async function unknownCaller({ pipeline }: IngressContext, secrets: string[], recordAs?: string): Promise<Caller> {
  const token = secrets.find((secret) => JWT.test(secret));
  if (token === undefined || Object.keys(pipeline.routes.config.identity).length === 0) {
    return findCaller(pipeline.services, secrets[0] as string, recordAs);
  }
  tokens ??= import('./identity/token-caller.ts');
  return (await tokens).tokenCaller(pipeline, token);
}

function isSameSecret(one: string, other: string): boolean {
  return timingSafeEqual(hash('sha256', one, 'buffer'), hash('sha256', other, 'buffer'));
}

export function offersSecret(headers: IncomingHttpHeaders, secret: string): boolean {
  return secretsIn(headers).some((offered) => isSameSecret(offered, secret));
}

export function adminWithSecret({ pipeline, adminKey }: IngressContext, offered: string): Admin | undefined {
  if (isSameSecret(offered, adminKey)) return ROOT_ADMIN;
  for (const [name, { secret, role }] of Object.entries(pipeline.routes.config.admins)) {
    if (isSameSecret(offered, secret)) return { name, role };
  }
  return undefined;
}

export function signInAdmin(context: IngressContext, headers: IncomingHttpHeaders): Admin {
  let admin: Admin | undefined;
  for (const offered of secretsIn(headers)) admin ??= adminWithSecret(context, offered);
  if (admin !== undefined) return admin;
  throw gatewayError('invalid_api_key', 'That is not an admin key of this gateway.');
}
