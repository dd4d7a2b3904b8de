import { OperatorError } from '../../../packages/base/errors.ts';
import { PIN_HEADER } from '../../../packages/features/routing/pinning.ts';
import type { Pins } from '../../../packages/features/routing/routes.ts';
import { AdminClient, type AdminOptions } from '../admin-client.ts';
import { percent } from '../models/tables.ts';
import { points, printed, type Report } from './print.ts';
import { cascadeScoreOf, type Run, type Score, scoreOf } from './scores.ts';
import type { Estimate } from './statistics.ts';
import { type Case, readSuite } from './suite.ts';
import { runTrials } from './trials.ts';

const GATE_FAILED = 2;

/** Comparisons of rates allow for floating-point error. */
const TOLERANCE = 1e-9;

export interface EvalOptions extends AdminOptions {
  model: string;
  target?: string[];
  baseline?: string;
  minPassRate?: number;
  maxDrop?: number;
  confident?: boolean;
  requireSignal?: boolean;
  concurrency: number;
  header?: Record<string, string>;
  format: 'table' | 'json';
}

type Pin = Pins['data'][number];

function chosenPins({ data: pins }: Pins, { model, target, baseline, maxDrop, requireSignal }: EvalOptions): Pin[] {
  const known = pins.map((pin) => pin.target);
  const wanted = [...(target ?? known), ...(baseline === undefined ? [] : [baseline])];
  const unknown = wanted.find((id) => !known.includes(id));
  if (unknown !== undefined)
    throw new OperatorError(`"${model}" has no target "${unknown}". It has: ${known.join(', ')}.`);
  if (maxDrop !== undefined && baseline === undefined) throw new OperatorError('--max-drop needs --baseline.');
  if (requireSignal && (target !== undefined || !pins.some(({ cheap }) => cheap)))
    throw new OperatorError('--require-signal needs an alias with a cascade, and no --target.');
  return pins.filter((pin) => wanted.includes(pin.target));
}

function gatesFailedBy(score: Score, { minPassRate = 0, maxDrop = 0, confident, baseline }: EvalOptions): string[] {
  const { target, passRate, overBaseline } = score;
  const figureOf = ({ value, low }: Estimate): number => (confident ? low : value);
  const subject = `${target} ${confident ? 'may be' : 'is'} at`;
  const failed: string[] = [];
  if (target !== baseline && figureOf(passRate) < minPassRate - TOLERANCE)
    failed.push(`${subject} ${percent(figureOf(passRate))}, below ${percent(minPassRate)}`);
  if (overBaseline !== undefined && figureOf(overBaseline) < -maxDrop - TOLERANCE)
    failed.push(`${subject} ${points(figureOf(overBaseline))} points against ${baseline}`);
  return failed;
}

async function evaluate(cases: Case[], pins: Pin[], options: EvalOptions): Promise<Report> {
  const { model, header = {}, concurrency } = options;
  const tags = ['tollgate=eval', header['x-tollgate-tags'] ?? []].flat().join(',');
  const run = async (target: string, pinned: Record<string, string>): Promise<Run> => {
    if (process.stderr.isTTY) console.error(`Running ${target}`);
    return { target, trials: await runTrials(cases, { ...header, 'x-tollgate-tags': tags, ...pinned }, concurrency) };
  };
  const runs: (Run & Pin)[] = [];
  for (const pin of pins) runs.push({ ...pin, ...(await run(pin.target, { [PIN_HEADER]: pin.pin })) });
  const baseline = runs.find(({ target }) => target === options.baseline);
  const cheap = runs.filter((each) => each.cheap);
  const strong = runs.filter((each) => !each.cheap);
  const hasCascade = options.target === undefined && cheap.length > 0;
  const cascade = hasCascade ? cascadeScoreOf(await run('cascade', {}), cheap, strong, baseline) : undefined;
  const targets = runs.map((each) => scoreOf(each, baseline));
  // A cheap target is expected to fall short by itself, so its cascade answers for it.
  const gated = cascade ? [...strong.map((each) => scoreOf(each, baseline)), cascade] : targets;
  const failedGates = gated.flatMap((score) => gatesFailedBy(score, options));
  if (options.requireSignal && !cascade?.beatsRandom) failedGates.push('the signal does not beat random escalation');
  // Otherwise a baseline that is down would let anything through.
  const silent = runs.filter(({ trials }) => trials.every(({ error }) => error !== undefined));
  for (const { target } of silent) failedGates.push(`${target} answered no case`);
  return { model, cases: cases.length, targets, cascade, failedGates };
}

/** Runs the suite, and returns the exit code. */
export async function runEval(file: string, options: EvalOptions): Promise<number> {
  const { model } = options;
  const cases = await readSuite(file, model);
  const client = await AdminClient.connect(options);
  const pins = chosenPins(await client.json<Pins>('/admin/pins', { body: { model } }), options);
  const report = await evaluate(cases, pins, options);
  process.stdout.write(options.format === 'json' ? `${JSON.stringify(report, null, 2)}\n` : printed(report));
  return report.failedGates.length === 0 ? 0 : GATE_FAILED;
}
