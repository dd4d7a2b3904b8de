import type { JsonNode } from '../../base/json/node.ts';
import type { Inspect } from '../dialect.ts';
import { limitToolCalls, noteContainerId } from '../request/hosted-tools.ts';
import { containerIdOf } from './facts.ts';

const TOOL_LISTS = new Set<unknown>(['additional_tools', 'tool_search_output']);

/** The type of a reference is optional. */
export function isItemReference(item: JsonNode): boolean {
  const type = item.get('type');
  return type.present ? type.value === 'item_reference' : item.get('id').present && !item.get('role').present;
}

export const inspectResponses: Inspect = (body) => {
  const { latin1View: fields, contentSummary } = body;
  // A conversation comes first, so that a response of the tenant's own cannot carry one past the check.
  const state = fields.get('conversation').optional() ?? fields.get('previous_response_id').optional();
  const stored = state !== undefined || fields.get('prompt').present;
  if (stored) contentSummary.unseenPart();
  const input = fields.get('input');
  if ((input.present || !(stored || body.counting)) && typeof input.value !== 'string' && !Array.isArray(input.value)) {
    input.expected('a string or an array');
  }
  for (const item of input.asArray()) {
    contentSummary.content(item.object().get('content'));
    const output = item.get('output');
    contentSummary.content(output);
    if (output.get('image_url').present) contentSummary.images++;
    if (TOOL_LISTS.has(item.get('type').value)) contentSummary.addedTools(item.get('tools'));
    if (isItemReference(item)) contentSummary.referencedItem();
    noteContainerId(contentSummary.priceFactors, containerIdOf(item));
  }
  limitToolCalls(contentSummary.priceFactors, fields.get('max_tool_calls'));
  contentSummary.cacheOptions(fields);
  contentSummary.structured = fields.get('text').get('format').present;
  return {
    outputLimit: fields.get('max_output_tokens').optional()?.integer(1),
    isBackground: fields.get('background').optional()?.boolean(),
    providerState: state?.path,
    providerStateId: state && body.text(state.get('id').optional() ?? state),
  };
};
