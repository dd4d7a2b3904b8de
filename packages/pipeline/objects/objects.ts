// Says which tenant and which provider's account each file, batch, response or other object belongs to.
import { type CallError, gatewayError } from '../../base/errors.ts';
import { cleanLabel } from '../../base/text.ts';
import { succeedsWithin } from '../../base/waiting.ts';
import { tenantCell } from '../../contracts/cell-ids.ts';
import {
  detailsOfObjects,
  nameOfObject,
  OBJECTS_NOTE,
  recordedConversationId,
  type VendorObject,
} from '../../contracts/objects.ts';
import type { Claim } from '../../ledger/objects.ts';
import { logUnavailable } from '../refusals.ts';
import { type ObjectParts, Owners, ownersAmong } from './owners.ts';

/** This many of the longest ids stay far below the size of a command. */
const OBJECTS_IN_A_NOTE = 100;

/** Stands for the provider of an object that the gateway keeps itself. No provider can have this name. */
export const KEPT_BY_GATEWAY = '(gateway)';

/** Another tenant's object, a foreign one and one that never existed all get these words. */
export function objectNotFound(kind: string, id: string, param?: string): CallError {
  return gatewayError('not_found', `This tenant has no ${kind} "${cleanLabel(id)}".`, { param });
}

function recordedId(kind: string, id: string): string {
  return kind === 'conversation' ? recordedConversationId(id) : id;
}

export class Objects {
  readonly owners: Owners;
  readonly #parts: ObjectParts;

  constructor(parts: ObjectParts) {
    this.#parts = parts;
    this.owners = new Owners(parts);
  }

  /** Durable when it resolves, so call it before the caller can learn an id. Throws `CallError` while the log is down. */
  async record(tenant: string, provider: string, objects: VendorObject[]): Promise<void> {
    const { client } = this.#parts;
    const noted = objects.map(({ kind, id }) => ({ kind, id: recordedId(kind, id), isMade: true }));
    const notes: Promise<void>[] = [];
    for (let start = 0; start < noted.length; start += OBJECTS_IN_A_NOTE) {
      const details = detailsOfObjects(provider, noted.slice(start, start + OBJECTS_IN_A_NOTE));
      notes.push(client.tell<'Note'>(tenantCell(tenant), { type: 'Note', kind: OBJECTS_NOTE, details }));
    }
    if (!(await succeedsWithin(Promise.all(notes), client.waitMs))) throw logUnavailable();
    for (const name of noted.map(({ id }) => nameOfObject(id)))
      this.owners.remember(name, [{ name, tenant, provider, isMade: true }]);
  }

  /** Throws `not_found` unless the object is the tenant's own. `param` is the field that named it. */
  async providerOf(tenant: string, kind: string, id: string, param?: string): Promise<string> {
    const own = (await this.#ownersOf(tenant, kind, [id]))[0]?.find((claim) => claim.tenant === tenant);
    const provider =
      own?.provider ??
      (kind === 'response' ? (await this.#parts.ledger.findResponse(tenant, id))?.provider : undefined);
    if (provider === undefined) throw objectNotFound(kind, id, param);
    return provider;
  }

  async ownedAmong(tenant: string, kind: string, ids: string[]): Promise<Set<string>> {
    const owners = await this.#ownersOf(tenant, kind, ids);
    return new Set(ids.filter((_, index) => owners[index]?.some((claim) => claim.tenant === tenant)));
  }

  /** The ids that any tenant owns. */
  async isClaimed(kind: string, ids: string[]): Promise<Set<string>> {
    const owners = await this.#ownersOf('', kind, ids);
    return new Set(ids.filter((_, index) => owners[index]?.length));
  }

  /** The providers at which the tenant has made an object of this kind. */
  async providersWith(tenant: string, kind: string): Promise<string[]> {
    await this.#ownersOf(tenant, kind, [this.#parts.client.newId()]);
    const rows = await this.#parts.ledger.sql.query<{ provider: string }>(
      'SELECT DISTINCT provider FROM ledger_objects WHERE tenant = $1 AND kind = $2 AND is_made ORDER BY provider',
      [tenant, kind],
    );
    return rows.map(({ provider }) => provider).filter((provider) => provider !== KEPT_BY_GATEWAY);
  }

  async #ownersOf(tenant: string, kind: string, ids: string[]): Promise<Claim[][]> {
    const named = ids.map((id) => ({ name: nameOfObject(recordedId(kind, id)), use: 'required' as const }));
    const claims = await this.owners.find(tenant, named);
    return named.map(({ name }) => ownersAmong(claims.get(name)));
  }
}
