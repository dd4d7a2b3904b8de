import type { AttemptReport, RequestReport, Services } from '../../pipeline/call.ts';
import { totalsOf } from '../../pipeline/meter/hold.ts';
import { RationedLog } from './rationed-log.ts';
import { type RequestResult, resultOf, resultOfError } from './results.ts';
import type { TelemetrySettings } from './settings.ts';
import { readTraceContext, type Tracing } from './traces/context.ts';

type Fields = Record<string, unknown>;

/** No line holds an error's message, since a provider's may quote the prompt. */
function requestFields(
  { incoming, call, outcome, status, errorCode, startedAt, endedAt }: RequestReport,
  tracing: Tracing,
): Fields {
  return {
    requestId: incoming.requestId,
    traceId: tracing.traceIdOf(incoming),
    tenant: incoming.caller.tenant,
    key: incoming.caller.key,
    dialect: incoming.operation.dialect,
    model: call?.alias.name,
    status,
    errorCode,
    trail: outcome.trail.join(',') || undefined,
    costMicros: call && totalsOf(outcome.charges).costMicros,
    queuedMs: Math.ceil(call?.patience?.waitedMs ?? 0) || undefined,
    durationMs: Math.round(endedAt - startedAt),
  };
}

function attemptFields({ call, target, ending, costMicros }: AttemptReport): Fields {
  return {
    requestId: call.incoming.requestId,
    traceId: readTraceContext(call.providerHeaders ?? {})?.traceId,
    tenant: call.labels.tenant,
    model: call.alias.name,
    provider: target.providerName,
    providerModel: target.target.model,
    providerRequestId: ending.providerRequestId,
    status: ending.status,
    errorCode: ending.errorCode,
    costMicros,
    durationMs: ending.latencyMs,
  };
}

/** Logs what went wrong, and on demand every request. Returns what to call at the stop. */
export function logRequests(
  { events, logger }: Services,
  level: TelemetrySettings['everyRequestAt'],
  tracing: Tracing,
): () => void {
  // Each has its own ration, so that one caller's refusals cannot crowd out a provider's failure.
  const attempts = new RationedLog(logger, 'warn', 'an attempt failed');
  const troubles: Partial<Record<RequestResult, RationedLog>> = {
    failed: new RationedLog(logger, 'warn', 'a request failed'),
    refused: new RationedLog(logger, 'info', 'a request was refused'),
    cancelled: new RationedLog(logger, 'info', 'a request was cancelled'),
  };
  const write = (outcome: RequestResult, fields: () => Fields): void => {
    troubles[outcome]?.write(fields);
    if (level !== undefined) logger[level]({ ...fields(), outcome }, 'a request ended');
  };
  events.on('attemptEnded', (report) => {
    const { status } = report.ending;
    if (status === 'failed' || status === 'unconfirmed') attempts.write(() => attemptFields(report));
  });
  events.on('requestEnded', (report) => {
    if (report.errorCode !== undefined || level !== undefined)
      write(resultOf(report), () => requestFields(report, tracing));
  });
  events.on('turnedAway', (requestId, { status, code: errorCode }, tenant) =>
    write(resultOfError(status, errorCode), () => ({ requestId, tenant, status, errorCode })),
  );
  return () => {
    for (const log of [attempts, ...Object.values(troubles)]) log.endWindow();
  };
}
