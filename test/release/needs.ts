import type { Need } from '../support/tiers.ts';
import { missingHistory, type Release } from './install.ts';

/** A suite that installs a release needs its commit. */
export function gitHistoryOf(release: Release): Need {
  const missing = missingHistory(release);
  return { isMet: () => missing === undefined, advice: missing ?? '' };
}
