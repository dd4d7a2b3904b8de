// Says which tenant and which provider's account each file, batch, response or other object belongs to.
import { type CallError, gatewayError, messageOf } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { cleanLabel } from '../../base/text.ts';
import { succeedsWithin, within } from '../../base/waiting.ts';
import type { CellClient } from '../../cell-client/client.ts';
import { tenantCell } from '../../contracts/cell-ids.ts';
import type { Draft } from '../../contracts/commands.ts';
import {
  groupOfKind,
  keyOfName,
  nameOfObject,
  OBJECTS_NOTE,
  recordedIdOf,
  type VendorObject,
} from '../../contracts/objects.ts';
import type { Queryable } from '../../database/sql.ts';
import type { Ledger } from '../../ledger/index.ts';
import { type Claim, findProviders, readThrough } from '../../ledger/objects.ts';
import type { Installation } from '../../log/log.ts';
import { logUnavailable } from '../refusals.ts';
import { CellIndex, ledgerSeqFor, mayLack } from './cell-index.ts';
import { ConversationSizes } from './conversation-sizes.ts';
import { notesOf } from './notes.ts';
import { BRIEF_WAIT_MS, claimsOf, ledgerIsBehind, Owners, ownersOf, type SoughtObject } from './owners.ts';

/** Stands for the provider of an object that the gateway keeps itself. No provider can have this name. */
export const KEPT_BY_GATEWAY = '(gateway)';

export interface ObjectParts {
  client: CellClient;
  installation: Installation;
  ledger: Ledger;
  logger: Logger;
}

/** A response that a request may continue. */
export interface OwnResponse {
  providers: string[];
  /** What the provider bills again for it. Undefined if that is not known. */
  tokens: number | undefined;
}

/** Another tenant's object, a foreign one and one that never existed all get these words. */
export function objectNotFound(kind: string, id: string, param?: string, remedy = ''): CallError {
  return gatewayError('not_found', `This tenant has no ${kind} "${cleanLabel(id)}".${remedy}`, { param });
}

/**
 * Whether an id can stand in a path at a provider. Ids are compared without their punctuation, and a proxy may decode a
 * path before it resolves it, so `OWN/..` would reach the whole account's list.
 */
export function fitsInPath(id: string): boolean {
  return /^[\w-][\w.:=+/~-]*$/.test(id) && !id.includes('..');
}

export function sought(kind: string, id: string): SoughtObject {
  return { kind, id, name: nameOfObject(recordedIdOf({ kind, id })), use: 'required' };
}

export function conversationKeyOf(id: string): string {
  return keyOfName(sought('conversation', id).name);
}

export class Objects {
  readonly owners: Owners;
  readonly #parts: ObjectParts;
  readonly #index: CellIndex;
  readonly #sizes: ConversationSizes;

