// Knows whose each object is: from this process's memory where that is enough, then from the cells, and from the ledger
// for what the cells no longer keep.
import { LRUCache } from 'lru-cache';
import { gatewayError } from '../../base/errors.ts';
import { succeedsWithin, within } from '../../base/waiting.ts';
import { type FoundObject, keyOfName, UNSTORED, type VendorObject } from '../../contracts/objects.ts';
import type { Queryable } from '../../database/sql.ts';
import type { Ledger } from '../../ledger/index.ts';
import { type Claim, findClaims, findResponseClaims, readThrough } from '../../ledger/objects.ts';
import { logUnavailable } from '../refusals.ts';
import { type CellIndex, ledgerSeqFor, mayLack, type Reading } from './cell-index.ts';
import type { Use } from './uses.ts';

const MAX_REMEMBERED_CLAIMS = 100_000;

/** An answer that a request can do without is not worth a longer wait. */
export const BRIEF_WAIT_MS = 1_000;
const LEDGER_WAIT_MS = 10_000;

export interface SoughtObject extends VendorObject {
  /** The id, as `nameOfObject` gives it. */
  name: string;
  use: Use;
}

/** The claims on each object, by its name. An empty list means that the object is known to be foreign. */
export type Claims = Map<string, Claim[]>;

/** One look-up. Without `isForAnyone`, it only tells the tenant's own objects from all others. */
interface Search {
  tenant: string | undefined;
  isForAnyone: boolean;
  claims: Claims;
  /** Its request has gone on without it, so it must not add to the load that made it late. */
  isAbandoned?: boolean;
}

/** A tenant that has used an object while it was foreign does not own it, whatever an answer showed later. */
function ownersAmong(claims: Claim[] = []): Claim[] {
  const users = new Set(claims.filter(({ isMade }) => !isMade).map(({ tenant }) => tenant));
  return claims.filter(({ tenant }) => !users.has(tenant));
}

/** A caller can choose the id of an item, so a claim on an item says nothing of a file or a container with that id. */
export function ownersOf(claims: Claims, { name, kind }: SoughtObject): Claim[] {
  return ownersAmong(claims.get(name)).filter((claim) => claim.kind !== 'item' || kind === 'item');
}

function isOwnedBy(tenant: string | undefined, claims: Claims, object: SoughtObject): boolean {
  return ownersOf(claims, object).some((claim) => claim.tenant === (tenant ?? claim.tenant));
}

function isNeeded({ use }: SoughtObject): boolean {
  return use !== 'quoted';
}

function keyOf({ tenant, provider, kind, isMade }: Claim): string {
  return `${tenant} ${provider} ${kind} ${isMade}`;
}

export function claimsOf(name: string, { tenant, kind, providers, isForeign }: FoundObject): Claim[] {
  return providers.map((provider) => {
    return { name, tenant, provider, kind: kind === UNSTORED ? 'response' : kind, isMade: !isForeign };
  });
}

export function ledgerIsBehind(): Error {
  return gatewayError('ledger_unavailable', 'The ledger is behind the log.', { retryAfterSeconds: 1 });
}

