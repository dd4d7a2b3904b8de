import type { Feature } from '../feature.ts';
import { startFiles } from './files/index.ts';
import type { Backends } from './intake/intake.ts';
import { batchRoutes } from './intake/routes.ts';
import { LocalBatches } from './local/index.ts';
import { BatchStore } from './store.ts';
import { keepSweeping, sweepBatches } from './sweep.ts';
import { vendorBatches } from './vendor/index.ts';
import { eraseCopies } from './vendor/publish.ts';

/** OpenAI's and Anthropic's files and batches. */
export const batches: Feature = {
  start(context) {
    const { services, roles } = context;
    const files = startFiles(context);
    const store = new BatchStore(services);
    const local = new LocalBatches(context, store, files.store);
    const stores = { store, files: files.store };
    const backends: Backends = { local, vendor: vendorBatches(context, stores) };
    const stopping = new AbortController();
    if (roles.has('projector'))
      void keepSweeping(services, 'batches', () => sweepBatches(services, store), stopping.signal);
    return {
      callerRoutes: [...files.routes, ...batchRoutes(context, { ...stores, backends })],
      jobKinds: Object.values(backends).map(({ kind }) => kind),
      async eraseUser(tenant, labels) {
        const uploads = await files.eraseUser(tenant, labels);
        const batchLines = await store.eraseUser(tenant, labels);
        const results = (await local.eraseUser(tenant, labels)) + (await eraseCopies(stores, tenant, labels));
        return { files: (uploads.files ?? 0) + results, batchLines };
      },
      stop() {
        stopping.abort();
        return files.stop();
      },
    };
  },
};
