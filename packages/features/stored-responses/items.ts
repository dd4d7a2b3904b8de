/** Gives a caller the items of a conversation, or of a response's input. */
import { JsonNode } from '../../base/json/node.ts';
import { isWrittenByModel } from '../../dialects/responses/stored.ts';
import { recordShown } from '../../pipeline/objects/shown.ts';
import { type Outgoing, outgoingJson } from '../../pipeline/outgoing.ts';
import type { FeatureContext } from '../feature.ts';
import { ask, askNaming, type Owned } from './access.ts';

/** A conversation also keeps the answers that a guardrail blocked, so what a model wrote is judged again. */
export async function showItems(context: FeatureContext, owned: Owned, items: JsonNode[]): Promise<void> {
  const { call, id, provider } = owned;
  const outputOf = (some: JsonNode[]): string => `{"output":[${some.map((item) => item.raw())}]}`;
  await context.readBack().show(call, id, { body: outputOf(items.filter(isWrittenByModel)) });
  const list = JsonNode.parse(`{"data":[${items.map((item) => item.raw())}]}`);
  await recordShown(context.services, call.caller.tenant, provider, 'responses', [list]);
}

export async function listItems(context: FeatureContext, owned: Owned, below: string): Promise<Outgoing> {
  const { services } = context;
  const id = owned.call.query.get('after');
  const request = { method: 'GET', below } as const;
  const list = await (id ? askNaming(services, owned, { id, param: 'after' }, request) : ask(services, owned, request));
  await showItems(context, owned, list.get('data').asArray());
  return outgoingJson(list.raw());
}
