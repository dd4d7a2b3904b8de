/** One partition, a provider that takes 1 s, and `concurrency: 200`: results a second, and memory by backlog. */
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { idsOf, Topics } from '../producers/topics.ts';
import { configOf } from '../support/cases.ts';
import { spawnGateway } from '../support/gateway.ts';
import { answer, startMockProvider } from '../support/mock-provider.ts';
import { residentBytes } from '../support/processes.ts';
import { until } from '../support/waiting.ts';
import { cpuMicroseconds } from './cpu.ts';
import { Services } from './services.ts';

const NAME = 'bench';
const PROVIDER_MS = 1_000;
const CONCURRENCY = 200;
const WARM_UP_MS = 5_000;
const WANTED_PER_SECOND = 180;
/** Allows for the garbage collector's timing. */
const MOST_GROWTH = 1.25;
const PADDING = 'x'.repeat(900);

const { values } = parseArgs({
  options: { seconds: { type: 'string', default: '20' }, backlogs: { type: 'string', default: '10000,200000' } },
});
const seconds = Number(values.seconds);
const backlogs = values.backlogs.split(',').map(Number);
if (!(seconds >= 1 && backlogs.every((backlog) => backlog >= (seconds + 10) * CONCURRENCY))) {
  throw new Error(`--seconds must be at least 1, and each of --backlogs at least (seconds + 10) × ${CONCURRENCY}`);
}

async function measure(services: Services, backlog: number) {
  const { cluster } = await services.freshCluster();
  const mock = await startMockProvider((request, response) =>
    sleep(PROVIDER_MS).then(() => answer()(request, response)),
  );
  const topics = new Topics(cluster);
  await topics.open({ [NAME]: {} });
  await topics.request(NAME, idsOf(NAME, backlog), { padding: PADDING });
  const intake = topics.intake(NAME, { concurrency: CONCURRENCY });
  const gateway = await spawnGateway({ config: { ...configOf(mock, { [NAME]: {} }), intakes: [intake] }, cluster });
  const succeeded = () => topics.results(NAME).filter(({ value }) => value.response?.status_code === 200).length;
  try {
    await until('the first result', succeeded);
    await sleep(WARM_UP_MS);
    const before = succeeded();
    const startedAt = performance.now();
    const cpuBefore = cpuMicroseconds(gateway.pid);
    let peakBytes = 0;
    for (let second = 1; second <= seconds; second++) {
      await sleep(startedAt + second * 1_000 - performance.now());
      peakBytes = Math.max(peakBytes, residentBytes(gateway.pid));
    }
    const cpuMicrosecondsEach = Math.round((cpuMicroseconds(gateway.pid) - cpuBefore) / (succeeded() - before));
    const perSecond = ((succeeded() - before) * 1_000) / (performance.now() - startedAt);
    return {
      backlog,
      resultsPerSecond: Number(perSecond.toFixed(1)),
      cpuMicrosecondsEach,
      peakResidentMegabytes: Math.round(peakBytes / 1e6),
    };
  } finally {
    await gateway.stop();
    await topics.admin.deleteTopics({ topics: [intake.topic] });
    await Promise.all([topics.close(), mock.close()]);
  }
}

const services = new Services();
const rows = [];
try {
  for (const backlog of backlogs) rows.push(await measure(services, backlog));
} finally {
  await services.close();
}
console.table(rows);
const isFast = rows.every(({ resultsPerSecond }) => resultsPerSecond >= WANTED_PER_SECOND);
const isFlat = rows.every(
  ({ peakResidentMegabytes }) => peakResidentMegabytes <= rows[0].peakResidentMegabytes * MOST_GROWTH,
);
console.log(
  `At least ${WANTED_PER_SECOND} results a second: ${isFast}. Memory within ${MOST_GROWTH} × the first: ${isFlat}.`,
);
process.exitCode = isFast && isFlat ? 0 : 1;
