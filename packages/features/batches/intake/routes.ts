/** OpenAI's and Anthropic's batch routes. Each finds a batch only among its caller's tenant's. */
import { objectNotFound } from '../../../pipeline/objects/objects.ts';
import { type Outgoing, outgoingJson } from '../../../pipeline/outgoing.ts';
import { errorAnswer } from '../../../pipeline/refusals.ts';
import type { AccountApi } from '../../../providers/accounts.ts';
import type { CallerRoute, RouteCall } from '../../caller-api.ts';
import type { FeatureContext } from '../../feature.ts';
import type { Batch, BatchBackend } from '../batch.ts';
import type { StoredFiles } from '../files/store.ts';
import type { BatchStore } from '../store.ts';
import { anthropicCreation, openAiCreation } from './creations.ts';
import { type Backends, type Creation, Intake } from './intake.ts';
import { listBatches } from './list.ts';

export interface BatchParts {
  store: BatchStore;
  files: StoredFiles;
  backends: Backends;
}

type Handle = CallerRoute['handle'];
type Action = (backend: BatchBackend, batch: Batch, call: RouteCall) => Promise<Outgoing>;

const view: Action = async (backend, batch, call) => outgoingJson(await backend.view(batch, call));
const cancel: Action = async (backend, batch, call) => outgoingJson(await backend.cancel(batch, call));
const results: Action = (backend, batch, call) => backend.results(batch, call);

export function batchRoutes(context: FeatureContext, { store, files, backends }: BatchParts): CallerRoute[] {
  const { services } = context;
  const intake = new Intake(context, store, backends);

  const create =
    (read: (call: RouteCall) => Promise<Creation>): Handle =>
    async (call) => {
      intake.checkHead(call);
      return intake.create(call, await read(call));
    };

  const list =
    (api: AccountApi): Handle =>
    (call) =>
      listBatches({ store, backends, objects: services.objects }, api, call);

  const onBatch =
    (api: AccountApi, act: Action): Handle =>
    async (call) => {
      const { id = '' } = call.params;
      // The cells know the owner, so another tenant gets 404 even while the ledger is down.
      await services.objects.providerOf(call.caller.tenant, 'batch', id);
      const batch = await store.find(call.caller.tenant, api, id);
      if (batch === undefined) throw objectNotFound('batch', id);
      return act(backends[batch.runner], batch, call);
    };

  const remove: Action = async (backend, batch, call) => {
    await backend.remove(batch, call);
    await store.remove(batch.id);
    return outgoingJson({ id: batch.publicId, message_batch_id: batch.publicId, type: 'message_batch_deleted' });
  };

  const route = (method: CallerRoute['method'], url: string, summary: string, handle: Handle): CallerRoute => ({
    method,
    url,
    summary,
    handle: (call) =>
      handle(call).catch((thrown) => {
        throw errorAnswer(services, { labels: call }, thrown).error;
      }),
  });

  return [
    route(
      'POST',
      '/v1/batches',
      "Make a batch in OpenAI's form",
      create((call) => openAiCreation(services, files, call)),
    ),
    route('GET', '/v1/batches', "List the tenant's batches", list('openai')),
    route('GET', '/v1/batches/:id', 'Show a batch', onBatch('openai', view)),
    route('POST', '/v1/batches/:id/cancel', 'Cancel a batch', onBatch('openai', cancel)),
    route('POST', '/v1/messages/batches', "Make a batch in Anthropic's form", create(anthropicCreation)),
    route('GET', '/v1/messages/batches', "List the tenant's message batches", list('anthropic')),
    route('GET', '/v1/messages/batches/:id', 'Show a message batch', onBatch('anthropic', view)),
    route('POST', '/v1/messages/batches/:id/cancel', 'Cancel a message batch', onBatch('anthropic', cancel)),
    route('GET', '/v1/messages/batches/:id/results', "Get a message batch's results", onBatch('anthropic', results)),
    route('DELETE', '/v1/messages/batches/:id', 'Delete a message batch that has ended', onBatch('anthropic', remove)),
  ];
}
