import type { CallStatus } from '../../../contracts/calls.ts';
import type { AttemptReport, JobChargeReport, RequestReport, Services } from '../../../pipeline/call.ts';
import { boundedCode, type RequestResult, resultOf, resultOfError } from '../results.ts';
import { counter, type Family, familyOf, secondsHistogram, Table } from './families.ts';
import { Waits } from './waits.ts';

/** No tenant's name can start with an underscore. */
const OTHER_TENANTS = '_other';

const MICROS_PER_DOLLAR = 1_000_000;
const PROVIDER_BUCKETS = [0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300];
const OVERHEAD_BUCKETS = [0.0005, 0.001, 0.002, 0.004, 0.008, 0.015, 0.03, 0.06, 0.125, 0.25, 0.5, 1, 5, 15];
const TARGET_LABELS = ['provider', 'provider_model'];

class CallTotals {
  readonly calls: Partial<Record<CallStatus, number>> = { ok: 0, failed: 0, aborted: 0, unconfirmed: 0 };
  readonly tokens = { input: 0, output: 0, cache_read: 0, cache_write: 0, reasoning: 0 };
  costMicros = 0;
  estimatedCalls = 0;
  estimatedMicros = 0;

  add({ ending: { status }, used, costMicros, estimated }: AttemptReport | JobChargeReport, calls = 1): void {
    this.calls[status] = (this.calls[status] ?? 0) + calls;
    this.costMicros += costMicros;
    if (estimated) {
      this.estimatedCalls += calls;
      this.estimatedMicros += costMicros;
    }
    if (used === undefined) return;
    const { tokens } = this;
    const { usage } = used;
    tokens.input += usage.inputTokens;
    tokens.output += usage.outputTokens;
    tokens.cache_read += usage.cacheReadTokens ?? 0;
    tokens.cache_write += usage.cacheWriteTokens ?? 0;
    tokens.reasoning += usage.reasoningTokens ?? 0;
  }
}

function newResults(): Record<RequestResult, number> {
  return { ok: 0, cached: 0, refused: 0, failed: 0, cancelled: 0 };
}

function newErrors(): Table<{ count: number }> {
  return new Table(['tenant', 'code'], () => ({ count: 0 }));
}

/** What this process's requests add up to. Every label's values come from the configuration or a fixed set. */
export class Traffic {
  readonly #namedTenants: number;
  readonly #waits: Waits;
  readonly #tenants = new Set<string>();
  readonly #requests = new Table(['tenant', 'model'], newResults);
  readonly #refusals = newErrors();
  readonly #failures = newErrors();
  readonly #calls = new Table(['tenant', 'model', 'provider', 'provider_model'], () => new CallTotals());
  readonly #durations = secondsHistogram(
    'call_duration',
    'The time of successful attempts.',
    PROVIDER_BUCKETS,
    TARGET_LABELS,
  );
  readonly #firstTokens = secondsHistogram(
    'time_to_first_token',
    "From a stream's attempt to its first content.",
    PROVIDER_BUCKETS,
    TARGET_LABELS,
  );
  readonly #overhead = secondsHistogram('overhead', "A request's time less its one attempt's.", OVERHEAD_BUCKETS);

  constructor(events: Services['events'], namedTenants: number) {
    this.#namedTenants = namedTenants;
    this.#waits = new Waits(events, (tenant) => this.#labelOf(tenant));
    events.on('attemptEnded', (report) => this.#attemptEnded(report));
    events.on('jobCharged', (report) => this.#jobCharged(report));
    events.on('requestEnded', (report) => this.#requestEnded(report));
    events.on('turnedAway', (_requestId, { status, code }, tenant) =>
      this.#count(tenant === undefined ? '' : this.#labelOf(tenant), '', resultOfError(status, code), code),
    );
  }

  async families(): Promise<Family[]> {
    const calls = this.#calls;
    const requests = this.#requests.samplesBy('outcome', (row) => row);
    const refusals = this.#refusals.samples(({ count }) => count);
    const failures = this.#failures.samples(({ count }) => count);
    const statuses = calls.samplesBy('status', (row) => row.calls);
    const tokens = calls.samplesBy('type', (row) => row.tokens);
    const cost = calls.samples((row) => row.costMicros / MICROS_PER_DOLLAR);
    const estimates = calls.samples((row) => row.estimatedCalls);
    const estimatedCost = calls.samples((row) => row.estimatedMicros / MICROS_PER_DOLLAR);
    return [
      counter('requests', 'Requests, by how they ended.', requests),
      counter('refusals', 'Refused requests, by error code.', refusals),
      counter('failures', 'Failed requests, by error code.', failures),
      counter('calls', 'Attempts at a provider, by ledger status.', statuses),
      counter('tokens', 'Billed tokens. Input includes the cache types, and output includes reasoning.', tokens),
      counter('cost_usd', 'What attempts were charged.', cost),
      counter('estimated_calls', 'Attempts that were charged an estimate.', estimates),
      counter('estimated_cost_usd', 'The part of the cost that is an estimate.', estimatedCost),
      ...(await Promise.all([this.#durations, this.#firstTokens, this.#overhead].map(familyOf))),
      ...(await this.#waits.families()),
    ];
  }

  #labelOf(tenant: string): string {
    if (this.#tenants.has(tenant)) return tenant;
    if (this.#tenants.size >= this.#namedTenants) return OTHER_TENANTS;
    this.#tenants.add(tenant);
    return tenant;
  }

  #attemptEnded(report: AttemptReport): void {
    const { call, target, startedAt, firstContentAt, endedAt } = report;
    const provider = target.providerName;
    const { model } = target.target;
    this.#calls.at(this.#labelOf(call.labels.tenant), call.alias.name, provider, model).add(report);
    const labels = { provider, provider_model: model };
    if (report.ending.status === 'ok') this.#durations.observe(labels, (endedAt - startedAt) / 1_000);
    if (call.request.stream && firstContentAt !== undefined)
      this.#firstTokens.observe(labels, (firstContentAt - startedAt) / 1_000);
  }

  #jobCharged(report: JobChargeReport): void {
    const { tenant, model, provider, providerModel } = report.labels;
    this.#calls.at(this.#labelOf(tenant), model, provider, providerModel).add(report, report.calls);
  }

  #requestEnded(report: RequestReport): void {
    const { incoming, call, outcome, errorCode, startedAt, endedAt } = report;
    const result = resultOf(report);
    this.#count(this.#labelOf(incoming.caller.tenant), call?.alias.name ?? '', result, errorCode);
    // Pauses and tools lie between several attempts, so only a request with one attempt shows the overhead.
    const [only, second] = outcome.charges.filter(({ isAuxiliary }) => !isAuxiliary);
    if (result === 'ok' && only !== undefined && second === undefined)
      this.#overhead.observe((endedAt - startedAt - only.providerMs - (call?.patience?.waitedMs ?? 0)) / 1_000);
  }

  #count(tenant: string, model: string, outcome: RequestResult, code: string | undefined): void {
    this.#requests.at(tenant, model)[outcome] += 1;
    if (code === undefined || outcome === 'cancelled') return;
    (outcome === 'failed' ? this.#failures : this.#refusals).at(tenant, boundedCode(code)).count += 1;
  }
}
