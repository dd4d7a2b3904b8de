/** The services from which the clouds' libraries get credentials, on one loopback port. */
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Cloud } from '../../packages/config/schema/providers.ts';
import { listen, sendJson } from '../support/mock-provider.ts';
import { AWS_KEYS } from '../support/vendors/aws.ts';
import { TOKEN_PREFIX } from '../support/vendors/foundry.ts';

/** The secrets with which the libraries sign in here. */
export const OWN_SECRETS = { aws: 'container-secret', azure: 'identity-secret', google: 'federated-subject-secret' };

export interface TokenService {
  /** A refusal quotes the secret that it was asked with. */
  mode: 'refuse' | 'hang' | 'issue';
  lifeSeconds: number;
  /** The scope of each credential that it has issued. */
  scopes: string[];
  hanging: ServerResponse[];
  /** The most requests that have hung at once. AWS's library gives one up and tries again. */
  mostOpen: number;
}

const SECTIONS: Record<string, Cloud> = { aws: 'aws', azure: 'azure', computeMetadata: 'google', sts: 'google' };

function issue(cloud: Cloud, service: TokenService, asked: URLSearchParams): object {
  const { lifeSeconds, scopes } = service;
  const count = scopes.push(asked.get('resource') ?? asked.get('scopes') ?? asked.get('scope') ?? '');
  const expiresAtMs = Date.now() + lifeSeconds * 1_000;
  const token = { access_token: `${TOKEN_PREFIX}${cloud}-${count}`, token_type: 'Bearer' };
  if (cloud === 'google') return { ...token, expires_in: lifeSeconds };
  if (cloud === 'azure') return { ...token, expires_on: String(Math.ceil(expiresAtMs / 1_000)) };
  const { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey, sessionToken: Token } = AWS_KEYS;
  return { AccessKeyId, SecretAccessKey, Token, Expiration: new Date(expiresAtMs) };
}

function hang(service: TokenService, response: ServerResponse): void {
  service.hanging.push(response);
  service.mostOpen = Math.max(service.mostOpen, service.hanging.filter(({ closed }) => !closed).length);
}

export async function startTokenServices() {
  const newService = (): TokenService => ({ mode: 'refuse', lifeSeconds: 3_600, scopes: [], hanging: [], mostOpen: 0 });
  const services: Record<Cloud, TokenService> = { aws: newService(), google: newService(), azure: newService() };

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { pathname, searchParams } = new URL(request.url, 'http://mock');
    const cloud = SECTIONS[pathname.split('/')[1]];
    const service = services[cloud];
    const form = await text(request);
    response.setHeader('metadata-flavor', 'Google');
    if (service === undefined) return sendJson(response, 404, {});
    if (service.mode === 'refuse') {
      const words = `No role for ${request.headers.authorization ?? request.headers['x-identity-header'] ?? form}`;
      const isMissing = pathname.endsWith('/instance');
      return sendJson(response, isMissing ? 404 : 400, {
        error: 'denied',
        error_description: words,
        Message: words,
        message: words,
      });
    }
    if (!pathname.endsWith('/token')) return response.end('mock');
    if (service.mode === 'hang') return hang(service, response);
    return sendJson(response, 200, issue(cloud, service, form ? new URLSearchParams(form) : searchParams));
  }

  const origin = await listen(createServer(serve));
  /** Every library's metadata address is this mock's, or is switched off. No cloud's command-line program is run. */
  const env = {
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `${origin}/aws/token`,
    AWS_CONTAINER_AUTHORIZATION_TOKEN: OWN_SECRETS.aws,
    GCE_METADATA_HOST: new URL(origin).host,
    AZURE_TOKEN_CREDENTIALS: 'prod',
    AZURE_AUTHORITY_HOST: origin.replace('http:', 'https:'),
    AZURE_POD_IDENTITY_AUTHORITY_HOST: origin,
    IDENTITY_ENDPOINT: `${origin}/azure/token`,
    IDENTITY_HEADER: OWN_SECRETS.azure,
  };
  return { services, origin, env };
}
