import { GCProfiler, getHeapStatistics } from 'node:v8';
import { percentile } from '../bench/statistics.ts';
import { amplified, type Repeat } from './amplify.ts';
import { prepared, type Target } from './target.ts';

/** An input, and how to make it larger. */
export interface Growth {
  repeats: Repeat[];
  sizeBytes: number;
}

interface Cost {
  cpuMs: number;
  allocatedBytes: number;
}

const SCALE = 10;
/** For each byte, linear work costs the same at ten times the size, and quadratic work ten times as much. */
const MAX_RISE_PER_BYTE = 4;
/** The same at twice the size, where quadratic work costs twice as much. */
const MAX_RISE_PER_BYTE_WHEN_DOUBLED = 1.25;
/** When a linear cost starts late, each further byte still costs the same. In quadratic work it doubles with the size. */
const EVEN_RISE = { least: 0.7, most: 1.3 };
/** A smaller cost is lost in the noise of the clock and the collector. */
const LEAST_TELLING: Cost = { cpuMs: 30, allocatedBytes: 16 * 1024 * 1024 };
/** For an input that is not amplified, and so has at most 64 KB. */
const MAX_PLAIN_CPU_MS = 1_000;
const CONFIRMATIONS = 3;
const MEASURES = ['allocatedBytes', 'cpuMs'] as const;

interface Rise {
  measure: keyof Cost;
  description: string;
}

export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}

async function costOf(target: Target<unknown>, input: unknown): Promise<Cost> {
  const profiler = new GCProfiler();
  const usedBytes = getHeapStatistics().used_heap_size;
  profiler.start();
  const startMs = cpuMs();
  await target.run(input);
  const spentMs = cpuMs() - startMs;
  const freedBytes = profiler
    .stop()
    .statistics.map(
      ({ beforeGC, afterGC }) => beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize,
    )
    .reduce((sum, bytes) => sum + bytes, 0);
  return { cpuMs: spentMs, allocatedBytes: getHeapStatistics().used_heap_size - usedBytes + freedBytes };
}

/** One reading can err either way: other work adds CPU time, and the collector's figures can miss 16 MB. */
async function medianCostOf(target: Target<unknown>, input: unknown, measure: keyof Cost): Promise<number> {
  const readings: number[] = [];
  for (let round = 0; round < 3; round++) readings.push((await costOf(target, input))[measure]);
  return percentile(readings, 0.5);
}

/** A cost that rises too much from one size to a larger one, every time that it is measured. */
async function steepRise(target: Target<unknown>, text: string, growth: Growth, scale: number, maxRisePerByte: number) {
  const small = amplified(text, growth.repeats, growth.sizeBytes);
  const large = amplified(text, growth.repeats, scale * growth.sizeBytes);
  const inputs = [await prepared(target, small), await prepared(target, large)];
  const maxRise = (maxRisePerByte * large.length) / small.length;
  let suspects = [...MEASURES];
  let rise: Rise | undefined;
  for (let round = 0; round <= CONFIRMATIONS; round++) {
    const before = await costOf(target, inputs[0]);
    const after = await costOf(target, inputs[1]);
    suspects = suspects.filter((name) => after[name] > Math.max(LEAST_TELLING[name], maxRise * before[name]));
    const [name] = suspects;
    if (name === undefined) return undefined;
    const description = `${name} rises from ${Math.round(before[name])} at ${small.length} bytes to ${Math.round(after[name])} at ${large.length}`;
    rise = { measure: name, description };
  }
  return rise;
}

/** Whether the costs at a size, at twice that and at four times that lie on a straight line. */
async function risesEvenly(
  target: Target<unknown>,
  text: string,
  growth: Growth,
  measure: keyof Cost,
): Promise<boolean> {
  const costs: number[] = [];
  for (const times of [1, 2, 4]) {
    const input = await prepared(target, amplified(text, growth.repeats, times * growth.sizeBytes));
    costs.push(await medianCostOf(target, input, measure));
  }
  const [once, twice, fourfold] = costs;
  const risePerByte = (fourfold - twice) / 2 / (twice - once);
  return risePerByte > EVEN_RISE.least && risePerByte < EVEN_RISE.most;
}

/**
 * Describes a cost that grows faster than the input. It must do so from two sizes and go on between the larger two, since
 * a single step up may be only the point where the data outgrow a cache, or where a check of a limit begins.
 * Nor may it be a straight line, as when the first part of an input is cheap.
 */
export async function excessGrowth(target: Target<unknown>, text: string, growth: Growth): Promise<string | undefined> {
  const from = (times: number): Growth => ({ ...growth, sizeBytes: times * growth.sizeBytes });
  if ((await steepRise(target, text, growth, SCALE, MAX_RISE_PER_BYTE)) === undefined) return undefined;
  if ((await steepRise(target, text, from(SCALE), 2, MAX_RISE_PER_BYTE_WHEN_DOUBLED)) === undefined) return undefined;
  const rise = await steepRise(target, text, from(2), SCALE, MAX_RISE_PER_BYTE);
  if (rise === undefined || (await risesEvenly(target, text, from(SCALE), rise.measure))) return undefined;
  return rise.description;
}

/** Describes a small input that took `spentMs`, if that is too long and a second run is slow too. */
export async function excessTime(
  target: Target<unknown>,
  input: unknown,
  spentMs: number,
): Promise<string | undefined> {
  if (spentMs <= MAX_PLAIN_CPU_MS) return undefined;
  const again = await costOf(target, input);
  return again.cpuMs > MAX_PLAIN_CPU_MS ? `A small input takes ${Math.round(again.cpuMs)} ms of CPU.` : undefined;
}
