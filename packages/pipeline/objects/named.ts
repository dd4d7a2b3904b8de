// Finds the vendors' objects that a request names.
import { gatewayError } from '../../base/errors.ts';
import { MAX_JSON_DEPTH } from '../../base/json/limits.ts';
import { isRecord, type JsonNode } from '../../base/json/node.ts';
import { nameOfObject, recordedIdOf } from '../../contracts/objects.ts';
import type { CallerRequest, DialectName } from '../../dialects/wire.ts';
import { CLOUD_RESOURCE } from './addresses.ts';
import { isStoredRequest, useOfItem } from './items.ts';
import type { SoughtObject } from './owners.ts';
import { hasRepeatedKey } from './repeated-keys.ts';
import { USES, type Use } from './uses.ts';
import { type Vocabulary, vocabularyOf } from './vocabularies.ts';

export const MAX_NAMED_OBJECTS = 10_000;

export interface NamedObject extends SoughtObject {
  /** The field of the request that it stands in, at any depth. */
  field: string;
}

/** What these hold was written by the vendor in an earlier turn. */
const HISTORY_KEYS = new Set(['annotations', 'citations']);
const HISTORY_TYPE = /_(?:call|tool_result)$/;

/** Google's parser reads lists within a list as one list. */
function itemsOf(value: unknown): unknown[] {
  return [value].flat(MAX_JSON_DEPTH);
}

class Search {
  readonly found = new Map<string, NamedObject>();
  readonly #vocabulary: Vocabulary;
  #field = '';

  constructor(fields: Record<string, unknown>, vocabulary: Vocabulary) {
    this.#vocabulary = vocabulary;
    for (const [field, value] of Object.entries(fields)) {
      this.#field = field;
      if (field === 'input' || field === 'items') this.#readItems(value, isStoredRequest(fields));
      else if (field === 'conversation') this.#add(field, isRecord(value) ? value.id : value, 'required');
      else if (field === 'diagnostics' && isRecord(value)) this.#add('message', value.previous_message_id, 'quoted');
      else this.#readMember(fields, field, 'required');
    }
  }

  #readItems(items: unknown, isStored: boolean): void {
    for (const item of Array.isArray(items) ? items : []) {
      const use = isRecord(item) ? useOfItem(item, isStored) : undefined;
      if (use !== undefined) this.#add('item', item.id, use);
    }
    this.#read(items, 'required');
  }

  /** The caller chooses the names of a prompt's variables, so none may be taken for a key that holds data. */
  #readPrompt(prompt: Record<string, unknown>): void {
    this.#add('prompt', prompt.id, 'required');
    if (isRecord(prompt.variables)) this.#read(Object.values(prompt.variables), 'required');
  }

  #read(value: unknown, use: Use): void {
    if (Array.isArray(value)) for (const item of value) this.#read(item, use);
    if (!isRecord(value)) return;
    const isHistory = typeof value.type === 'string' && HISTORY_TYPE.test(value.type);
    for (const key in value) this.#readMember(value, key, isHistory || HISTORY_KEYS.has(key) ? 'recalled' : use);
  }

  #readMember(holder: Record<string, unknown>, key: string, use: Use): void {
    const value = holder[key];
    if (key === 'prompt' && isRecord(value)) {
      this.#readPrompt(value);
      return;
    }
    const { kinds, recordKinds, identityKeys, addressKeys, dataKeys } = this.#vocabulary;
    const kind = kinds.get(key);
    // Anthropic's own skills are the same for every account.
    if (kind !== undefined && !(kind === 'skill' && holder.type === 'anthropic')) {
      for (const id of isRecord(value) ? [value.id] : itemsOf(value)) this.#add(kind, id, use);
    }
    if (isRecord(value) && recordKinds.has(key)) this.#add(key, value.id, use);
    if (value !== null && identityKeys.has(key)) this.#add(CLOUD_RESOURCE, key, use);
    if (addressKeys.has(key)) this.#readAddresses(key, value, use);
    if (typeof value === 'object' && !dataKeys.has(key)) this.#read(value, use);
  }

  #readAddresses(key: string, value: unknown, use: Use): void {
    const kindOf = this.#vocabulary.addressKeys.get(key);
    for (const address of itemsOf(value)) {
      const kind = typeof address === 'string' ? kindOf?.(address) : undefined;
      if (kind !== undefined) this.#add(kind, address, use);
    }
  }

  #add(kind: string, id: unknown, use: Use): void {
    if (typeof id !== 'string' || id === '') return;
    const name = nameOfObject(recordedIdOf({ kind, id }));
    const key = `${kind}:${name}`;
    const earlier = this.found.get(key);
    if (earlier !== undefined && USES.indexOf(earlier.use) >= USES.indexOf(use)) return;
    this.found.set(key, { kind, id, name, use, field: this.#field });
    if (this.found.size <= MAX_NAMED_OBJECTS) return;
    const message = `The request names more than ${MAX_NAMED_OBJECTS} items, files and other objects of its provider.`;
    throw gatewayError('invalid_request', message);
  }
}

/** Throws `CallError` if they are too many, or if the provider might read other ids than the gateway does. */
export function objectsNamedIn(dialect: DialectName, fields: JsonNode): NamedObject[] {
  const vocabulary = vocabularyOf(dialect);
  if (vocabulary === undefined) return [];
  const text = fields.raw();
  if (!vocabulary.mention.test(text)) return [];
  if (hasRepeatedKey(text, fields.value)) {
    const message = 'An object in the body has the same key twice, which could hide an id. Send each key once.';
    throw gatewayError('invalid_request', message);
  }
  return [...new Search(fields.value as Record<string, unknown>, vocabulary).found.values()];
}

export function namedObjectsOf({ dialect, body }: CallerRequest): NamedObject[] {
  return objectsNamedIn(dialect, body.latin1View);
}
