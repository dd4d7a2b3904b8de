import { countRecords, verifyChains } from '../../packages/audit/chains.ts';
import { partitionOf } from '../../packages/contracts/cell-ids.ts';
import type { Command as CellCommand } from '../../packages/contracts/commands.ts';
import type { EventRecord } from '../../packages/contracts/events.ts';
import { openEmbeddedLog } from '../../packages/log/embedded/index.ts';
import type { Log, NewRecord } from '../../packages/log/log.ts';
import { startDecider } from '../../services/decider/index.ts';
import { untilLedgerIsCurrent } from '../operations/ledger-lag.ts';
import { ask, configOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { type GatewayProcess, spawnGateway, startGateway } from '../support/gateway.ts';
import type { MockProvider } from '../support/mock-provider.ts';
import { readAll, recordingLogger } from '../support/services-log.ts';
import { until } from '../support/waiting.ts';

export const TENANT = 'history';
export const WAIT_LIMIT_MS = 1_800_000;
const HISTORY_CALL_EVERY_MS = 10;
const CALLS_PER_APPEND = 500;

export function historyConfig(mock: MockProvider): object {
  return configOf(mock, { [TENANT]: { limits: [{ window: 'total', usd: 1_000_000 }] } });
}

/** The Reserve and the Settle of the one call in the log. */
async function commandsOfCall(log: Log, partition: number): Promise<CellCommand[]> {
  const records = (await readAll(log, 'events', partition)).map(({ value }): EventRecord => JSON.parse(value));
  return records.flatMap(({ command }) => (command.type === 'Reserve' || command.type === 'Settle' ? command : []));
}

/** Has the real decider decide copies of that call, which is far quicker than sending them over HTTP. */
async function repeatCall(dataDir: string, calls: number): Promise<number> {
  const logger = recordingLogger();
  const log = await openEmbeddedLog({ dataDir, logger });
  const partition = partitionOf(`tenant:${TENANT}`, log.installation.partitions);
  const templates = await commandsOfCall(log, partition);
  let sentAt = templates[1].sentAt;
  const decider = await startDecider({ log, logger, now: () => sentAt });
  const copyOfCall = (serial: number): NewRecord[] => {
    sentAt += HISTORY_CALL_EVERY_MS;
    const changes = { id: `history-${serial}`, sentAt, replyTo: undefined };
    return templates.map((command) => ({ key: command.cell, value: JSON.stringify({ ...command, ...changes }) }));
  };
  for (let done = 0; done < calls; done += CALLS_PER_APPEND) {
    const batch = Array.from({ length: CALLS_PER_APPEND }, (_, index) => copyOfCall(done + index)).flat();
    const { offset } = await log.append('commands', partition, batch);
    await until('the decider', () => (decider.positions().get(partition) ?? 0) >= offset, WAIT_LIMIT_MS);
  }
  await until('the last events', async () => (await log.bounds('events', partition)).end >= 2 * calls, WAIT_LIMIT_MS);
  await decider.stop();
  return countRecords(await verifyChains(log).finally(() => log.close()));
}

export async function stopWhenLedgerIsCurrent(gateway: GatewayProcess): Promise<void> {
  await untilLedgerIsCurrent(gateway, WAIT_LIMIT_MS);
  await gateway.stop();
}

/** The data folder of a stopped embedded gateway, with that many events and their ledger. */
export async function makeHistory(config: object, eventCount: number): Promise<string> {
  const calls = Math.ceil(eventCount / 2);
  const clock = testClock(new Date(Date.now() - calls * HISTORY_CALL_EVERY_MS - 60_000).toISOString());
  const first = await startGateway({ config, clock });
  await ask(first, TENANT);
  await first.stop();
  const records = await repeatCall(first.dataDir, calls);
  await stopWhenLedgerIsCurrent(await spawnGateway({ config, dataDir: first.dataDir }));
  console.error(`Made a log of ${records} events, and its ledger`);
  return first.dataDir;
}
