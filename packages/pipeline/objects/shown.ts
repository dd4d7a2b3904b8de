// Records the objects in what a provider gives outside a model call, such as a response that is read again.
import type { JsonNode } from '../../base/json/node.ts';
import { nameOfObject } from '../../contracts/objects.ts';
import type { DialectName } from '../../dialects/wire.ts';
import type { Services } from '../call.ts';
import { objectsShownIn, type ShownObject } from './made.ts';
import { sought } from './objects.ts';
import type { Claims } from './owners.ts';

function isKnownTo(tenant: string, claims: Claims, id: string): boolean {
  return claims.get(nameOfObject(id))?.some((claim) => claim.tenant === tenant) ?? false;
}

function wasForeignTo(tenant: string, claims: Claims, id: string | undefined): boolean {
  return claims.get(nameOfObject(id ?? ''))?.some((claim) => claim.tenant === tenant && !claim.isMade) ?? false;
}

/** A list shows the caller's own input too, whose ids the caller may have chosen. */
async function unclaimed({ objects }: Pick<Services, 'objects'>, listed: ShownObject[]): Promise<ShownObject[]> {
  const claimed = await objects.isClaimed(
    'item',
    listed.map(({ id }) => id),
  );
  return listed.filter(({ id }) => !claimed.has(id));
}

/**
 * Takes whole answers, events of a stream, single items, or lists of items. Await it before the caller sees them. It writes
 * nothing for what is on record already. Throws `CallError`.
 */
export async function recordShown(
  services: Pick<Services, 'objects'>,
  tenant: string,
  provider: string,
  dialect: DialectName,
  jsons: JsonNode[],
): Promise<void> {
  const { objects } = services;
  const shown = [
    ...new Map(jsons.flatMap((json) => objectsShownIn(dialect, json)).map((each) => [each.id, each])).values(),
  ];
  // A repeated note does no harm, so only a container is worth waiting for: the tenant may merely have used it.
  const wanted = shown.map(({ kind, id }) => ({ ...sought(kind, id), use: 'quoted' as const }));
  const containers = shown.flatMap(({ kind, id, containerId }) => (kind === 'container' ? id : (containerId ?? [])));
  const claims = await objects.owners.findOwn(tenant, [...wanted, ...containers.map((id) => sought('container', id))]);
  const fresh = shown.filter(
    ({ id, containerId }) => !isKnownTo(tenant, claims, id) && !wasForeignTo(tenant, claims, containerId),
  );
  const listed = await unclaimed(
    services,
    fresh.filter(({ isListed }) => isListed),
  );
  await objects.record(tenant, provider, [...fresh.filter(({ isListed }) => !isListed), ...listed]);
}
