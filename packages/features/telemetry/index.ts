import type { Services } from '../../pipeline/call.ts';
import { type GaugeSources, gaugesOf } from './metrics/gauges.ts';
import { Traffic } from './metrics/traffic.ts';
import { logRequests } from './request-log.ts';
import { type TraceSettings, telemetrySettings } from './settings.ts';
import { readTraceContext, traceHeaders } from './traces/context.ts';

export interface Telemetry {
  /** Gives what answers a scrape, in Prometheus's text format. */
  scraperOf(sources: GaugeSources): () => Promise<string>;
  /** Sends the spans that are still waiting. */
  stop(): Promise<void>;
}

/** With tracing off, a caller's trace still goes on to the provider. */
async function startTraces(services: Services, settings: TraceSettings | undefined): Promise<() => unknown> {
  if (settings !== undefined) return (await import('./traces/spans.ts')).exportSpans(services, settings);
  services.events.on('request', ({ incoming, tally }) => {
    const context = readTraceContext(incoming.headers);
    if (context !== undefined) tally.upstreamHeaders = { ...tally.upstreamHeaders, ...traceHeaders(context) };
  });
  return () => {};
}

/** Counts, logs and traces the pipeline's requests. Start it before the first, and stop it after the last. */
export async function startTelemetry(services: Services, env: NodeJS.ProcessEnv): Promise<Telemetry> {
  const settings = telemetrySettings(env);
  const traffic = new Traffic(services.events, settings.namedTenants);
  const stopLog = logRequests(services, settings.everyRequestAt);
  const stopTraces = await startTraces(services, settings.traces);
  return {
    scraperOf(sources) {
      const readGauges = gaugesOf(sources);
      return async () => {
        const [{ expose }, gauges] = await Promise.all([import('./metrics/exposition.ts'), readGauges()]);
        return expose([...(await traffic.families()), ...gauges]);
      };
    },
    async stop() {
      stopLog();
      await stopTraces();
    },
  };
}
