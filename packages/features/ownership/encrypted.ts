// An answer that passes through keeps its bytes, so its encrypted reasoning cannot be tagged with the account that made it.
// A digest of it goes on record instead, like any object's id.
import { hash } from 'node:crypto';
import type { JsonNode } from '../../base/json/node.ts';
import { nameOfObject, type VendorObject } from '../../contracts/objects.ts';
import { isWrapped } from '../../dialects/neutral/signatures.ts';
import { canNameAnswers, passesResponsesThrough } from '../../dialects/responses/references.ts';
import type { ModelCall, Stage } from '../../pipeline/call.ts';
import { type AnswerReader, itemsIn } from '../../pipeline/objects/made.ts';
import { MAX_NAMED_OBJECTS, type NamedObject } from '../../pipeline/objects/named.ts';
import type { Owners } from '../../pipeline/objects/owners.ts';
import { isAtAccountOf } from '../../pipeline/objects/targets.ts';
import type { Routes, Target } from '../../pipeline/resolve/routes.ts';

const DIGEST_LENGTH = 32;

const hasRivalsByRoutes = new WeakMap<Routes, boolean>();

/** With only one provider of Responses there is nowhere else for its state to go, and nothing need be recorded. */
export function canChangeAccount({ request, routes }: ModelCall): boolean {
  if (!canNameAnswers(request)) return false;
  let hasRivals = hasRivalsByRoutes.get(routes);
  if (hasRivals === undefined) {
    const targets = [...routes.aliases.values()].flatMap((alias) => alias.targets).filter(passesResponsesThrough);
    hasRivals = new Set(targets.map(({ providerName }) => providerName)).size > 1;
    hasRivalsByRoutes.set(routes, hasRivals);
  }
  return hasRivals;
}

/** Takes an item of an answer or of a history. */
function encryptedContentOf(item: JsonNode): VendorObject | undefined {
  const content = item.get('encrypted_content').asString();
  if (!content || isWrapped(content)) return undefined;
  return { kind: 'encrypted', id: hash('sha256', content).slice(0, DIGEST_LENGTH) };
}

/** An item's encrypted content is not whole until the item is done. */
export const ENCRYPTED_READER: AnswerReader = {
  notable: /"encrypted_content"/,
  objectsIn(json) {
    if (json.get('type').value === 'response.output_item.added') return [];
    return itemsIn(json).flatMap((item) => encryptedContentOf(item) ?? []);
  },
};

function asNamed(object: VendorObject): NamedObject {
  return { ...object, name: object.id, use: 'recalled', field: 'input' };
}

/** The ids of the items have been looked up already, when their owners were checked. */
function noteReaders(call: ModelCall, owners: Owners, items: JsonNode[], contents: (VendorObject | undefined)[]): void {
  const { readersOfItems } = call.request.body;
  const readersByMakers = new Map<string, Set<string>>();
  for (const [index, item] of items.entries()) {
    const id = item.get('id').asString();
    const makers = owners.knownMakers(contents[index]?.id ?? nameOfObject(id ?? ''));
    if (makers.length === 0) continue;
    const key = makers.join('\n');
    const isReader = (target: Target): boolean => isAtAccountOf(call.routes.config, target, makers);
    const readers =
      readersByMakers.get(key) ?? new Set(call.targets.filter(isReader).map(({ providerName }) => providerName));
    readersByMakers.set(key, readers);
    readersOfItems.set(index, readers);
  }
}

/** Says which providers can read each item of a history, so that the others are not sent its id or encrypted content. */
export function notingReaders(owners: Owners): Stage {
  return (call, next) => {
    const items = canChangeAccount(call) ? call.request.body.latin1View.get('input').asArray() : [];
    if (items.length === 0) return next(call);
    const contents = items.map(encryptedContentOf);
    const encrypted = contents.filter((content) => content !== undefined).slice(-MAX_NAMED_OBJECTS);
    return owners.tryToFind(call.labels.tenant, encrypted.map(asNamed)).then(() => {
      noteReaders(call, owners, items, contents);
      return next(call);
    });
  };
}
