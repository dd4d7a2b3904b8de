import { createHash } from 'node:crypto';
import { portableToolId } from '../shared/tools.ts';
import type { WireTarget } from '../wire.ts';

/** The id itself if the target takes it, and otherwise one that depends on nothing else. */
export function toolIdFor({ profile: { toolIdLength } }: WireTarget, id: string): string {
  if (toolIdLength === undefined) return portableToolId(id);
  if (id.length === toolIdLength && /^[A-Za-z0-9]+$/.test(id)) return id;
  return createHash('sha512').update(id).digest('base64').replace(/[+/]/g, '').slice(0, toolIdLength);
}
