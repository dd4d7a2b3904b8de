import { OperatorError } from '../../../packages/base/errors.ts';
import { JsonNode } from '../../../packages/base/json/node.ts';
import { neutralAnswer } from '../../../packages/dialects/index.ts';
import { type Attempt, Scheduler } from '../../../packages/pipeline/backlog/scheduler.ts';
import { GatewayCaller, type Reply } from '../batch/gateway-caller.ts';
import { meets } from './expectation.ts';
import type { Case } from './suite.ts';

/** How long a provider's rate limit is waited out. */
const MAX_OUTAGE_MS = 60_000;

/** These errors would fail every later case too, and say nothing about a model. */
const FATAL_CODES = [
  'invalid_api_key',
  'forbidden',
  'model_not_allowed',
  'unknown_tool',
  'tenant_suspended',
  'budget_exceeded',
  'budget_unavailable',
];

/** How one case went. */
export interface Trial {
  id: string;
  passed: boolean;
  costMicros: number;
  /** The status and the code, if there was no answer. */
  error?: string;
  /** The target that answered, as `provider/model`. */
  servedBy: string;
  /** Whether a cascade escalated the case beyond its cheap targets. */
  escalated: boolean;
}

function isPass({ dialect, expectation }: Case, { status, body }: Reply): boolean {
  try {
    return status === 200 && meets(neutralAnswer(dialect, body), expectation);
  } catch {
    return false;
  }
}

function trialOf(testCase: Case, reply: Reply): Trial {
  const { status, costMicros, headers } = reply;
  const error = JsonNode.tryParse(reply.body)?.get('error');
  const code = error?.get('code').asString() ?? '';
  if (FATAL_CODES.includes(code) && error?.get('limit').get('scope').value !== 'request')
    throw new OperatorError(`The suite stopped at ${testCase.id}: ${error?.get('message').value} (${code})`);
  return {
    id: testCase.id,
    passed: isPass(testCase, reply),
    costMicros,
    error: status === 200 ? undefined : `${status} ${code}`.trim(),
    servedBy: `${headers['x-tollgate-provider']}/${headers['x-tollgate-model']}`,
    escalated: /^(?:escalated|skipped=(?!only-cheap))/.test(String(headers['x-tollgate-cascade'])),
  };
}

/** A rate limit is waited out, unless that would run a tool again. Any other failure is the target's result. */
async function attempt(caller: GatewayCaller, testCase: Case, keep: (trial: Trial) => void): Promise<Attempt> {
  const reply = await caller.call(testCase.url, testCase.body);
  const mayWait = reply.status === 429 && reply.headers['x-tollgate-tools-run'] === undefined;
  return {
    isSuccess: reply.status === 200,
    refusal: mayWait ? reply.refusal : undefined,
    publish: async () => keep(trialOf(testCase, reply)),
  };
}

/** Sends every case through the gateway with these headers. The trials are in the order of the cases. */
export async function runTrials(cases: Case[], headers: Record<string, string>, concurrency: number): Promise<Trial[]> {
  const caller = new GatewayCaller({ ...headers, 'cache-control': 'no-cache, no-store' });
  const scheduler = new Scheduler({ concurrency, maxOutageMs: MAX_OUTAGE_MS });
  const stopped = new AbortController();
  const trials: Trial[] = [];
  const runs: Promise<unknown>[] = [];
  for (const [index, testCase] of cases.entries()) {
    await scheduler.waitForRoom(stopped.signal);
    if (stopped.signal.aborted) break;
    const keep = (trial: Trial): void => {
      trials[index] = trial;
    };
    const item = { model: '', sizeBytes: testCase.body.length, attempt: () => attempt(caller, testCase, keep) };
    runs.push(scheduler.run(item, stopped.signal).catch((error) => stopped.abort(error)));
  }
  await Promise.all(runs);
  await caller.close();
  stopped.signal.throwIfAborted();
  return trials;
}
