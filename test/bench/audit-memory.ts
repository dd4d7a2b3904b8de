import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { wholeNumber } from '../chaos/flags.ts';
import { seconds } from '../chaos/report.ts';
import { MAIN, spawnGateway } from '../support/gateway.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { historyConfig, makeHistory } from './history.ts';

const SAMPLE_EVERY_MS = 20;
/** Ten times the events may cost this much more, which leaves room for when garbage happens to be collected. */
const MAX_RATIO = 1.25;

const { events } = new Command('npm run bench:audit --')
  .description(
    'Compares the peak memory of export and verify on a long history and on one a tenth as long. Linux only.',
  )
  .option('--events <count>', 'in the longer history', wholeNumber(10_000, 20_000_000), 1_000_000)
  .parse()
  .opts<{ events: number }>();

/** Without mapped files: the pages of the log that have been read are the kernel's to drop. */
function ownMegabytes(pid: number): number {
  return Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1_024;
}

/** Runs `tollgate audit …` into a file. The peaks are its own, and then those of the `watched` processes. */
async function audit(args: string[], output: string, env: Record<string, string> = {}, watched: number[] = []) {
  const file = openSync(output, 'w');
  const startedAt = performance.now();
  const child = spawn(process.execPath, [MAIN, 'audit', ...args], { env, stdio: ['ignore', file, 'inherit'] });
  const pids = [child.pid as number, ...watched];
  let peaks = pids.map(() => 0);
  const sampler = setInterval(() => {
    peaks = pids.map((pid, index) => Math.max(peaks[index], ownMegabytes(pid)));
  }, SAMPLE_EVERY_MS);
  const [code] = await once(child, 'exit');
  clearInterval(sampler);
  closeSync(file);
  if (code !== 0) throw new Error(`tollgate audit ${args[0]} ended with code ${code}`);
  return { peaks, took: seconds(performance.now() - startedAt) };
}

async function peaksAt(config: object, eventCount: number): Promise<number[]> {
  const gateway = await spawnGateway({ config, dataDir: await makeHistory(config, eventCount) });
  const path = join(gateway.folder, 'events.jsonl');
  const verdict = join(gateway.folder, 'verdict');
  const env = { TOLLGATE_URL: gateway.url, TOLLGATE_ADMIN_KEY: gateway.adminKey };
  const exported = await audit(['export'], path, env, [gateway.pid]);
  await gateway.stop();
  const verified = await audit(['verify', path], verdict);
  const size = `${Math.round(statSync(path).size / 2 ** 20)} MB`;
  console.error(`Exported ${size} in ${exported.took}, verified in ${verified.took}. ${readFileSync(verdict, 'utf8')}`);
  return [...exported.peaks, ...verified.peaks];
}

const mock = await startMockProvider();
const short = await peaksAt(historyConfig(mock), events / 10);
const long = await peaksAt(historyConfig(mock), events);
await mock.close();

console.log(`| Peak memory | ${events / 10} events | ${events} events | Ratio |\n|---|---|---|---|`);
for (const [index, measure] of ['`audit export`', 'The gateway, while it exports', '`audit verify`'].entries()) {
  const ratio = long[index] / short[index];
  console.log(`| ${measure} | ${short[index].toFixed(0)} MB | ${long[index].toFixed(0)} MB | ${ratio.toFixed(2)} |`);
  if (ratio > MAX_RATIO) process.exitCode = 1;
}
