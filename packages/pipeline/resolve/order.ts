import { hash } from 'node:crypto';
import type { CallLabels } from '../../contracts/calls.ts';
import type { Target } from './routes.ts';

const HASH_BYTES = 6;

/** Between 0 and 1, and never either. */
function fractionOf(text: string): number {
  return (hash('sha256', text, 'buffer').readUIntBE(0, HASH_BYTES) + 0.5) / 256 ** HASH_BYTES;
}

/**
 * Weighted rendezvous hashing: each target draws an exponential time for the subject, and the earliest goes first.
 * It needs no shared state, and raising one target's weight moves subjects only to that target.
 */
function shuffled(targets: Target[], subject: string): Target[] {
  const draws = targets
    .flatMap((each) => {
      const { weight, cheap = false } = each.target;
      return weight ? { each, cheap, time: -Math.log(fractionOf(`${subject}\n${each.id}`)) / weight } : [];
    })
    // A cascade's cheap targets are listed first, and share traffic only among themselves.
    .sort((one, other) => Number(other.cheap) - Number(one.cheap) || one.time - other.time);
  return targets.map((each) => (each.target.weight ? (draws.shift()?.each ?? each) : each));
}

/** Weighted targets swap places by the caller's session. A retired one is left out, unless nothing else is left. */
export function inOrder(targets: Target[], aliasName: string, labels: CallLabels): Target[] {
  const now = Date.now();
  const live = targets.filter(({ target }) => target.weight !== 0);
  const current = live.filter(({ target }) => now < (target.retiresAt ?? Infinity));
  const subject = labels.session ?? labels.user ?? labels.run ?? labels.requestId;
  return shuffled(current.length > 0 ? current : live, `${labels.tenant}\n${aliasName}\n${subject}`);
}
