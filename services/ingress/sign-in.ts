import type { IncomingHttpHeaders } from 'node:http';
import { gatewayError } from '../../packages/base/errors.ts';
import type { Admin } from '../../packages/features/admin-api.ts';
import { type Caller, knownCaller } from '../../packages/pipeline/callers/caller.ts';
import { isSameSecret, secretsIn } from '../../packages/pipeline/callers/secrets.ts';
import type { IngressContext } from './context.ts';

/** The actor of changes made with TOLLGATE_ADMIN_KEY. */
const ROOT_ADMIN: Admin = { name: 'admin', role: 'admin' };

const JWT = /^e[\w-]+\.[\w-]+\.[\w-]*$/;

/** The code that verifies tokens is loaded when the first one comes. */
let tokens: Promise<typeof import('./identity/token-caller.ts')> | undefined;

/** `recordAs` is the id of a model call, under which a known key's refusal goes on record. */
export async function signInCaller(
  context: IngressContext,
  headers: IncomingHttpHeaders,
  recordAs?: string,
): Promise<Caller> {
  const { services } = context;
  const secrets = secretsIn(headers);
  const configuring = context.configuring();
  if (configuring !== undefined) await configuring;
  let caller: Caller | undefined;
  for (const secret of secrets) caller ??= knownCaller(services, secret);
  return caller ?? unknownCaller(context, secrets, recordAs);
}

/** Also refuses the caller of a suspended tenant. */
export async function signInActiveCaller(context: IngressContext, headers: IncomingHttpHeaders): Promise<Caller> {
  const caller = await signInCaller(context, headers);
  return caller.tenantSettings.suspended ? context.pipeline.gate.confirmResumed(caller) : caller;
}

async function unknownCaller(
  { services, pipeline }: IngressContext,
  secrets: string[],
  recordAs?: string,
): Promise<Caller> {
  const token = secrets.find((secret) => JWT.test(secret));
  if (token === undefined || Object.keys(services.current.config.identity).length === 0) {
    return pipeline.gate.findCaller(secrets[0] as string, recordAs);
  }
  tokens ??= import('./identity/token-caller.ts');
  return (await tokens).tokenCaller(services, pipeline.gate, token);
}

export function adminWithSecret({ services, adminKey }: IngressContext, offered: string): Admin | undefined {
  if (isSameSecret(offered, adminKey)) return ROOT_ADMIN;
  for (const [name, { secret, role }] of Object.entries(services.current.config.admins)) {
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
