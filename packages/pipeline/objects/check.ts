// Checks the ids in what a caller sends to a provider's account.
import { gatewayError } from '../../base/errors.ts';
import { isRecord, JsonNode } from '../../base/json/node.ts';
import type { DialectName } from '../../dialects/wire.ts';
import type { Services } from '../call.ts';
import { type NamedObject, objectsNamedIn } from './named.ts';
import type { Claims } from './owners.ts';
import { placesFor } from './targets.ts';

/** Nothing makes an object of any other kind through the gateway, so those are foreign without a look-up. */
const MADE_KINDS = new Set(['item', 'container', 'file', 'audio', 'message', 'conversation']);

function isOwnable({ kind }: NamedObject): boolean {
  return MADE_KINDS.has(kind);
}

export function claimsOn(
  { objects }: Pick<Services, 'objects'>,
  tenant: string,
  named: NamedObject[],
): Promise<Claims> {
  return objects.owners.find(tenant, named.filter(isOwnable));
}

/**
 * For a JSON body that goes to one provider without passing the pipeline, such as a conversation's items. Throws
 * `CallError` as a model call with the same ids would.
 */
export async function checkNamed(
  services: Pick<Services, 'objects' | 'current'>,
  tenant: string,
  providerName: string,
  dialect: DialectName,
  body: Buffer | string,
): Promise<void> {
  const json = JsonNode.tryParse(body.toString());
  if (json === undefined || !isRecord(json.value))
    throw gatewayError('invalid_request', 'The body is not a JSON object.');
  const named = objectsNamedIn(dialect, json);
  if (named.length === 0) return;
  const { config } = services.current;
  const provider = config.providers[providerName];
  const places = provider === undefined ? [] : [{ providerName, provider }];
  placesFor({ config, tenant, claims: await claimsOn(services, tenant, named) }, places, named);
}
