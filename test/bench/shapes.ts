/**
 * Whether work grows with the request and no faster. Each shape of request, in each dialect, goes through each step at
 * its usual size and at ten times that, and a case adds up the steps on its way to one target. Then a gateway with a heap of 512 MB is sent the inputs that pass a limit.
 */
import { parseArgs } from 'node:util';
import { GCProfiler, getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { readRequest } from '../../packages/dialects/index.ts';
import type { DialectName } from '../../packages/dialects/wire.ts';
import { hashRequest } from '../../packages/features/cache/key.ts';
import { heapBytesOf } from '../../packages/pipeline/heap.ts';
import { namedObjectsOf } from '../../packages/pipeline/objects/named.ts';
import { readRequestLine } from '../../services/worker/request-line.ts';
import { bodyOf, dialectsOf, SHAPES } from '../bounds/shapes.ts';
import { redacted, sendTo, TARGETS } from '../bounds/steps.ts';
import { timeRefusals } from './limit-refusals.ts';
import { percentile } from './statistics.ts';

const SCALE = 10;
const MAX_RATIO = 15;
const MAX_REFUSAL_MS = 1_000;
/** Each size costs the least of its rounds. Noise only adds, so a pair that is over the bar gets more rounds. */
const MIN_ROUNDS = 2;
const MAX_ROUNDS = 8;

const { values: flags } = parseArgs({
  options: { part: { type: 'string' }, shape: { type: 'string', default: '' }, all: { type: 'boolean' } },
});
if (![undefined, 'growth', 'refusals'].includes(flags.part)) throw new Error('--part must be growth or refusals');

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

type Step = (dialect: DialectName, body: Buffer) => unknown;

const STEPS: Record<string, Step> = {
  ...Object.fromEntries(
    Object.entries(TARGETS).map(([name, target]): [string, Step] => [
      name,
      (dialect, body) => sendTo(readRequest(dialect, body, {}), target),
    ]),
  ),
  redaction: (dialect, body) => {
    const request = readRequest(dialect, body, {});
    // A tenant with redaction may not send tokens.
    return Array.isArray(request.body.latin1View.get('input').get(0).value) ? undefined : redacted(request);
  },
  'cache key': (dialect, body) => hashRequest(readRequest(dialect, body, {}), undefined),
  'named objects': (dialect, body) => namedObjectsOf(readRequest(dialect, body, {})),
  'intake record': (_dialect, body) =>
    readRequestLine(Buffer.concat([Buffer.from('{"custom_id":"a","body":'), body, Buffer.from('}')])),
};

const usedBytes = (): number => getHeapStatistics().used_heap_size;

/** The CPU time of one run, collections included, and the heap that it allocates. */
async function costOf(run: () => unknown, runs: number) {
  const profiler = new GCProfiler();
  const startBytes = usedBytes();
  profiler.start();
  const start = process.cpuUsage();
  for (let count = 0; count < runs; count++) await run();
  const { user, system } = process.cpuUsage(start);
  const freed = profiler.stop().statistics.map((each) => {
    return each.beforeGC.heapStatistics.usedHeapSize - each.afterGC.heapStatistics.usedHeapSize;
  });
  const bytes = freed.reduce((sum, each) => sum + each, usedBytes() - startBytes);
  return { ms: (user + system) / 1_000 / runs, bytes: bytes / runs };
}

async function growthOf(usual: () => unknown, tenfold: () => unknown) {
  const rounds: Awaited<ReturnType<typeof costOf>>[][] = [];
  const least = (size: number, measure: 'ms' | 'bytes'): number =>
    Math.min(...rounds.map((each) => each[size][measure]));
  const ratio = (measure: 'ms' | 'bytes'): number => least(1, measure) / least(0, measure);
  const isOver = (): boolean => Math.max(ratio('ms'), ratio('bytes')) > MAX_RATIO;
  while (rounds.length < MIN_ROUNDS || (isOver() && rounds.length < MAX_ROUNDS)) {
    rounds.push([await costOf(usual, SCALE), await costOf(tenfold, 1)]);
  }
  const [small, large] = [0, 1].map((size) => ({ ms: least(size, 'ms'), bytes: least(size, 'bytes') }));
  return { small, large };
}

/** The growth of a request that takes all of these steps. */
function caseOf(steps: Awaited<ReturnType<typeof growthOf>>[]) {
  const total = (size: 'small' | 'large', measure: 'ms' | 'bytes'): number =>
    steps.reduce((sum, step) => sum + step[size][measure], 0);
  return {
    tenfoldMs: total('large', 'ms'),
    time: total('large', 'ms') / total('small', 'ms'),
    memory: total('large', 'bytes') / total('small', 'bytes'),
    steepestStep: Math.max(...steps.map(({ small, large }) => large.ms / small.ms)),
  };
}

/** The heap that a translated request keeps, as a share of what the gateway counts for it. */
async function keptShare(dialect: DialectName, body: Buffer): Promise<number> {
  collectGarbage();
  const startBytes = usedBytes();
  const request = readRequest(dialect, body, {});
  const sent = await sendTo(request, TARGETS[dialect === 'messages' ? 'openai-responses' : 'anthropic-messages']);
  collectGarbage();
  return sent === undefined ? 0 : (usedBytes() - startBytes) / heapBytesOf(request.body);
}

async function* growthRows() {
  for (const [name, shape] of Object.entries(SHAPES).filter(([name]) => name.includes(flags.shape))) {
    for (const dialect of dialectsOf(shape)) {
      const [usual, tenfold] = [1, SCALE].map((scale) => Buffer.from(bodyOf(shape, dialect, scale * shape.usual)));
      const kept = await keptShare(dialect, tenfold);
      const steps = [];
      for (const [step, run] of Object.entries(STEPS)) {
        // The target cannot take this shape.
        if ((await run(dialect, usual)) === undefined || (await run(dialect, tenfold)) === undefined) continue;
        const growth = await growthOf(
          () => run(dialect, usual),
          () => run(dialect, tenfold),
        );
        steps.push({ step, ...growth });
      }
      const shared = steps.filter(({ step }) => !(step in TARGETS));
      for (const own of steps.filter(({ step }) => step in TARGETS)) {
        yield { shape: name, dialect, target: own.step, kept, ...caseOf([...shared, own]) };
      }
    }
  }
}

const rounded = (_key: string, value: unknown): unknown =>
  typeof value === 'number' ? Number(value.toFixed(1)) : value;
const print = (rows: object[]): void => console.table(JSON.parse(JSON.stringify(rows, rounded)));

async function checkGrowth(): Promise<boolean> {
  const rows = [];
  for await (const row of growthRows()) rows.push(row);
  const summaries = [...new Set(rows.map(({ shape }) => shape))].map((shape) => {
    const own = rows.filter((row) => row.shape === shape);
    const most = (measure: string): number => Math.max(...own.map((row) => row[measure]));
    const medianTime = percentile(
      own.map(({ time }) => time),
      0.5,
    );
    const measures = ['time', 'memory', 'steepestStep', 'tenfoldMs', 'kept'];
    const worst = Object.fromEntries(measures.map((measure) => [measure, most(measure)]));
    return { shape, usual: SHAPES[shape].usual, cases: own.length, medianTime, ...worst };
  });
  print(flags.all ? rows : summaries);
  const over = rows.filter(({ time, memory }) => Math.max(time, memory) > MAX_RATIO);
  console.log(
    `${over.length} of ${rows.length} cases cost more than ${MAX_RATIO} times as much at ${SCALE} times the size.`,
  );
  if (over.length > 0) print(over);
  return rows.length > 0 && over.length === 0;
}

async function checkRefusals(): Promise<boolean> {
  const rows = await timeRefusals();
  print(rows);
  const isQuick = rows.every(({ cpuMs, waitMs }) => Math.max(cpuMs, waitMs) < MAX_REFUSAL_MS);
  console.log(
    `Every refusal took less than ${MAX_REFUSAL_MS} ms, on the clock and of the gateway's CPU time: ${isQuick}.`,
  );
  return isQuick;
}

const passes = [flags.part === 'refusals' || (await checkGrowth()), flags.part === 'growth' || (await checkRefusals())];
process.exitCode = passes.every(Boolean) ? 0 : 1;
