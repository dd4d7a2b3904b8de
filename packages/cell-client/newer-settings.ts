/** Keeps settings that need rules 2 from a partition that does not have them yet. */
import { gatewayError } from '../base/errors.ts';
import { sleep } from '../base/waiting.ts';
import type { Change } from '../contracts/commands.ts';
import type { CellClient } from './client.ts';
import type { Directory } from './directory.ts';

/** A partition that switches by itself does so as its owner starts, which may be just now. */
const LOOKS = 20;
const LOOK_AGAIN_MS = 100;

/** Each stored field, with the setting as it is written. */
const NEWER_SETTINGS = {
  isRolling: 'reserve: rolling',
  maxWaitMs: 'maxWait',
  refusesUnpriced: 'onUnpriced: refuse',
  user: 'user',
  priority: 'priority',
};

function newerSettingsIn(change: Change): string[] {
  if (change.kind === 'prices') return ['a price table'];
  const settings = 'settings' in change ? change.settings : null;
  return Object.entries(NEWER_SETTINGS).flatMap(([field, name]) =>
    settings && field in settings ? `\`${name}\`` : [],
  );
}

/** Throws `conflict` if the cell's rules cannot hold the change. */
export async function requireRulesFor(
  { client, directory }: { client: CellClient; directory: Directory },
  cell: string,
  change: Change,
): Promise<void> {
  const names = newerSettingsIn(change);
  for (let looks = 0; names.length > 0 && !client.rulesOf(cell).metersUsage; looks++) {
    if (looks === LOOKS) {
      throw gatewayError(
        'conflict',
        `${cell} cannot have ${names.join(', ')} under this cluster's present rules. Leave that out until every process is new and \`tollgate upgrade\` has run.`,
      );
    }
    if (looks > 0) await sleep(LOOK_AGAIN_MS);
    // The reply shows that the partition has an owner.
    await client.read(cell, { kind: 'head' });
    await directory.catchUp();
  }
}
