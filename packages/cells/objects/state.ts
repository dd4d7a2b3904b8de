// What a tenant's cell keeps of its objects. No decision reads it: it only answers a Read.
import type { ObjectGroup } from '../../contracts/objects.ts';

/** Files and batches are few and live long. Items come with every answer, and are seldom named after the next turn. */
export const MAX_OBJECTS: Record<ObjectGroup, number> = {
  file: 50_000,
  batch: 20_000,
  conversation: 20_000,
  response: 20_000,
  container: 5_000,
  item: 10_000,
  unstored: 3_000,
};

/** All of its tenants together. Each sweep enforces it. */
export const MAX_OBJECTS_IN_A_PARTITION = 200_000;

/** Only a server whose ids repeat gives one id at several providers. */
export const MAX_PROVIDERS_OF_AN_OBJECT = 8;
export const MAX_PROVIDERS_OF_A_GROUP = 100;

/** It is replaced and never edited, so that a snapshot need not copy it. */
export interface KeptObject {
  kind: string;
  providers: string[];
  /** The newest record that named it. */
  seq: number;
  isForeign?: true;
  /** The most that a settled call has shown a response or a conversation to hold. */
  tokens?: number;
  /** The most that it can hold, while a call on it is not settled or after items were added. */
  boundTokens?: number;
  /** Joins a conversation and its newest response, by their keys, until that response is settled. */
  partner?: string;
}

export interface GroupTally {
  count: number;
  /** The newest `seq` among the objects that were dropped. */
  droppedThrough?: number;
  providers: string[];
}

export interface ObjectBooks {
  /** By `keyOfName`, in the order in which they were last written. */
  objects: Map<string, KeptObject>;
  objectGroups?: Partial<Record<ObjectGroup, GroupTally>>;
  /** The record that switched to rules which keep objects, if the cell is older than that. */
  unindexedThrough?: number;
}
