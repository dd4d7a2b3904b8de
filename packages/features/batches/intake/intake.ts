/** Takes a batch from its create call to its backend: it plans every line, holds the whole, and only then starts it. */
import { randomBytes } from 'node:crypto';
import { CallError, gatewayError, messageOf } from '../../../base/errors.ts';
import { retentionMs } from '../../../config/schema/policy.ts';
import { tenantCell } from '../../../contracts/cell-ids.ts';
import { headerValue } from '../../../dialects/shared/headers.ts';
import { labelsOf } from '../../../pipeline/callers/labels.ts';
import { Cancellation, CancelledError } from '../../../pipeline/cancellation.ts';
import type { Job } from '../../../pipeline/jobs/job.ts';
import { type Outgoing, outgoingJson } from '../../../pipeline/outgoing.ts';
import type { AccountApi } from '../../../providers/accounts.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { FeatureContext } from '../../feature.ts';
import type { Batch, BatchBackend, BatchJobData, BatchOptions, Endpoint, Plan, Runner } from '../batch.ts';
import type { BatchStore } from '../store.ts';
import { type Draft, Pacer } from './draft.ts';
import { chosenLimitOf, fitToBudgets, refuseAsWhole } from './fitting.ts';
import { Lanes } from './lanes.ts';
import { type Planned, planLines } from './planning.ts';
import { batchOfEarlierTry, fingerprintOf } from './retries.ts';
import { totalMicrosOf } from './room.ts';
import { invalid, type Source } from './source.ts';
import { batchHoldOf, holdRequestOf } from './tally.ts';

const RUNNER_HEADER = 'x-tollgate-batch';
const TOOLS_HEADER = 'x-tollgate-tools';
const ID_PREFIXES: Record<AccountApi, string> = { openai: 'batch_', anthropic: 'msgbatch_' };

/** The headers that label, route or shape a line. A cap on cost is for the whole batch, so it is not among them. */
const LINE_HEADER =
  /^(?:x-tollgate-(?:tags|user|run|pin|max-model-calls)|anthropic-(?:beta|version)|user-agent|cache-control|[\w-]*session(?:[-_]id)?)$/;

export type Backends = Record<Runner, BatchBackend>;

/** A create call, read as far as its lines. */
export interface Creation {
  api: AccountApi;
  endpoint: Endpoint;
  source: Source;
  options: BatchOptions;
  /** Tells this input from any other. */
  inputId: string;
}

function lineHeadersOf({ headers }: RouteCall): Record<string, string> {
  const names = Object.keys(headers).filter((name) => LINE_HEADER.test(name));
  return Object.fromEntries(names.map((name) => [name, headerValue(headers, name) ?? '']));
}

function planOf({ call: { caller }, endpoint, headers }: Draft, planned: Planned, options: BatchOptions): Plan {
  const { runner, lineCount, groups, vendorHeaders } = planned;
  const signIn = { key: caller.key, proof: caller.proof, user: caller.user };
  return {
    ...options,
    runner,
    endpoint,
    lineCount,
    holds: groups.map(batchHoldOf),
    caller: signIn,
    headers,
    vendorHeaders,
  };
}

function headersOf(planned: Planned): Record<string, string> {
  const { runner, localReason, groups } = planned;
  const limit = chosenLimitOf(planned);
  return {
    [RUNNER_HEADER]: localReason === undefined ? runner : `${runner}=${localReason}`,
    'x-tollgate-held-micros': String(totalMicrosOf(groups)),
    ...(limit > 0 && { 'x-tollgate-max-output-tokens': String(limit) }),
  };
}

export class Intake {
  readonly #context: FeatureContext;
  readonly #store: BatchStore;
  readonly #backends: Backends;
  readonly #lanes = new Lanes();

  constructor(context: FeatureContext, store: BatchStore, backends: Backends) {
    this.#context = context;
    this.#store = store;
    this.#backends = backends;
  }

  /** Refuses what the headers alone rule out, before a large body is read. */
  checkHead({ caller, headers, requestId }: RouteCall): void {
    const { services } = this.#context;
    if (!services.client.rulesOf(tenantCell(caller.tenant)).keepsJobs)
      throw invalid('A batch needs `tollgate upgrade`, which an operator must run on this cluster.');
    if (headers[TOOLS_HEADER] !== undefined)
      throw invalid(
        `${TOOLS_HEADER} cannot be used in a batch, whose every call must be held beforehand.`,
        TOOLS_HEADER,
      );
    if (retentionMs(caller.tenantSettings) === 0)
      throw gatewayError(
        'blocked_by_policy',
        "A batch must be stored while it runs, and this tenant's data policy lets nothing be stored.",
      );
    labelsOf(services, requestId, caller, headers);
  }