export class Owners {
  readonly #index: CellIndex;
  readonly #ledger: Ledger;
  readonly #memory = new LRUCache<string, Claim[]>({
    maxSize: MAX_REMEMBERED_CLAIMS,
    sizeCalculation: (claims) => Math.max(claims.length, 1),
  });

  constructor(index: CellIndex, ledger: Ledger) {
    this.#index = index;
    this.#ledger = ledger;
  }

  has(claim: Claim): boolean {
    return this.#memory.get(claim.name)?.some((known) => keyOf(known) === keyOf(claim)) ?? false;
  }

  /** Gives all the claims on that object that are now known. */
  remember(name: string, claims: Claim[]): Claim[] {
    const known = [...(this.#memory.get(name) ?? []), ...claims];
    const distinct = [...new Map(known.map((claim) => [keyOf(claim), claim])).values()];
    this.#memory.set(name, distinct);
    return distinct;
  }

  /** Throws `CallError` if an object that the vendor would look up might be another tenant's, and that cannot be told. */
  async find(tenant: string | undefined, objects: SoughtObject[]): Promise<Claims> {
    const search = this.#searchOf(tenant, true, objects);
    const lookUp = this.#lookUp(search, objects);
    if (objects.some(isNeeded)) await lookUp;
    else search.isAbandoned = !(await succeedsWithin(lookUp, BRIEF_WAIT_MS));
    return search.claims;
  }

  /** As `find`, but it asks no other tenant's cell, so what it says of others is only what happens to be known. */
  async findOwn(tenant: string, objects: SoughtObject[]): Promise<Claims> {
    const search = this.#searchOf(tenant, false, objects);
    await this.#lookUp(search, objects);
    return search.claims;
  }

  /** For objects that a request can do without knowing: it waits only briefly, and never throws. */
  async tryToFind(tenant: string, objects: SoughtObject[]): Promise<void> {
    const unknown = objects.filter(({ name }) => this.#memory.get(name) === undefined);
    if (unknown.length > 0) await succeedsWithin(this.find(tenant, unknown), BRIEF_WAIT_MS);
  }

  /** The providers that made the object, as far as this process knows. */
  knownMakers(name: string): string[] {
    return ownersAmong(this.#memory.get(name)).map(({ provider }) => provider);
  }

  #searchOf(tenant: string | undefined, isForAnyone: boolean, objects: SoughtObject[]): Search {
    const claims: Claims = new Map();
    for (const { name } of objects) {
      const known = this.#memory.get(name);
      if (known !== undefined) claims.set(name, known);
    }
    return { tenant, isForAnyone, claims };
  }

  /** Memory can only say yes: another replica may have recorded the object a moment ago. */
  async #lookUp(search: Search, objects: SoughtObject[]): Promise<void> {
    const { tenant, isForAnyone, claims } = search;
    const others = (): SoughtObject[] => objects.filter((object) => !isOwnedBy(tenant, claims, object));
    const ownerless = (): SoughtObject[] => objects.filter((object) => !isOwnedBy(undefined, claims, object));
    if (others().length === 0) return;
    const readings: Reading[] = [];
    if (tenant !== undefined)
      readings.push(
        ...(await this.#readCells(claims, others(), async (keys) => [await this.#index.ofTenant(tenant, keys)])),
      );
    if (search.isAbandoned) return;
    if (isForAnyone && ownerless().length > 0)
      readings.push(...(await this.#readCells(claims, ownerless(), (keys) => this.#index.ofEveryone(keys))));
    const lacking = others().filter(({ kind }) => readings.some((reading) => mayLack(reading, kind)));
    if (lacking.length > 0) await this.#askLedger(search, lacking, readings);
    for (const { name } of isForAnyone ? objects.filter(isNeeded) : [])
      if (!claims.has(name)) claims.set(name, this.remember(name, []));
  }

  async #readCells(
    claims: Claims,
    objects: SoughtObject[],
    read: (keys: string[]) => Promise<Reading[]>,
  ): Promise<Reading[]> {
    const names = new Map(objects.map(({ name }) => [keyOfName(name), name]));
    const readings = await read([...names.keys()]);
    for (const found of readings.flatMap((reading) => reading.objects)) {
      const name = names.get(found.key);
      if (name !== undefined) claims.set(name, this.remember(name, claimsOf(name, found)));
    }
    return readings;
  }

  /** An object that is known to be foreign or another's, or that only the cells can have stored, is worth a brief look. */
  async #askLedger(search: Search, objects: SoughtObject[], readings: Reading[]): Promise<void> {
    const { tenant, isForAnyone, claims } = search;
    const isInDoubt = (object: SoughtObject): boolean =>
      isNeeded(object) &&
      (isForAnyone ? !claims.has(object.name) : !isOwnedBy(tenant, claims, object)) &&
      readings.some((reading) => reading.isDown || ledgerSeqFor(reading, object.kind) > 0);
    if (!objects.some(isInDoubt)) {
      if (this.#ledger.ready) await succeedsWithin(this.#readLedger(this.#ledger.sql, claims, objects), BRIEF_WAIT_MS);
      return;
    }
    const decide = async (): Promise<true> => {
      await this.#readLedger(this.#ledger.sql, claims, objects);
      const doubtful = objects.filter(isInDoubt);
      if (doubtful.length > 0) await this.#readCaughtUp(search, doubtful, readings);
      if (objects.some(isInDoubt) && !mayGoByLedger(search, readings)) throw logUnavailable();
      return true;
    };
    if (!(await within(decide(), LEDGER_WAIT_MS))) throw ledgerIsBehind();
  }

  /** Only a ledger that has read all that the cells have dropped can say no. */
  async #readCaughtUp({ claims }: Search, objects: SoughtObject[], readings: Reading[]): Promise<void> {
    const kinds = [...new Set(objects.map(({ kind }) => kind))];
    const seqs: number[] = [];
    for (const reading of readings)
      seqs[reading.partition] = Math.max(
        seqs[reading.partition] ?? 0,
        ...kinds.map((kind) => ledgerSeqFor(reading, kind)),
      );
    const wasRead = await readThrough(this.#ledger.sql, seqs, (snapshot) =>
      this.#readLedger(snapshot, claims, objects),
    );
    if (!wasRead) throw ledgerIsBehind();
  }

  /** A response from before there were notes for them has only its call's row. */
  async #readLedger(sql: Queryable, claims: Claims, objects: SoughtObject[]): Promise<void> {
    const names = objects.map(({ name }) => name);
    const responseIds = objects.filter(({ kind }) => kind === 'response').map(({ id }) => id);
    const found = [...(await findClaims(sql, names)), ...(await findResponseClaims(sql, responseIds))];
    for (const claim of found) claims.set(claim.name, this.remember(claim.name, [claim]));
  }
}

/**
 * While a tenant's own partition is down, its calls are refused unless it has `onLogDown: allow`, and for those the
 * ledger is all that there is to go by. Anybody else waits for the partition that might know better.
 */
function mayGoByLedger({ tenant, isForAnyone }: Search, readings: Reading[]): boolean {
  return (
    !readings.some(({ isDown }) => isDown) || (isForAnyone && tenant !== undefined && readings[0]?.isDown === true)
  );
}
