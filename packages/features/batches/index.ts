import type { Feature } from '../feature.ts';
import { startFiles } from './files/index.ts';
import type { Backends } from './intake/intake.ts';
import { batchRoutes } from './intake/routes.ts';
import { BatchStore } from './store.ts';
import { keepSweeping, sweepBatches } from './sweep.ts';

/** OpenAI's and Anthropic's files and batches. */
export const batches: Feature = {
  start(context) {
    const { services, roles } = context;
    const files = startFiles(context);
    const store = new BatchStore(services);
    const backends = {} as Backends;
    const stopping = new AbortController();
    if (roles.has('projector'))
      void keepSweeping(services, 'batches', () => sweepBatches(services, store), stopping.signal);
    return {
      callerRoutes: [...files.routes, ...batchRoutes(context, { store, files: files.store, backends })],
      jobKinds: Object.values(backends).map(({ kind }) => kind),
      eraseUser: async (tenant, labels) => ({
        ...(await files.eraseUser(tenant, labels)),
        batchLines: await store.eraseUser(tenant, labels),
      }),
      stop() {
        stopping.abort();
        return files.stop();
      },
    };
  },
};
