import { type Handled, handleCommand } from '../../packages/cells/partition.ts';
import { initialState } from '../../packages/cells/state.ts';
import type { Limit } from '../../packages/contracts/limits.ts';
import { readCommand } from '../../packages/contracts/read-command.ts';
import { RULES_VERSION, rulesOf } from '../../packages/contracts/rules.ts';
import { keySettings, PROOF, START, tenantSettings } from './samples.ts';

export const LEASE_MS = 60_000;
export const CLAIM_MS = 10_000;

/** A token costs a micro-dollar, in or out. */
const RATES = { input: 1, output: 1 };

export type Result = Handled & { events: string[] };

/** One partition's cells, and short ways to send commands to the tenant `acme`. */
export class Partition {
  readonly state = initialState(0);
  readonly commands: { appendTime: number; text: string }[] = [];
  readonly lines: string[] = [];
  /** The sender's clock and the log's. */
  time = START;

  /** A tenant with these limits, and its key `app`. */
  static with(limits: Limit[], time = START, zone?: object): Partition {
    const partition = new Partition();
    partition.time = time;
    partition.configure({ kind: 'tenant', settings: tenantSettings({ limits }), zone });
    partition.configure({ kind: 'key', name: 'app', settings: keySettings() });
    return partition;
  }

  get cell() {
    return this.state.cells.get('tenant:acme');
  }

  sendText(text: string): Result {
    const offset = this.commands.push({ appendTime: this.time, text }) - 1;
    const handled = handleCommand(this.state, readCommand(text), { epoch: 1, offset, appendTime: this.time });
    if (handled.sealed !== undefined) this.lines.push(handled.sealed.line);
    return { ...handled, events: handled.sealed?.events.map(({ type }) => type) ?? [] };
  }

  send(type: string, fields: object = {}): Result {
    const v = rulesOf(this.state.rules).commandVersion;
    const envelope = { v, cell: 'tenant:acme', id: `c${this.commands.length}`, sentAt: this.time, type };
    return this.sendText(JSON.stringify({ ...envelope, ...fields }));
  }

  switchRules(rules = RULES_VERSION): Result {
    return this.send('SwitchRules', { v: 2, cell: 'partition', rules });
  }

  /** Sends an earlier command again; the last one, unless told. */
  repeat(offset = -1): Result {
    return this.sendText(this.commands.at(offset).text);
  }

  configure(change: object, fields: object = {}): Result {
    return this.send('Configure', { actor: 'operator', source: 'api', change, ...fields });
  }

  setLimits(limits: Limit[]): Result {
    return this.configure({ kind: 'tenant', settings: tenantSettings({ limits }) });
  }

  labels(requestId: string, labels: object = {}) {
    return { requestId, tenant: 'acme', key: 'app', ...labels };
  }

  reserve(id: string, outputTokens: number, { labels = {}, demand = {}, ...fields } = {}): Result {
    const output = { outputTokens, minOutputTokens: Math.min(1, outputTokens), choices: 1, callerSetOutput: true };
    return this.send('Reserve', {
      id,
      labels: this.labels(id, labels),
      proof: PROOF,
      demand: { inputTokens: 0, ...output, canRecount: false, inputRate: 1, outputRate: 1, ...demand },
      leaseMs: LEASE_MS,
      ...fields,
    });
  }

  settle(id: string, outputTokens: number, fields: object = {}): Result {
    return this.send('Settle', { id, ending: { status: 'ok' }, meter: meterOf(outputTokens), ...fields });
  }

  /** Reports a stream's output so far, and asks for a slice beyond it. */
  extend(id: string, outputTokens: number, slice?: object): Result {
    const { inputTokens = 0, outputRate = 1 } = this.cell.holds.get(id)?.demand ?? {};
    const meter = { usage: { inputTokens, outputTokens }, rates: { input: 1, output: outputRate }, estimated: true };
    return this.send('Extend', { id, leaseMs: LEASE_MS, meter, slice });
  }

  release(id: string): Result {
    return this.send('Release', { id, ending: { status: 'failed' } });
  }

  /** A call with no hold, which is billed if it has tokens. */
  record(id: string, outputTokens?: number, fields: object = {}): Result {
    const meter = outputTokens === undefined ? undefined : meterOf(outputTokens);
    return this.send('Record', { id, labels: this.labels(id), ending: { status: 'ok' }, meter, ...fields });
  }

  job(job: string, action: object, fields: object = {}): Result {
    return this.send('Job', { job, action, ...fields });
  }

  openJob(job: string, holder = 'first'): Result {
    return this.job(job, { kind: 'open', jobKind: 'batch', data: '{}', holder, leaseMs: CLAIM_MS });
  }

  /** Takes the hold `JOB.NUMBER`, for lines that have this much output together. */
  holdLines(job: string, calls: number, outputTokens: number, { number = 0, demand = {}, ...fields } = {}): Result {
    return this.reserve(`${job}.${number}`, outputTokens, {
      demand: { calls, ...demand },
      job: { id: job, number },
      ...fields,
    });
  }

  /** A line without tokens failed, and was not billed. */
  settleLines(hold: string, lines: [line: number, outputTokens?: number, fields?: object][], fields = {}): Result {
    const settled = lines.map(([line, tokens, more]) => {
      const result =
        tokens === undefined ? { ending: { status: 'failed' } } : { ending: { status: 'ok' }, meter: meterOf(tokens) };
      return { line, ...result, ...more };
    });
    return this.send('SettleLines', { hold, lines: settled, ...fields });
  }

  /** Closes the job at its present version, and finishes it. */
  closeJob(job: string, rest = 'release', status = rest === 'release' ? 'ok' : rest): Result {
    const end = { rest, ending: { status } };
    this.job(job, { kind: 'close', version: this.cell.jobs.get(job).version, end });
    return this.job(job, { kind: 'finish', end });
  }

  tickAfter(ms: number): Result {
    this.time += ms;
    return this.send('Tick');
  }

  /** The rows of `/v1/limits` for this caller. */
  limits(labels: object = {}) {
    return this.send('Read', { query: { kind: 'limits', labels: this.labels('read', labels), proof: PROOF } }).reply
      .figures;
  }
}

function meterOf(outputTokens: number) {
  return { usage: { inputTokens: 0, outputTokens }, rates: RATES, estimated: false };
}
