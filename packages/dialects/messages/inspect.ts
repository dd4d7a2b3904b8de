import { checkedMessages } from '../chat/inspect.ts';
import type { Inspect } from '../dialect.ts';
import { headerValue } from '../shared/headers.ts';
import type { HeaderMap } from '../wire.ts';

const MAX_BETAS = 64;

export const inspectMessages: Inspect = (body) => {
  const { latin1View: fields, contentSummary } = body;
  for (const message of checkedMessages(fields)) contentSummary.content(message.get('content'));
  contentSummary.content(fields.get('system'));
  contentSummary.structured = fields.get('output_format').present || fields.get('output_config').get('format').present;
  if (fields.get('mcp_servers').present) contentSummary.unseenPart();
  if (fields.get('speed').value === 'fast') contentSummary.priceFactors.serviceTier = 'fast';
  const region = fields.get('inference_geo').asString();
  if (region) contentSummary.priceFactors.region = region;
  const previous = fields.get('thread').get('previous_message_id').optional();
  if (previous) contentSummary.unseenPart();
  return {
    outputLimit: body.counting ? undefined : fields.get('max_tokens').integer(0),
    providerState: previous?.path,
    providerStateId: previous && body.text(previous),
  };
};

export function betasOf(headers: HeaderMap): string[] {
  const flags = headerValue(headers, 'anthropic-beta')?.split(',', MAX_BETAS) ?? [];
  return flags.map((flag) => flag.trim()).filter((flag) => /^[\w.-]+$/.test(flag));
}
