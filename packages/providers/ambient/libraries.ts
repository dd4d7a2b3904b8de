/**
 * Each cloud's own way to find credentials. A library is large, so it is loaded when a call first needs it. Every
 * fetch makes a new client, since an old one would answer from its cache, or repeat a failure.
 */
import { createRequire } from 'node:module';
import type * as Aws from '@aws-sdk/credential-providers';
import type * as Azure from '@azure/identity';
import type * as Google from 'google-auth-library';
import { awsRegionOf, type Cloud, type ProviderConfig } from '../../config/schema/providers.ts';
import { sign } from '../bedrock/endpoint.ts';
import { bearerCredential, type FetchCredential } from './credential.ts';

const GOOGLE_SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
const AZURE_SCOPE = 'https://ai.azure.com/.default';

function aws(provider: ProviderConfig): FetchCredential {
  const { fromNodeProviderChain }: typeof Aws = createRequire(import.meta.url)('@aws-sdk/credential-providers');
  const region = awsRegionOf(provider);
  return async () => {
    // Credentials files are rotated in place.
    const keys = await fromNodeProviderChain({ clientConfig: { region }, ignoreCache: true })();
    const { accessKeyId, secretAccessKey, sessionToken } = keys;
    return {
      secrets: [accessKeyId, secretAccessKey, ...(sessionToken ? [sessionToken] : [])],
      expiresAtMs: keys.expiration?.getTime(),
      authorize: (request) => sign(request, region, { accessKeyId, secretAccessKey, sessionToken }),
    };
  };
}

function google({ project }: ProviderConfig): FetchCredential {
  const { GoogleAuth, gcpMetadata }: typeof Google = createRequire(import.meta.url)('google-auth-library');
  return async (signal) => {
    // The library would otherwise never look again for a metadata server that it once missed.
    gcpMetadata.resetIsAvailableCache();
    // Without a project, it would run gcloud to find one.
    const options = { scopes: GOOGLE_SCOPE, projectId: project, clientOptions: { transporterOptions: { signal } } };
    const client = await new GoogleAuth(options).getClient();
    const { token } = await client.getAccessToken();
    const { quotaProjectId, credentials } = client;
    const headers = quotaProjectId ? { 'x-goog-user-project': quotaProjectId } : undefined;
    return bearerCredential(token, credentials.expiry_date ?? undefined, headers);
  };
}

function azure(): FetchCredential {
  const { DefaultAzureCredential }: typeof Azure = createRequire(import.meta.url)('@azure/identity');
  return async (abortSignal) => {
    const { token, expiresOnTimestamp } = await new DefaultAzureCredential().getToken(AZURE_SCOPE, { abortSignal });
    return bearerCredential(token, expiresOnTimestamp);
  };
}

export const LIBRARIES: Record<Cloud, { name: string; load(provider: ProviderConfig): FetchCredential }> = {
  aws: { name: 'AWS', load: aws },
  google: { name: 'Google', load: google },
  azure: { name: 'Azure', load: azure },
};
