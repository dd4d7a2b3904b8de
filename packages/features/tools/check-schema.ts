import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../base/errors.ts';
import { JsonNode } from '../../base/json/node.ts';

/* A schema may come from a caller, and a pattern in it can take for ever. So checks run on a thread that can be ended. */

export interface SchemaJob {
  schema: string;
  json: string;
}

export type Verdict = { is: 'valid' } | { is: 'invalid' | 'unchecked'; problem: string };

const MAX_CHECK_MS = 2_000;
const MAX_WAIT_MS = 10_000;
const MAX_WAITING_JOBS = 1_024;

let running: Promise<Worker> | undefined;
let queue: Promise<unknown> = Promise.resolve();
let waitingJobs = 0;

async function startWorker(): Promise<Worker> {
  const worker = new Worker(createRequire(import.meta.url).resolve('#dist/packages/features/tools/schema-worker.js'));
  // A job that is waiting hears of it too.
  worker.on('error', () => {});
  await once(worker, 'message');
  return worker;
}

async function run(job: SchemaJob): Promise<Verdict> {
  let worker: Worker | undefined;
  try {
    running ??= startWorker();
    worker = await running;
    worker.ref();
    worker.postMessage(job);
    const [verdict] = await once(worker, 'message', { signal: AbortSignal.timeout(MAX_CHECK_MS) });
    worker.unref();
    return verdict;
  } catch (error) {
    running = undefined;
    void worker?.terminate();
    const isLate = (error as Error).name === 'AbortError';
    return { is: 'unchecked', problem: isLate ? `checking took over ${MAX_CHECK_MS} ms` : messageOf(error) };
  }
}

/** Checks JSON text against the text of a JSON Schema. Never rejects. */
export async function checkSchema(schema: string, json: string): Promise<Verdict> {
  if (JsonNode.tryParse(json) === undefined) return { is: 'invalid', problem: 'it is not JSON' };
  const busy: Verdict = { is: 'unchecked', problem: 'too many checks are waiting' };
  if (waitingJobs >= MAX_WAITING_JOBS) return busy;
  const deadline = performance.now() + MAX_WAIT_MS;
  const verdict = queue.then(() => (performance.now() > deadline ? busy : run({ schema, json })));
  queue = verdict;
  waitingJobs += 1;
  return verdict.finally(() => {
    waitingJobs -= 1;
  });
}
