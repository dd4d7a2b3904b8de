import type { Attributes } from '@opentelemetry/api';
import { baseUrlOf, type ProviderApi, type ProviderConfig } from '../../../config/schema/providers.ts';
import type { AttemptReport, RequestReport } from '../../../pipeline/call.ts';
import { totalsOf } from '../../../pipeline/meter/hold.ts';
import type { RequestResult } from '../results.ts';

/** The GenAI conventions' names. Any other provider goes by its name in the configuration. */
const WELL_KNOWN: Partial<Record<ProviderApi, string>> = {
  openai: 'openai',
  azure: 'azure.ai.openai',
  anthropic: 'anthropic',
  gemini: 'gcp.gemini',
  bedrock: 'aws.bedrock',
  vertex: 'gcp.vertex_ai',
};

function serverOf(provider: ProviderConfig): Attributes {
  if (provider.api === 'demo') return {};
  const { hostname, port, protocol } = new URL(baseUrlOf(provider));
  return { 'server.address': hostname, 'server.port': Number(port || (protocol === 'https:' ? 443 : 80)) };
}

export function attemptAttributes(report: AttemptReport): Attributes {
  const { call, target, ending, used, startedAt, firstContentAt } = report;
  const { request, labels } = call;
  const usage = used?.usage;
  return {
    'gen_ai.operation.name': call.incoming.operation.activity,
    'gen_ai.provider.name': WELL_KNOWN[target.provider.api] ?? target.providerName,
    'gen_ai.conversation.id': labels.session,
    'gen_ai.request.model': target.target.model,
    'gen_ai.request.max_tokens': request.outputLimit,
    'gen_ai.request.choice.count': request.choices > 1 ? request.choices : undefined,
    'gen_ai.request.stream': request.stream || undefined,
    'gen_ai.response.model': ending.reportedModel,
    'gen_ai.response.time_to_first_chunk':
      request.stream && firstContentAt !== undefined ? (firstContentAt - startedAt) / 1_000 : undefined,
    'gen_ai.usage.input_tokens': usage?.inputTokens,
    'gen_ai.usage.output_tokens': usage?.outputTokens,
    'gen_ai.usage.cache_read.input_tokens': usage?.cacheReadTokens || undefined,
    'gen_ai.usage.cache_write.input_tokens': usage?.cacheWriteTokens || undefined,
    'gen_ai.usage.reasoning.output_tokens': usage?.reasoningTokens || undefined,
    ...serverOf(target.provider),
    'tollgate.provider': target.providerName,
    'tollgate.provider_request_id': ending.providerRequestId,
    'tollgate.step': labels.step,
    'tollgate.status': ending.status,
    'tollgate.cost_micros': report.costMicros,
    'tollgate.estimated': report.estimated,
  };
}

/** Usage is on the attempts alone, so that a sum over a trace counts it once. */
export function requestAttributes(
  { incoming, call, outcome, status }: RequestReport,
  result: RequestResult,
): Attributes {
  return {
    'http.response.status_code': status,
    'tollgate.request_id': incoming.requestId,
    'tollgate.tenant': incoming.caller.tenant,
    'tollgate.key': incoming.caller.key,
    'tollgate.dialect': incoming.operation.dialect,
    'tollgate.model': call?.alias.name,
    'tollgate.outcome': result,
    'tollgate.trail': outcome.trail.join(',') || undefined,
    'tollgate.cost_micros': call && totalsOf(outcome.charges).costMicros,
  };
}
