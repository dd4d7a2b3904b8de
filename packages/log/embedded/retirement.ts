import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { OperatorError } from '../../base/errors.ts';

/** A data folder that holds this file must not be served. Its text says why. */
export const RETIREMENT_FILE = 'DO-NOT-SERVE';

export function retirementOf(dataDir: string): string | undefined {
  try {
    return readFileSync(join(dataDir, RETIREMENT_FILE), 'utf8').trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

export function refuseIfRetired(dataDir: string): void {
  const reason = retirementOf(dataDir);
  if (reason !== undefined) throw new OperatorError(`The log in ${dataDir} is not in service. ${reason}`);
}
