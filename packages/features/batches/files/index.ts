import { messageOf } from '../../../base/errors.ts';
import { pause } from '../../../base/waiting.ts';
import type { Services } from '../../../pipeline/call.ts';
import type { CallerRoute } from '../../caller-api.ts';
import type { FeatureContext, StartedFeature } from '../../feature.ts';
import { fileRoutes } from './routes.ts';
import { StoredFiles } from './store.ts';

const SWEEP_EVERY_MS = 60_000;

export interface StartedFiles extends Required<Pick<StartedFeature, 'eraseUser' | 'stop'>> {
  store: StoredFiles;
  routes: CallerRoute[];
}

async function keepSweeping({ ledger, logger }: Services, store: StoredFiles, signal: AbortSignal): Promise<void> {
  for (;;) {
    await pause(SWEEP_EVERY_MS, signal);
    if (signal.aborted) return;
    if (!ledger.ready) continue;
    await store.sweep().catch((error) => {
      if (!signal.aborted) logger.warn({ cause: messageOf(error) }, 'stored files were not swept');
    });
  }
}

export function startFiles(context: FeatureContext): StartedFiles {
  const { services, roles } = context;
  const store = new StoredFiles(services);
  const stopping = new AbortController();
  if (roles.has('projector')) void keepSweeping(services, store, stopping.signal);
  return {
    store,
    routes: fileRoutes(context, store),
    eraseUser: async (tenant, labels) => ({ files: await store.eraseUser(tenant, labels) }),
    stop: () => stopping.abort(),
  };
}
