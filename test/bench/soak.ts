import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { wholeNumber } from '../chaos/flags.ts';
import { ask, configOf, outcomeOf } from '../support/cases.ts';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { residentBytes } from '../support/processes.ts';
import { until } from '../support/waiting.ts';

const MINUTE_MS = 60_000;
const PACE_MS = 100;
const MAX_RUNNING_CALLS = 1_000;
const MAX_GROWTH = 0.1;

const LIMITS = [
  { window: 'minute', usd: 10_000 },
  { scope: 'user', window: 'minute', usd: 1 },
  { scope: 'run', window: 'minute', calls: 10 },
];

/** Loaded into the gateway, which then prints its live heap at SIGUSR2. */
const HEAP_PROBE = `
  import { isMainThread } from 'node:worker_threads';
  if (isMainThread) process.on('SIGUSR2', () => (gc(), gc(), console.log('heap', process.memoryUsage().heapUsed)));`;

async function heapBytes(gateway: GatewayProcess): Promise<number> {
  const seen = gateway.stdout.length;
  gateway.signal('SIGUSR2');
  return Number((await until('the heap', () => /heap (\d+)\n/.exec(gateway.stdout.slice(seen))))[1]);
}

function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

const { minutes, rate } = new Command('npm run soak --')
  .description('Sends an embedded gateway calls that each have a new user and a new run, and watches its heap.')
  .option('--minutes <count>', 'how long; the end is compared with the middle', wholeNumber(2, 1_440), 20)
  .option('--rate <count>', 'calls a second', wholeNumber(1, 5_000), 100)
  .parse()
  .opts<{ minutes: number; rate: number }>();

const mock = await startMockProvider();
const gateway = await spawnGateway({
  config: configOf(mock, { soak: { limits: LIMITS } }),
  nodeArgs: ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(HEAP_PROBE)}`],
});
const counts = { sent: 0, answered: 0, failed: 0 };

async function call(serial: number): Promise<void> {
  const headers = { 'x-tollgate-user': `user-${serial}`, 'x-tollgate-run': `run-${serial}` };
  const outcome = await ask(gateway, 'soak', { max_tokens: 200, stream: serial % 4 === 0 }, headers).then(
    outcomeOf,
    String,
  );
  if (outcome === 'ok') counts.answered++;
  else if (counts.failed++ === 0) console.log(`The first failure: ${outcome}`);
}

const startedAt = performance.now();
const heaps: number[] = [];
for (let minute = 1; minute <= minutes; minute++) {
  while (performance.now() - startedAt < minute * MINUTE_MS) {
    const due = ((performance.now() - startedAt) / 1_000) * rate;
    while (counts.sent < due && counts.sent - counts.answered - counts.failed < MAX_RUNNING_CALLS)
      void call(counts.sent++);
    mock.requests.length = 0;
    await sleep(PACE_MS);
  }
  heaps[minute] = await heapBytes(gateway);
  const memory = `heap ${megabytes(heaps[minute])}, resident ${megabytes(residentBytes(gateway.pid))}`;
  console.log(`minute ${minute}: ${memory}, ${counts.answered} calls answered, ${counts.failed} failed`);
}
await gateway.stop();
await mock.close();

const middle = Math.floor(minutes / 2);
const growth = heaps[minutes] / heaps[middle] - 1;
const hasPassed = growth <= MAX_GROWTH && counts.failed === 0;
console.log(
  `${hasPassed ? 'PASSED' : 'FAILED'}: the heap changed by ${(growth * 100).toFixed(1)}% from minute ${middle} to ${minutes}`,
);
process.exitCode = hasPassed ? 0 : 1;
