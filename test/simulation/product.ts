// All that the simulation uses of the product. A copy of this file is the entry point of each patched build.
import type { Cells } from '../../packages/cell-client/cells.ts';
import { Reservation } from '../../packages/pipeline/attempt/reservation.ts';
import { Unheld } from '../../packages/pipeline/attempt/unheld.ts';

export { configure } from '../../packages/cell-client/cells.ts';
export { CellClient } from '../../packages/cell-client/client.ts';
export { Directory } from '../../packages/cell-client/directory.ts';
export { handleCommand } from '../../packages/cells/partition.ts';
export { initialState } from '../../packages/cells/state.ts';
export { readCommand } from '../../packages/contracts/read-command.ts';
export { LogUnavailableError, MissingOffsetError } from '../../packages/log/log.ts';
export { startDecider } from '../../services/decider/index.ts';

/** Takes one attempt's hold as the pipeline does. Gives nothing if a cell refuses. */
export async function reserve(cells: Cells, call, target, exchange) {
  const hold = await new Reservation(cells, call, target, exchange).take();
  return 'code' in hold ? undefined : { hold, isUnreserved: hold instanceof Unheld };
}
