import type { SemanticConfig } from '../../config/schema/cache.ts';
import type { Services } from '../../pipeline/call.ts';
import type { Embedders, Verdict } from './semantic/embedders.ts';
import { type ReviewFilter, type ReviewReport, reviewReport } from './semantic/review.ts';
import { hasTable } from './tables.ts';

export interface SemanticStatus extends ReviewReport, Pick<SemanticConfig, 'embedder' | 'mode' | 'threshold'> {
  /** The result of the embedder's test, at the replica that answers. */
  state: Verdict['state'] | 'untested';
  cause: string | null;
  testedAt: string | null;
}

export interface CacheStatus {
  model: string;
  /** Null for an alias that has entries left, but no cache any more. */
  ttlMs: number | null;
  entries: number;
  bytes: number;
  semantic: SemanticStatus | null;
}

type Size = Pick<CacheStatus, 'model' | 'entries' | 'bytes'>;

async function semanticStatus(
  services: Services,
  embedders: Embedders,
  config: SemanticConfig,
  filter: ReviewFilter & { model: string },
): Promise<SemanticStatus> {
  const { embedder, mode, threshold } = config;
  const targets = services.current.routes.aliases.get(embedder)?.targets ?? [];
  const verdicts = targets.flatMap((target) => embedders.verdictOn({ model: filter.model, config, target }) ?? []);
  // Callers in different regions may use different targets, and a fault is the news.
  const verdict = verdicts.find(({ state }) => state !== 'on') ?? verdicts[0];
  return {
    embedder,
    mode,
    threshold,
    state: verdict?.state ?? 'untested',
    cause: verdict?.cause ?? null,
    testedAt: verdict === undefined ? null : new Date(verdict.testedAt).toISOString(),
    ...(await reviewReport(services, filter)),
  };
}

/** One row for each alias that has a cache, or entries. */
export async function cacheStatus(
  services: Services,
  embedders: Embedders,
  { tenant, model: only }: ReviewFilter,
): Promise<CacheStatus[]> {
  const { routes } = services.current;
  const sizes = (await hasTable(services.ledger, 'cache_entries'))
    ? await services.ledger.sql.query<Size>(
        `SELECT model, count(*) AS entries, sum(size_bytes) AS bytes FROM cache_entries
        WHERE expires_at > $1 AND ($2::text IS NULL OR tenant = $2) GROUP BY model`,
        [services.clock(), tenant ?? null],
      )
    : [];
  const cached = [...routes.aliases.values()].filter(({ config }) => config.cache !== undefined);
  const models = new Set([...cached.map(({ name }) => name), ...sizes.map(({ model }) => model)]);
  const rows: CacheStatus[] = [];
  for (const model of [...models].filter((name) => only === undefined || name === only)) {
    const config = routes.aliases.get(model)?.config.cache;
    const { entries = 0, bytes = 0 } = sizes.find((size) => size.model === model) ?? {};
    const semantic = config?.semantic
      ? await semanticStatus(services, embedders, config.semantic, { tenant, model })
      : null;
    rows.push({ model, ttlMs: config?.ttl ?? null, entries, bytes, semantic });
  }
  return rows;
}
