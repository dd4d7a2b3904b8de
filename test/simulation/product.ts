// All that the simulation uses of the product. A copy of this file is the entry point of each patched build.

export { configure } from '../../packages/cell-client/cells.ts';
export { CellClient } from '../../packages/cell-client/client.ts';
export { Directory } from '../../packages/cell-client/directory.ts';
export { upgradeRules } from '../../packages/cell-client/upgrade.ts';
export { handleCommand } from '../../packages/cells/partition.ts';
export { initialState } from '../../packages/cells/state.ts';
export { currentForm, readCommand } from '../../packages/contracts/read-command.ts';
export { RULES_VERSION } from '../../packages/contracts/rules.ts';
export { LogUnavailableError, MissingOffsetError } from '../../packages/log/log.ts';
export { JobService } from '../../packages/pipeline/jobs/jobs.ts';
export { startDecider } from '../../services/decider/index.ts';
export { reserve } from './attempt.ts';
