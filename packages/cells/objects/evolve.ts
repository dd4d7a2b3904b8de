// Indexes the objects that notes give to a tenant, and the sizes that its settled calls show.
import type { EndedCall } from '../../contracts/calls.ts';
import { isTenantCell } from '../../contracts/cell-ids.ts';
import type { Command, CommandOf } from '../../contracts/commands.ts';
import type { Event } from '../../contracts/events.ts';
import {
  groupOfKind,
  keyOfName,
  type NotedObject,
  type NotedSizes,
  nameOfObject,
  OBJECTS_NOTE,
  objectsOfDetails,
  sizesOfDetails,
  UNSTORED,
} from '../../contracts/objects.ts';
import type { Cell, PartitionState } from '../state.ts';
import { type KeptObject, MAX_PROVIDERS_OF_AN_OBJECT } from './state.ts';
import { putObject, sizeOf, withProvider } from './table.ts';

/** The object after one more provider has shown it. It keeps its first kind, unless only a settlement had named it. */
function shownAgain(before: KeptObject | undefined, kind: string, provider: string, seq: number): KeptObject {
  if (before === undefined) return { kind, providers: [provider], seq };
  const providers = withProvider(before.providers, provider, MAX_PROVIDERS_OF_AN_OBJECT);
  return { ...before, kind: before.kind === UNSTORED ? kind : before.kind, providers, seq };
}

/** Gives the object's key. */
function claim(cell: Cell, { kind, id, isMade }: NotedObject, provider: string, seq: number): string {
  const key = keyOfName(nameOfObject(id));
  const object = shownAgain(cell.objects.get(key), kind, provider, seq);
  putObject(cell, key, isMade ? object : { ...object, isForeign: true });
  return key;
}

/** A settled response holds all of its conversation, so the conversation's bound has served its turn. */
function settleConversation(cell: Cell, key: string, tokens: number, isNewest: boolean): void {
  const conversation = cell.objects.get(key);
  if (conversation === undefined) return;
  const { boundTokens: _bound, partner: _partner, ...unbounded } = conversation;
  putObject(cell, key, {
    ...(isNewest ? unbounded : conversation),
    tokens: Math.max(conversation.tokens ?? 0, tokens),
  });
}

/** What was added to a conversation after a call was held, and may be missing from that call's usage. */
function unseenTokens(conversation: KeptObject | undefined, seenTokens = Infinity): number {
  return Math.max(0, ((conversation && sizeOf(conversation)) ?? 0) - seenTokens);
}

/** Raises a conversation's bound. Only the settlement of the response `partner` may end it. */
function boundConversation(cell: Cell, key: string, tokens: number, partner: string | undefined): void {
  const conversation = cell.objects.get(key);
  if (conversation === undefined) return;
  const { partner: _partner, ...alone } = conversation;
  putObject(cell, key, {
    ...alone,
    boundTokens: Math.max(alone.boundTokens ?? 0, tokens),
    ...(partner && { partner }),
  });
}

/** A whole answer is settled before its note, and a stream or a background response after it. */
function sizeResponse(cell: Cell, key: string, { heldTokens, conversation: partner, seenTokens }: NotedSizes): void {
  const response = cell.objects.get(key);
  const tokens = response?.tokens ?? heldTokens;
  if (response === undefined || tokens === undefined) return;
  const isSettled = response.tokens !== undefined;
  if (!isSettled) putObject(cell, key, { ...response, boundTokens: tokens, ...(partner && { partner }) });
  if (partner === undefined) return;
  const unseen = unseenTokens(cell.objects.get(partner), seenTokens);
  if (unseen > 0) boundConversation(cell, partner, tokens + unseen, undefined);
  else if (isSettled) settleConversation(cell, partner, tokens, true);
  else boundConversation(cell, partner, tokens, key);
}

/** A response that is still running may not have seen the addition, so its settlement must not end this bound. */
function growConversation(cell: Cell, key: string, addedTokens: number): void {
  const conversation = cell.objects.get(key);
  if (conversation === undefined) return;
  const { partner: _partner, ...alone } = conversation;
  putObject(cell, key, { ...alone, boundTokens: (sizeOf(conversation) ?? 0) + addedTokens });
}

function applyNote(cell: Cell, { details }: CommandOf<'Note'>, seq: number): void {
  const sizes = sizesOfDetails(details);
  const responseKeys = objectsOfDetails(details).flatMap((object) => {
    const key = claim(cell, object, String(details.provider), seq);
    return groupOfKind(object.kind) === 'response' ? key : [];
  });
  for (const key of responseKeys) sizeResponse(cell, key, sizes);
  const { conversation, addedTokens } = sizes;
  if (conversation !== undefined && addedTokens !== undefined) growConversation(cell, conversation, addedTokens);
}

function applyCall(cell: Cell, { labels, ending, charge }: EndedCall, seq: number): void {
  if (ending.responseId === undefined || labels.provider === undefined || charge === undefined) return;
  const key = keyOfName(nameOfObject(ending.responseId));
  const {
    boundTokens: _bound,
    partner,
    ...response
  } = shownAgain(cell.objects.get(key), UNSTORED, labels.provider, seq);
  const tokens = Math.max(response.tokens ?? 0, charge.usage.inputTokens + charge.usage.outputTokens);
  putObject(cell, key, { ...response, tokens });
  if (partner !== undefined) settleConversation(cell, partner, tokens, cell.objects.get(partner)?.partner === key);
}

export function evolveObjects(cell: Cell, event: Event, command: Command, seq: number): void {
  if (!isTenantCell(cell.id)) return;
  if ('call' in event && event.call !== undefined) applyCall(cell, event.call, seq);
  else if (event.type === 'Noted' && command.type === 'Note' && command.kind === OBJECTS_NOTE)
    applyNote(cell, command, seq);
}

/** At the switch to rules that keep objects. What the tenants made until then is only in the ledger. */
export function startIndex({ cells, head }: PartitionState): void {
  for (const cell of cells.values()) if (isTenantCell(cell.id)) cell.unindexedThrough = head.seq;
}
