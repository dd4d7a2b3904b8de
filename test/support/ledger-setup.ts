import { setFlagsFromString } from 'node:v8';
import { prepareLedger } from '../ledger/prepared.ts';

/** Makes the empty ledger that the tests copy, so that the workers do not each make one. */
export default async function setup(): Promise<void> {
  // Optimising PGlite's code takes more CPU than this one start earns back.
  setFlagsFromString('--liftoff-only');
  await prepareLedger();
}
