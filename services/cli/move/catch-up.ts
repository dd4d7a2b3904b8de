import { type ChainEnds, verifyChains } from '../../../packages/audit/chains.ts';
import { OperatorError } from '../../../packages/base/errors.ts';
import type { Logger } from '../../../packages/base/logger.ts';
import { sleep } from '../../../packages/base/waiting.ts';
import type { Ledger } from '../../../packages/ledger/index.ts';
import { readPositions } from '../../../packages/ledger/projection/positions.ts';
import type { Log } from '../../../packages/log/log.ts';
import { startDecider } from '../../decider/index.ts';
import { startProjector } from '../../projector/index.ts';

const POLL_MS = 100;
const MAX_DECIDING_ROUNDS = 3;
const RECOVERY_LIMIT_MS = 30 * 60_000;
const LEDGER_STALL_MS = 120_000;

async function runDecider(log: Log, logger: Logger): Promise<void> {
  let hasHalted = false;
  const error: Logger['error'] = (fields, message) => {
    hasHalted = true;
    logger.error(fields, message);
  };
  const decider = await startDecider({ log, logger: Object.assign(Object.create(logger), { error }) });
  const deadline = performance.now() + RECOVERY_LIMIT_MS;
  while (!decider.ready && !hasHalted && performance.now() < deadline) await sleep(POLL_MS);
  await decider.stop();
  if (hasHalted) throw new OperatorError('A partition cannot be decided, for the cause above, so nothing was moved');
}

async function isAllDecided(log: Log, ends: ChainEnds): Promise<boolean> {
  for (const [partition, newest] of ends.entries()) {
    if ((await log.bounds('commands', partition)).end !== (newest?.offset ?? -1) + 1) return false;
  }
  return true;
}

/** `commands` does not move, so each one, such as a settlement just before a crash, must first be in `events`. */
export async function decideEverything(log: Log, logger: Logger): Promise<ChainEnds> {
  for (let round = 0; round < MAX_DECIDING_ROUNDS; round++) {
    await runDecider(log, logger);
    const ends = await verifyChains(log);
    if (await isAllDecided(log, ends)) return ends;
  }
  throw new OperatorError('Some commands could not be decided, so nothing was moved. Check the disk, and try again');
}

async function recordsBehind(ledger: Ledger, ends: ChainEnds): Promise<number> {
  const reached = new Map((await readPositions(ledger.sql)).map(({ partition, seq }) => [partition, seq]));
  return ends.reduce((sum, end, partition) => sum + Math.max(0, (end?.seq ?? 0) - (reached.get(partition) ?? 0)), 0);
}

/** Runs a projector until the ledger has the records up to `ends`. */
export async function fillLedger(log: Log, ledger: Ledger, ends: ChainEnds, logger: Logger): Promise<void> {
  const projector = await startProjector({ log, ledger, logger });
  try {
    let least = Infinity;
    for (let movedAt = performance.now(); performance.now() - movedAt < LEDGER_STALL_MS; await sleep(POLL_MS)) {
      const behind = await recordsBehind(ledger, ends).catch(() => least);
      if (behind === 0) return;
      if (behind < least) [least, movedAt] = [behind, performance.now()];
    }
  } finally {
    await projector.stop();
  }
  throw new OperatorError('The history is in Kafka, but the ledger is not filling. Run this again, or start a gateway');
}