  constructor(parts: ObjectParts) {
    this.#parts = parts;
    this.#index = new CellIndex(parts.client, parts.installation);
    this.#sizes = new ConversationSizes(parts.ledger);
    this.owners = new Owners(this.#index, parts.ledger);
  }

  /** Durable when it resolves, so call it before the caller can learn an id. Throws `CallError` while the log is down. */
  async record(tenant: string, provider: string, objects: VendorObject[]): Promise<void> {
    const noted = objects.map((object) => ({ kind: object.kind, id: recordedIdOf(object), isMade: true }));
    await this.#write(tenant, notesOf(provider, noted));
    for (const { kind, id } of noted) {
      const name = nameOfObject(id);
      this.owners.remember(name, [{ name, kind, tenant, provider, isMade: true }]);
    }
  }

  /** Throws `not_found` unless the object is the tenant's own. `param` is the field that named it. */
  async providerOf(tenant: string, kind: string, id: string, param?: string): Promise<string> {
    const [claims] = fitsInPath(id) ? await this.#ownClaims(tenant, kind, [id]) : [];
    if (claims?.[0] === undefined) throw objectNotFound(kind, id, param);
    return claims[0].provider;
  }

  async ownedAmong(tenant: string, kind: string, ids: string[]): Promise<Set<string>> {
    const claims = await this.#ownClaims(tenant, kind, ids);
    return new Set(ids.filter((_, index) => claims[index]?.length));
  }

  /** The ids that any tenant owns. */
  async isClaimed(kind: string, ids: string[]): Promise<Set<string>> {
    const objects = ids.map((id) => sought(kind, id));
    const claims = await this.owners.find(undefined, objects);
    return new Set(objects.filter((object) => ownersOf(claims, object).length > 0).map(({ id }) => id));
  }

  /** The providers at which the tenant has made an object of this kind. A cell keeps them even when it drops the objects. */
  async providersWith(tenant: string, kind: string): Promise<string[]> {
    const reading = await this.#index.ofTenant(tenant, []);
    if (reading.isDown) throw logUnavailable();
    const providers = new Set(reading.providers?.[groupOfKind(kind)]);
    const seqs: number[] = [];
    seqs[reading.partition] = ledgerSeqFor({ ...reading, droppedThrough: {} }, kind);
    const addOlder = async (sql: Queryable): Promise<void> => {
      for (const provider of await findProviders(sql, tenant, kind)) providers.add(provider);
    };
    if (seqs[reading.partition] && !(await readThrough(this.#parts.ledger.sql, seqs, addOlder))) throw ledgerIsBehind();
    return [...providers].filter((provider) => provider !== KEPT_BY_GATEWAY).sort();
  }

  /** Undefined unless the response, or Anthropic's stored message, is the tenant's own. */
  async findResponse(tenant: string, id: string): Promise<OwnResponse | undefined> {
    const { name } = sought('response', id);
    const [found] = (await this.#index.ofTenant(tenant, [keyOfName(name)])).objects;
    if (found !== undefined) this.owners.remember(name, claimsOf(name, found));
    const [claims = []] = await this.#ownClaims(tenant, 'response', [id]);
    if (claims.length === 0) return undefined;
    const providers = claims.map(({ provider }) => provider);
    return { providers, tokens: found?.tokens ?? (await this.#sizeInLedger(tenant, id)) };
  }

  /** What the provider bills again for a conversation, as far as the gateway has seen. Undefined if that is not known. */
  async sizeOfConversation(tenant: string, id: string): Promise<number | undefined> {
    const reading = await this.#index.ofTenant(tenant, [conversationKeyOf(id)]);
    const [found] = reading.objects;
    if (found === undefined && mayLack(reading, 'conversation')) return this.#sizes.read(nameOfObject(id));
    return found?.tokens ?? 0;
  }

  /** Await it before the provider can add anything, so that the next call's hold covers that. Throws `CallError`. */
  async growConversation(tenant: string, id: string, tokens: number): Promise<void> {
    const addedTokens = Math.ceil(tokens);
    const added = this.#sizes.add(nameOfObject(id), addedTokens);
    if (!this.#parts.client.rulesOf(tenantCell(tenant)).keepsObjects) return added;
    this.#warnIfFails(added);
    await this.#write(tenant, [{ conversation: conversationKeyOf(id), addedTokens }]);
  }

  /** Keeps the database's copy of a size up to date. The cells learn it from the call's settlement. */
  noteConversationSize(id: string, tokens: number): void {
    this.#warnIfFails(this.#sizes.raise(nameOfObject(id), tokens));
  }

  #warnIfFails(writing: Promise<void>): void {
    writing.catch((error) => {
      this.#parts.logger.warn({ cause: messageOf(error) }, "a conversation's size could not be stored");
    });
  }

  async #sizeInLedger(tenant: string, id: string): Promise<number | undefined> {
    const stored = await within(this.#parts.ledger.findResponse(tenant, id), BRIEF_WAIT_MS).catch(() => undefined);
    return stored?.tokens;
  }

  async #write(tenant: string, notes: Draft<'Note'>['details'][]): Promise<void> {
    const { client } = this.#parts;
    const cell = tenantCell(tenant);
    const written = notes.map((details) => client.tell<'Note'>(cell, { type: 'Note', kind: OBJECTS_NOTE, details }));
    if (!(await succeedsWithin(Promise.all(written), client.waitMs))) throw logUnavailable();
  }

  /** A claim counts only for its own kind, since each kind has its own routes. */
  async #ownClaims(tenant: string, kind: string, ids: string[]): Promise<Claim[][]> {
    const objects = ids.map((id) => sought(kind, id));
    const claims = await this.owners.findOwn(tenant, objects);
    const isOwn = (claim: Claim): boolean => claim.tenant === tenant && groupOfKind(claim.kind) === groupOfKind(kind);
    return objects.map((object) => ownersOf(claims, object).filter(isOwn));
  }
}
