// Knows whose each object is, from this process's memory where that is enough, and otherwise from the ledger.
import { LRUCache } from 'lru-cache';
import { gatewayError } from '../../base/errors.ts';
import { succeedsWithin, within } from '../../base/waiting.ts';
import type { Cells } from '../../cell-client/cells.ts';
import type { Ledger } from '../../ledger/index.ts';
import { type Claim, findClaims } from '../../ledger/objects.ts';
import { readFresh } from '../../ledger/reports/freshness.ts';

interface NamedObject {
  name: string;
  use: 'quoted' | 'recalled' | 'required';
}

export interface ObjectParts extends Pick<Cells, 'client'> {
  ledger: Ledger;
}

const MAX_REMEMBERED_CLAIMS = 100_000;

/** An object that a request only quotes is not worth a longer wait. */
const QUOTED_WAIT_MS = 1_000;
const LOOK_UP_WAIT_MS = 10_000;

/** The claims on each object, by its name. An empty list means that the object is known to be foreign. */
export type Claims = Map<string, Claim[]>;

/** A tenant that has used an object while it was foreign does not own it, whatever an answer showed later. */
export function ownersAmong(claims: Claim[] = []): Claim[] {
  const users = new Set(claims.filter(({ isMade }) => !isMade).map(({ tenant }) => tenant));
  return claims.filter(({ tenant }) => !users.has(tenant));
}

function isOwnedBy(tenant: string, claims: Claim[] | undefined): boolean {
  return ownersAmong(claims).some((claim) => claim.tenant === tenant);
}

function isForeign(claims: Claim[] | undefined): boolean {
  return claims !== undefined && ownersAmong(claims).length === 0;
}

function keyOf({ tenant, provider, isMade }: Claim): string {
  return `${tenant} ${provider} ${isMade}`;
}

function ledgerIsBehind(): Error {
  return gatewayError('ledger_unavailable', 'The ledger is behind the log.', { retryAfterSeconds: 1 });
}

export class Owners {
  readonly #services: ObjectParts;
  readonly #memory = new LRUCache<string, Claim[]>({
    maxSize: MAX_REMEMBERED_CLAIMS,
    sizeCalculation: (claims) => Math.max(claims.length, 1),
  });
  #runningCatchUp: Promise<unknown> = Promise.resolve();
  #nextCatchUp: Promise<void> | undefined;

  constructor(services: ObjectParts) {
    this.#services = services;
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

  /** Throws `ledger_unavailable` if an object that the vendor would look up might be another tenant's. */
  async find(tenant: string, objects: NamedObject[]): Promise<Claims> {
    const claims: Claims = new Map();
    for (const { name } of objects) {
      const known = this.#memory.get(name);
      if (known !== undefined) claims.set(name, known);
    }
    const others = objects.filter(({ name }) => !isOwnedBy(tenant, claims.get(name)));
    if (others.length === 0) return claims;
    const isNeeded = others.some(({ name, use }) => use !== 'quoted' && !isForeign(claims.get(name)));
    if (!isNeeded && !this.#services.ledger.ready) return claims;
    const lookUp = this.#lookUp(tenant, others, claims).then(() => true);
    if (!isNeeded) await within(lookUp, QUOTED_WAIT_MS).catch(() => {});
    else if (!(await within(lookUp, LOOK_UP_WAIT_MS))) throw ledgerIsBehind();
    return claims;
  }

  /** For objects that a request can do without knowing: it waits only briefly, and never throws. */
  async tryToFind(tenant: string, objects: NamedObject[]): Promise<void> {
    const unknown = objects.filter(({ name }) => this.#memory.get(name) === undefined);
    if (unknown.length === 0 || !this.#services.ledger.ready) return;
    await succeedsWithin(this.#lookUp(tenant, unknown, new Map()), QUOTED_WAIT_MS);
  }

  /** The providers that made the object, as far as this process knows. */
  knownMakers(name: string): string[] {
    return ownersAmong(this.#memory.get(name)).map(({ provider }) => provider);
  }

  /** Another replica may have made an object a moment ago, so only a ledger that has caught up can say no. */
  async #lookUp(tenant: string, objects: NamedObject[], claims: Claims): Promise<void> {
    await this.#read(objects, claims);
    const doubtful = objects.filter(({ name, use }) => {
      const known = claims.get(name);
      return known === undefined ? use !== 'quoted' : !isOwnedBy(tenant, known) && !isForeign(known);
    });
    if (doubtful.length === 0) return;
    await this.#catchUp();
    await this.#read(doubtful, claims);
    for (const { name } of doubtful) if (!claims.has(name)) claims.set(name, this.remember(name, []));
  }

  async #read(objects: NamedObject[], claims: Claims): Promise<void> {
    const names = objects.map(({ name }) => name);
    const found: Claims = new Map();
    for (const claim of await findClaims(this.#services.ledger.sql, names)) {
      if (!found.has(claim.name)) found.set(claim.name, []);
      found.get(claim.name)?.push(claim);
    }
    for (const [name, stored] of found) claims.set(name, this.remember(name, stored));
  }

  /** It asks every partition of the log, so the requests that arrive during one catch-up share the next. */
  #catchUp(): Promise<void> {
    const { ledger, client } = this.#services;
    this.#nextCatchUp ??= this.#runningCatchUp.then(async () => {
      this.#nextCatchUp = undefined;
      const lag = await readFresh(
        ledger.sql,
        () => client.heads(),
        async (_, freshness) => freshness.lag,
      );
      // While the log is down its end is not known, and the ledger is all that there is to go by.
      if (lag !== undefined && lag > 0) throw ledgerIsBehind();
    });
    this.#runningCatchUp = this.#nextCatchUp.catch(() => {});
    return this.#nextCatchUp;
  }
}