  async create(call: RouteCall, creation: Creation): Promise<Outgoing> {
    const { api, endpoint, options, inputId } = creation;
    const { services } = this.#context;
    const store = this.#store;
    const headers = lineHeadersOf(call);
    const fingerprint = await fingerprintOf(services, call, [inputId, endpoint, options, headers]);
    const earlier = await batchOfEarlierTry(services, store, call, fingerprint);
    if (earlier !== undefined)
      return outgoingJson(await this.#backends[earlier.runner].view(earlier, call), {
        [RUNNER_HEADER]: earlier.runner,
      });
    const draft = this.#newDraft(call, creation, headers);
    const { id } = draft;
    await store.draft(id, call.caller.tenant, api);
    let job: Job<BatchJobData> | undefined;
    let held: { batch: Batch; planned: Planned };
    try {
      const planned = await this.#plan(draft);
      job = await services.jobs.open(call.caller, this.#backends[planned.runner].kind.name, id, { batchId: id });
      held = { planned, batch: await this.#hold(draft, job, planned, planOf(draft, planned, options), fingerprint) };
    } catch (error) {
      await this.#abandon(id, job);
      throw error;
    }
    return outgoingJson(await this.#start(call, job, held.batch), headersOf(held.planned));
  }

  #newDraft(call: RouteCall, { api, endpoint, source }: Creation, headers: Draft['headers']): Draft {
    const { services } = this.#context;
    const { tenantSettings, keySettings } = call.caller;
    return {
      services,
      pipeline: this.#context.pipeline(),
      store: this.#store,
      call,
      id: `${ID_PREFIXES[api]}${randomBytes(16).toString('hex')}`,
      api,
      endpoint,
      source,
      headers,
      limits: [
        ...keySettings.limits,
        ...tenantSettings.limits,
        ...(services.directory.organisation()?.settings.limits ?? []),
      ],
      pacer: new Pacer(call.cancellation),
    };
  }

  /** A refusal leaves one row in the ledger, as that of a model call does. */
  async #plan(draft: Draft): Promise<Planned> {
    const { services, pipeline, call, headers } = draft;
    const { requestId, caller, cancellation } = call;
    try {
      const plan = async (): Promise<Planned> => fitToBudgets(draft, await planLines(draft));
      const planned = await this.#lanes.run(caller.tenant, cancellation, plan);
      await refuseAsWhole(draft, planned);
      return planned;
    } catch (error) {
      if (error instanceof CallError)
        pipeline.recordRefusal(labelsOf(services, requestId, caller, headers), error.code);
      throw error;
    }
  }

  async #hold(
    draft: Draft,
    job: Job<BatchJobData>,
    { groups }: Planned,
    plan: Plan,
    fingerprint: string,
  ): Promise<Batch> {
    const { store, id, pacer } = draft;
    for (const group of groups) {
      await pacer.rest();
      await job.hold(holdRequestOf(group, plan.runner));
    }
    const batch = await store.admit(id, job.id, plan, fingerprint);
    if (batch === undefined) throw gatewayError('ledger_unavailable', 'The ledger lost the batch.');
    await pacer.rest();
    return batch;
  }

  /** If either step fails, the runner releases the job, and the sweep takes the lines. */
  async #abandon(id: string, job: Job<BatchJobData> | undefined): Promise<void> {
    await job?.close('release').catch(() => {});
    job?.handOver();
    await this.#store.purge(id).catch(() => {});
  }

  /** A batch whose caller has left is cancelled, unless a retry of the call has taken it. */
  async #start(call: RouteCall, job: Job<BatchJobData>, batch: Batch): Promise<object> {
    const backend = this.#backends[batch.runner];
    const shown = await backend.start(job, batch, call).finally(() => job.handOver());
    const isOurs = await this.#store.takeAnswer(batch.id).catch(() => true);
    if (!call.cancellation.isCancelled) return shown;
    if (isOurs) await this.#cancel({ ...call, cancellation: new Cancellation() }, batch);
    throw new CancelledError();
  }

  async #cancel(call: RouteCall, { id, runner }: Batch): Promise<void> {
    try {
      const batch = await this.#store.get(id);
      if (batch !== undefined) await this.#backends[runner].cancel(batch, call);
    } catch (error) {
      this.#context.services.logger.warn(
        { batch: id, cause: messageOf(error) },
        'a batch whose caller left was not cancelled',
      );
    }
  }
}
