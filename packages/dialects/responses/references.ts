// A Responses request can name earlier responses and their items, in place of repeating them.
import { JsonNode } from '../../base/json/node.ts';
import type { CallerRequest, WireTarget } from '../wire.ts';
import { isItemReference } from './inspect.ts';

export interface Reference {
  id: string;
  /** The field of the request that it stands in. */
  param: 'previous_response_id' | 'input';
}

/** What a caller must do to have references work at every provider. */
export const HOW_TO_CONTINUE =
  'Set `retention.content: true` and a `retention.ttl` for this tenant, so that the gateway stores responses, or send ' +
  'the whole conversation as `input`, with `store: false`.';

export function canNameAnswers({ dialect }: CallerRequest): boolean {
  return dialect === 'responses';
}

export function passesResponsesThrough({ provider, target, profile }: WireTarget): boolean {
  const isOpenAis = provider.api === 'openai' || (provider.api === 'azure' && profile.family !== 'claude');
  return isOpenAis || (target.endpoint ?? profile.endpoint) === 'responses';
}

/** A compatible server that speaks Responses seldom has the route, and is asked for a summary instead. */
export function compactsItself(target: WireTarget): boolean {
  const isOpenAis = target.provider.api === 'openai' || target.provider.api === 'azure';
  const route = target.target.endpoint ?? target.profile.endpoint ?? 'responses';
  return isOpenAis && route === 'responses' && passesResponsesThrough(target) && !target.lacksCompaction;
}

/** An `input` that is text stands for one message. */
export function inputItems(fields: JsonNode): JsonNode[] {
  const input = fields.get('input');
  return input.asString() === undefined
    ? input.asArray()
    : [JsonNode.parse(`{"role":"user","content":${input.raw()}}`)];
}

export function referencedId(item: JsonNode): string | undefined {
  return isItemReference(item) ? item.get('id').asString() : undefined;
}

export function referencesOf(fields: JsonNode): Reference[] {
  const previousId = fields.get('previous_response_id').asString();
  const itemIds = fields.get('input').asArray().map(referencedId);
  const items = itemIds.flatMap((id): Reference[] => (id === undefined ? [] : [{ id, param: 'input' }]));
  return previousId === undefined ? items : [{ id: previousId, param: 'previous_response_id' }, ...items];
}
