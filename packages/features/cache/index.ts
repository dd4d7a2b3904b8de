import type { Stage } from '../../pipeline/call.ts';
import type { Feature } from '../feature.ts';
import { cachesNameEmbedders } from './checks.ts';
import { purgeCache } from './purge.ts';
import { cacheRoutes } from './routes.ts';
import { Embedders } from './semantic/embedders.ts';
import { Cache } from './stage.ts';
import { startCacheSweeps } from './sweep.ts';

/** The exact cache and the semantic cache. */
export const cache: Feature = {
  checks: { errors: [cachesNameEmbedders] },

  start({ services }) {
    const embedders = new Embedders(services);
    const answers = new Cache(services, embedders);
    const stage: Stage = (call, next) => {
      const config = call.alias.config.cache;
      return config === undefined ? next(call) : answers.handle(call, config, next);
    };
    return {
      stages: { request: [stage] },
      adminRoutes: cacheRoutes(services, embedders),
      async eraseUser(tenant, labels) {
        let cacheEntries = 0;
        for (const user of labels) cacheEntries += await purgeCache(services.ledger, { tenant, user });
        return { cacheEntries };
      },
      stop: startCacheSweeps(services).stop,
    };
  },
};
