import { Command } from 'commander';
import { wholeNumber } from '../chaos/flags.ts';
import { seconds } from '../chaos/report.ts';
import { ask } from '../support/cases.ts';
import { GatewayProcess } from '../support/gateway.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { times, until } from '../support/waiting.ts';
import { historyConfig, makeHistory, stopWhenLedgerIsCurrent, TENANT, WAIT_LIMIT_MS } from './history.ts';
import { spreadOf } from './statistics.ts';

const MAX_RATIO = 2;

/** Two events each, which is just short of the next snapshot: the most that a start has to replay. */
const CALLS_BEFORE_KILL = 4_500;

const { events, rounds } = new Command('npm run bench:start-up --')
  .description("Times an embedded gateway's start with a long history, against one a tenth as long.")
  .option('--events <count>', 'in the longer history', wholeNumber(10_000, 20_000_000), 1_000_000)
  .option('--rounds <count>', 'starts of each kind', wholeNumber(1, 99), 3)
  .parse()
  .opts<{ events: number; rounds: number }>();

const mock = await startMockProvider();
const config = historyConfig(mock);

/** From the start of the process to its first answered call, and to `/readyz`, which also waits for the ledger. */
async function timeStart(dataDir: string): Promise<{ gateway: GatewayProcess; timesMs: number[] }> {
  const startedAt = performance.now();
  const gateway = new GatewayProcess({ config, dataDir });
  const isAnswering = async (): Promise<boolean> => gateway.url !== '' && (await ask(gateway, TENANT)).status === 200;
  const waits = [until('an answer', isAnswering, WAIT_LIMIT_MS), gateway.ready()];
  return { gateway, timesMs: await Promise.all(waits.map((wait) => wait.then(() => performance.now() - startedAt))) };
}

async function timeRound(dataDir: string): Promise<number[]> {
  const clean = await timeStart(dataDir);
  await times(CALLS_BEFORE_KILL, () => ask(clean.gateway, TENANT), 64);
  mock.requests.length = 0;
  await clean.gateway.kill();
  const killed = await timeStart(dataDir);
  await stopWhenLedgerIsCurrent(killed.gateway);
  return [...clean.timesMs, ...killed.timesMs];
}

const folders = [await makeHistory(config, events / 10), await makeHistory(config, events)];
const samples: number[][][] = [[], []];
for (let round = 0; round < rounds; round++) {
  for (const [size, dataDir] of folders.entries()) samples[size].push(await timeRound(dataDir));
}
await mock.close();

console.log(`| Median of ${rounds} | ${events / 10} events | ${events} events | Ratio |\n|---|---|---|---|`);
const measures = ['SIGTERM', 'kill -9'].flatMap((stop) => [`First answer after ${stop}`, `Ready after ${stop}`]);
for (const [index, measure] of measures.entries()) {
  const [shortMs, longMs] = samples.map((ofSize) => spreadOf(ofSize.map((round) => round[index])).median);
  console.log(`| ${measure} | ${seconds(shortMs)} | ${seconds(longMs)} | ${(longMs / shortMs).toFixed(2)} |`);
  if (longMs > MAX_RATIO * shortMs) process.exitCode = 1;
}
