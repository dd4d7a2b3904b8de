import { pathToFileURL } from 'node:url';

/** The simulation runs built code. A planted bug lives in a copy of the build, which this variable names. */
const folder = process.env.TOLLGATE_SIMULATED_BUILD;
const build = folder ? pathToFileURL(`${folder}/`) : new URL('../../dist/', import.meta.url);

function load(module: string) {
  return import(new URL(`${module}.js`, build).href);
}

export const { startDecider } = await load('services/decider/index');
export const { Reservation } = await load('packages/pipeline/attempt/reservation');
export const { CellClient } = await load('packages/cell-client/client');
export const { configure } = await load('packages/cell-client/cells');
export const { Directory } = await load('packages/cell-client/directory');
export const { entriesOf } = await load('packages/ledger/projection/entries');
export const { LogUnavailableError, MissingOffsetError } = await load('packages/log/log');
export const { handleCommand } = await load('packages/cells/partition');
export const { initialState } = await load('packages/cells/state');
export const { partitionOf } = await load('packages/contracts/cell-ids');
export const { readCommand } = await load('packages/contracts/read-command');
export const { sleep } = await load('packages/base/waiting');
