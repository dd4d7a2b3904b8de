import type { CallerRoute } from '../../caller-api.ts';
import type { FeatureContext, StartedFeature } from '../../feature.ts';
import { keepSweeping } from '../sweep.ts';
import { fileRoutes } from './routes.ts';
import { StoredFiles } from './store.ts';

export interface StartedFiles extends Required<Pick<StartedFeature, 'eraseUser' | 'stop'>> {
  store: StoredFiles;
  routes: CallerRoute[];
}

export function startFiles(context: FeatureContext): StartedFiles {
  const { services, roles } = context;
  const store = new StoredFiles(services);
  const stopping = new AbortController();
  if (roles.has('projector')) void keepSweeping(services, 'stored files', () => store.sweep(), stopping.signal);
  return {
    store,
    routes: fileRoutes(context, store),
    eraseUser: async (tenant, labels) => ({ files: await store.eraseUser(tenant, labels) }),
    stop: () => stopping.abort(),
  };
}
