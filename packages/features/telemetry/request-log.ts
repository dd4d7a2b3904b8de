import type { AttemptReport, ModelCall, RequestReport, Services } from '../../pipeline/call.ts';
import { type Outcome, outcomeOf, outcomeOfError } from './outcomes.ts';
import { RationedLog } from './rationed-log.ts';
import type { TelemetrySettings } from './settings.ts';
import { readTraceContext } from './traces/context.ts';

type Fields = Record<string, unknown>;

function traceIdOf(call: ModelCall | undefined): string | undefined {
  return readTraceContext(call?.tally.upstreamHeaders ?? {})?.traceId;
}

/** No line holds an error's message, since a provider's may quote the prompt. */
function requestFields({ incoming, call, status, errorCode, startedAt, endedAt }: RequestReport): Fields {
  return {
    requestId: incoming.requestId,
    traceId: traceIdOf(call) ?? readTraceContext(incoming.headers)?.traceId,
    tenant: incoming.caller.tenant,
    key: incoming.caller.key,
    dialect: incoming.dialect,
    model: call?.alias.name,
    status,
    errorCode,
    trail: call?.tally.trail.join(',') || undefined,
    costMicros: call?.tally.costMicros,
    durationMs: Math.round(endedAt - startedAt),
  };
}

function attemptFields({ call, target, ending, costMicros }: AttemptReport): Fields {
  return {
    requestId: call.incoming.requestId,
    traceId: traceIdOf(call),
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
export function logRequests({ events, logger }: Services, level: TelemetrySettings['everyRequestAt']): () => void {
  // Each has its own ration, so that one caller's refusals cannot crowd out a provider's failure.
  const attempts = new RationedLog(logger, 'warn', 'an attempt failed');
  const troubles: Partial<Record<Outcome, RationedLog>> = {
    failed: new RationedLog(logger, 'warn', 'a request failed'),
    refused: new RationedLog(logger, 'info', 'a request was refused'),
    cancelled: new RationedLog(logger, 'info', 'a request was cancelled'),
  };
  const write = (outcome: Outcome, fields: () => Fields): void => {
    troubles[outcome]?.write(fields);
    if (level !== undefined) logger[level]({ ...fields(), outcome }, 'a request ended');
  };
  events.on('attemptEnded', (report) => {
    const { status } = report.ending;
    if (status === 'failed' || status === 'unconfirmed') attempts.write(() => attemptFields(report));
  });
  events.on('requestEnded', (report) => {
    if (report.errorCode !== undefined || level !== undefined) write(outcomeOf(report), () => requestFields(report));
  });
  events.on('turnedAway', (requestId, { status, code: errorCode }, tenant) =>
    write(outcomeOfError(status, errorCode), () => ({ requestId, tenant, status, errorCode })),
  );
  return () => {
    for (const log of [attempts, ...Object.values(troubles)]) log.endWindow();
  };
}
