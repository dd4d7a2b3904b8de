import { createStore } from '@xstate/store';
import type { Clock } from '../../base/clock.ts';
import type { Config } from '../../config/schema/config.ts';
import type { Catalogue } from '../../pricing/catalogue.ts';
import { type Routes, routesOf } from './routes.ts';

/** The configuration in force, which a reload or a new price table replaces. */
export interface LiveConfig {
  readonly config: Config;
  readonly routes: Routes;
  /** Throws, and changes nothing, if a target cannot be priced. */
  replace(config: Config, catalogue: Catalogue): void;
  /** Calls `listener` whenever a reload changes the selected value. */
  watch<Value>(select: (config: Config) => Value, listener: (value: Value) => void): void;
}

export function liveConfig(first: Config, clock: Clock, firstCatalogue?: Catalogue): LiveConfig {
  const store = createStore({
    context: routesOf(first, clock, firstCatalogue),
    on: { replaced: (_old, { routes }: { routes: Routes }) => routes },
  });
  return {
    get config(): Config {
      return store.getSnapshot().context.config;
    },
    get routes(): Routes {
      return store.getSnapshot().context;
    },
    replace: (config, catalogue) => store.trigger.replaced({ routes: routesOf(config, clock, catalogue) }),
    watch: (select, listener) => void store.select(({ config }) => select(config)).subscribe(listener),
  };
}
