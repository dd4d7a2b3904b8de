// How the log says which tenant an object at a vendor belongs to. It is a Note, so it can be written under any rules.
import { hash } from 'node:crypto';
import type { CommandOf } from './commands.ts';

export const OBJECTS_NOTE = 'objects';

/** Each id is a key of the note's details, beside its kind, and must fit in a label. */
const STORABLE_ID = /^[\x21-\x7e]{1,200}$/;
const MAX_NAME_LENGTH = 200;

type Details = CommandOf<'Note'>['details'];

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

/** What ids are compared by. A vendor may forgive case, spaces or padding, so those must not make an id another. */
export function nameOfObject(id: string): string {
  const name = id.toLowerCase().replace(/[^a-z0-9_-]+/g, '');
  return name.length > MAX_NAME_LENGTH ? hash('sha256', name) : name;
}

/** A tenant claims a conversation by naming it, which must not claim a file or any other object that has the same id. */
export function recordedConversationId(id: string): string {
  return `conversation-${id}`;
}

/** For example, `{ "provider": "openai", "container:cntr_1": true }`. */
export function detailsOfObjects(provider: string, objects: NotedObject[]): Details {
  const details: Details = { provider };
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
