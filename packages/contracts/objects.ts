// How the log says which tenant an object at a vendor belongs to, and how the cells are asked about that. The saying is a
// Note, so it can be written under any rules.
import { hash } from 'node:crypto';
import { z } from 'zod';

export const OBJECTS_NOTE = 'objects';

/** Each id is a key of the note's details, beside its kind, and must fit in a label. */
const STORABLE_ID = /^[\x21-\x7e]{1,200}$/;
const MAX_NAME_LENGTH = 200;

/** With this many, nobody can make up an id that has another's key. */
const KEY_BYTES = 12;
const KEY_LENGTH = (KEY_BYTES * 4) / 3;
export const MAX_KEYS_IN_A_READ = 1_000;

type Details = Record<string, string | number | boolean>;

/** Something that a vendor keeps, and that a request can name by its id. */
export interface VendorObject {
  /** A word such as `file` or `container`. */
  kind: string;
  id: string;
}

export interface NotedObject extends VendorObject {
  /** False for a foreign object that the tenant has only used. No later answer can make that one the tenant's. */
  isMade: boolean;
}

/** What a note may say of sizes, beside its objects. */
export interface NotedSizes {
  /** The most that the note's response can hold, until its call is settled. */
  heldTokens?: number;
  /** The key of the conversation that the response or `addedTokens` adds to. */
  conversation?: string;
  addedTokens?: number;
  /** The conversation's size when the response's call was held. */
  seenTokens?: number;
}

/** What ids are compared by. A vendor may forgive case, spaces or padding, so those must not make an id another. */
export function nameOfObject(id: string): string {
  const name = id.toLowerCase().replace(/[^a-z0-9_-]+/g, '');
  return name.length > MAX_NAME_LENGTH ? hash('sha256', name) : name;
}

/** A tenant claims a conversation by naming it, which must not claim a file or any other object that has the same id. */
export function recordedIdOf({ kind, id }: VendorObject): string {
  return kind === 'conversation' ? `conversation-${id}` : id;
}

/** What the cells know a name by. It is shorter than most ids, and keeps what a caller wrote out of the log. */
export function keyOfName(name: string): string {
  // A slice of the whole digest's text would keep all of that text in memory.
  return hash('sha256', name, 'buffer').toString('base64url', 0, KEY_BYTES);
}

/** For example, `{ "provider": "openai", "container:cntr_1": true }`. */
export function detailsOfObjects(provider: string, objects: NotedObject[], sizes: NotedSizes = {}): Details {
  const details: Details = { provider };
  for (const [field, value] of Object.entries(sizes)) if (value !== undefined) details[field] = value;
  for (const { kind, id, isMade } of objects)
    details[`${kind}:${STORABLE_ID.test(id) ? id : nameOfObject(id)}`] = isMade;
  return details;
}

export function objectsOfDetails(details: Details): NotedObject[] {
  return Object.entries(details).flatMap(([key, isMade]) => {
    const colon = key.indexOf(':');
    if (colon === -1 || typeof isMade !== 'boolean') return [];
    return { kind: key.slice(0, colon), id: key.slice(colon + 1), isMade };
  });
}

function tokensIn(value: unknown): number | undefined {
  return Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : undefined;
}

export function sizesOfDetails({ heldTokens, conversation, addedTokens, seenTokens }: Details): NotedSizes {
  return {
    heldTokens: tokensIn(heldTokens),
    conversation: typeof conversation === 'string' ? conversation : undefined,
    addedTokens: tokensIn(addedTokens),
    seenTokens: tokensIn(seenTokens),
  };
}

/** A response that only its settlement names. It has no note, since its request asked the vendor to store nothing. */
export const UNSTORED = 'unstored';

/** A cell bounds each group by itself, so that a flood of items pushes no file out. */
export type ObjectGroup = 'file' | 'batch' | 'conversation' | 'response' | 'container' | 'item' | typeof UNSTORED;

const OWN_GROUPS: ReadonlySet<string> = new Set(['file', 'batch', 'conversation', 'response', 'container', UNSTORED]);

/** Anthropic's stored message is continued as a response is. Audio and the like are as many and as brief as items. */
export function groupOfKind(kind: string): ObjectGroup {
  if (kind === 'message') return 'response';
  return OWN_GROUPS.has(kind) ? (kind as ObjectGroup) : 'item';
}

/** An object as a cell gives it. */
export interface FoundObject {
  key: string;
  tenant: string;
  kind: string;
  providers: string[];
  /** The tenant only used it while it was foreign. */
  isForeign?: true;
  /** For a response or a conversation: the most that a call which continues it is billed for again. */
  tokens?: number;
}

export interface FoundObjects {
  objects: FoundObject[];
  /** For each group that has lost objects to its bound, the newest record that only the ledger now speaks for. */
  droppedThrough: Partial<Record<ObjectGroup, number>>;
  /** The newest record of rules that kept no objects, if a tenant was there under them. */
  unindexedThrough?: number;
  /** From a tenant's cell: the providers at which it has made objects of each group. */
  providers?: Partial<Record<ObjectGroup, string[]>>;
}

/** A tenant's cell gives its own objects. A partition gives one owner of each, among all its tenants. */
export const objectsQuerySchema = z.strictObject({
  kind: z.literal('objects'),
  keys: z.array(z.string().length(KEY_LENGTH)).max(MAX_KEYS_IN_A_READ),
});
