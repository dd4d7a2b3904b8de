import { collectDefaultMetrics, type Metric, Registry } from 'prom-client';
import type { Family } from './families.ts';

/** Gauges that are named like counters, which `promtool check metrics` refuses. Each has a twin by type. */
const MISNAMED = ['handles', 'requests', 'resources'].map((kind) => `nodejs_active_${kind}_total`);

const processMetrics = new Registry();
collectDefaultMetrics({ register: processMetrics });
for (const name of MISNAMED) processMetrics.removeSingleMetric(name);

/** Prometheus's text format, with Node's own metrics after the families. */
export async function expose(families: Family[]): Promise<string> {
  const registry = new Registry();
  // A registry asks no more of a metric than this.
  for (const family of families) registry.registerMetric({ ...family, get: () => family } as unknown as Metric);
  return (await Promise.all([registry.metrics(), processMetrics.metrics()])).join('\n');
}
