import { gatewayError } from '../../../base/errors.ts';
import { headerValue } from '../../../dialects/shared/headers.ts';
import type { Services } from '../../../pipeline/call.ts';
import { KEPT_BY_GATEWAY, objectNotFound } from '../../../pipeline/objects/objects.ts';
import { type Outgoing, outgoingDownload, outgoingJson } from '../../../pipeline/outgoing.ts';
import { type AccountRequest, askAccount, openAccount } from '../../../pipeline/upstream/account.ts';
import { accountApiOf } from '../../../providers/accounts.ts';
import type { CallerRoute, RouteCall } from '../../caller-api.ts';
import type { FeatureContext } from '../../feature.ts';
import { apiOf, onBehalfOf } from './accounts.ts';
import { FileLists } from './list.ts';
import type { StoredFile, StoredFiles } from './store.ts';
import { upload } from './upload.ts';
import { viewOf } from './views.ts';

const BYTES = 'application/octet-stream';

/** What a route does with a file, by where that is. */
interface Actions {
  stored(file: StoredFile): Outgoing | Promise<Outgoing>;
  atProvider(request: Omit<AccountRequest, 'method'>): Promise<Outgoing>;
}

function checkApi({ current }: Services, call: RouteCall, provider: string): void {
  const config = current.config.providers[provider];
  const api = provider === KEPT_BY_GATEWAY ? 'openai' : config && accountApiOf(config);
  if (api !== undefined && api !== apiOf(call))
    throw gatewayError('not_found', "This file was made through another vendor's routes. Use that vendor's SDK.");
}

function onFile(services: Services, store: StoredFiles, actions: Actions): CallerRoute['handle'] {
  return async (call) => {
    const { tenant } = call.caller;
    const id = call.params.id ?? '';
    const provider = await services.objects.providerOf(tenant, 'file', id);
    checkApi(services, call, provider);
    if (provider !== KEPT_BY_GATEWAY)
      return actions.atProvider({ provider, path: `files/${encodeURIComponent(id)}`, ...onBehalfOf(call) });
    const file = await store.find(tenant, id);
    if (file === undefined) throw objectNotFound('file', id);
    return actions.stored(file);
  };
}

/** OpenAI's and Anthropic's Files APIs. Nothing here is charged. */
export function fileRoutes(context: FeatureContext, store: StoredFiles): CallerRoute[] {
  const { services } = context;
  const lists = new FileLists(services, store);
  const describe: Actions = {
    stored: (file) => outgoingJson(viewOf(file)),
    atProvider: async (request) => outgoingJson(await askAccount(services, { ...request, method: 'GET' })),
  };
  const download: Actions = {
    stored: (file) => outgoingDownload(store.read(file), BYTES),
    async atProvider(request) {
      const { headers, body } = await openAccount(services, {
        ...request,
        method: 'GET',
        path: `${request.path}/content`,
      });
      return outgoingDownload(body, headerValue(headers, 'content-type') ?? BYTES);
    },
  };
  const remove: Actions = {
    async stored({ tenant, id }) {
      await store.remove(tenant, id);
      return outgoingJson({ object: 'file', id, deleted: true });
    },
    atProvider: async (request) => outgoingJson(await askAccount(services, { ...request, method: 'DELETE' })),
  };
  const on = (actions: Actions): CallerRoute['handle'] => onFile(services, store, actions);
  return [
    { method: 'POST', url: '/v1/files', summary: 'Upload a file', handle: (call) => upload(context, store, call) },
    { method: 'GET', url: '/v1/files', summary: "List the tenant's files", handle: (call) => lists.page(call) },
    { method: 'GET', url: '/v1/files/:id', summary: 'Describe a file', handle: on(describe) },
    { method: 'GET', url: '/v1/files/:id/content', summary: 'Download a file', handle: on(download) },
    { method: 'DELETE', url: '/v1/files/:id', summary: 'Delete a file', handle: on(remove) },
  ];
}
