/** Polls a background response until it ends, and charges it once. */
import { JsonNode } from '../../base/json/node.ts';
import { cleanLabel } from '../../base/text.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import { noteResponseFacts } from '../../dialects/responses/facts.ts';
import { writeUsage } from '../../dialects/responses/heading.ts';
import type { AnswerFacts } from '../../dialects/wire.ts';
import { BACKGROUND_JOB, type BackgroundData, factorsOf, tryToCancel } from '../../pipeline/attempt/background-job.ts';
import type { JobChargeReport, Services } from '../../pipeline/call.ts';
import type { Job, JobKind } from '../../pipeline/jobs/job.ts';
import { boundedUsage } from '../../pipeline/meter/price.ts';
import { recordShown } from '../../pipeline/objects/shown.ts';
import { askAccount } from '../../pipeline/upstream/account.ts';
import { linesOf, totalMicros } from '../../pricing/cost.ts';
import { isGone, parsedAnswer } from './access.ts';
import { logWithheld } from './failures.ts';

/** A response that has not been seen to end by then is cancelled, and its whole hold is charged. */
const DEADLINE_MS = 86_400_000;
/** A provider may not find a response that it has only just accepted. */
const NOT_FOUND_GRACE_MS = 60_000;
const SHORTEST_PAUSE_MS = 1_000;
/** An unstored response can be read for only about ten minutes after its end. */
const LONGEST_PAUSE_MS = 30_000;
const PAUSES_PER_AGE = 10;

type BackgroundJob = Job<BackgroundData>;

const STATUSES = new Map<unknown, Ending['status']>([
  ['completed', 'ok'],
  ['incomplete', 'ok'],
  ['cancelled', 'aborted'],
  ['failed', 'failed'],
]);

async function poll(services: Services, { data }: BackgroundJob, signal: AbortSignal): Promise<JsonNode> {
  const { provider, responseId } = data;
  const path = `responses/${encodeURIComponent(responseId)}`;
  return parsedAnswer(provider, await askAccount(services, { provider, method: 'GET', path, signal }));
}

/** Without usage, it gets that of a stream that was left after this long. Its output still shows the tools that ran. */
function factsOf({ estimate }: BackgroundData, response: JsonNode, ageMs: number): AnswerFacts {
  const facts = noteResponseFacts({}, response);
  if (facts.usage !== undefined) return facts;
  const outputTokens = Math.min(Math.ceil((ageMs / 1_000) * estimate.tokensPerSecond), estimate.outputLimit);
  const usage = writeUsage({ inputTokens: estimate.inputTokens, outputTokens });
  const estimated = JsonNode.parse(JSON.stringify({ ...(response.value as object), usage }));
  return { ...noteResponseFacts({}, estimated), isUsageEstimated: true };
}

function meterOf({ current }: Services, data: BackgroundData, facts: AnswerFacts): MeteredUsage {
  const usage = boundedUsage(facts.usage ?? { inputTokens: 0, outputTokens: 0 });
  const target = current.routes.aliases.get(data.alias)?.targets.find(({ id }) => id === data.targetId);
  if (target === undefined) return { usage, rates: data.rates, estimated: true };
  return { ...target.prices.price(usage, factorsOf(data.factors), facts), estimated: facts.isUsageEstimated === true };
}

function endingOf(data: BackgroundData, status: Ending['status'], facts: AnswerFacts, ageMs: number): Ending {
  return {
    ...data.ending,
    status,
    errorCode: status === 'ok' ? undefined : status === 'aborted' ? 'cancelled' : 'response_failed',
    responseId: cleanLabel(data.responseId),
    reportedModel: facts.model && cleanLabel(facts.model),
    serviceTier: facts.serviceTier && cleanLabel(facts.serviceTier),
    latencyMs: Math.round(ageMs),
  };
}

function report({ events }: Services, { tenant, data }: BackgroundJob, charge: Omit<JobChargeReport, 'labels'>): void {
  const { alias: model, provider, providerModel } = data;
  events.emit('jobCharged', { ...charge, labels: { tenant, model, provider, providerModel } });
}

/** Ends a call of which no usage is known: for nothing, or for its whole hold. */
async function closeUnmetered(services: Services, job: BackgroundJob, ending: Ending): Promise<void> {
  const estimated = ending.status === 'unconfirmed';
  const costMicros = estimated ? (job.holds[0]?.heldMicros ?? 0) : 0;
  await job.close(estimated ? 'unconfirmed' : 'release', ending);
  if (job.state === 'closing') report(services, job, { ending, used: undefined, costMicros, estimated });
}

async function settle(
  services: Services,
  job: BackgroundJob,
  response: JsonNode,
  status: Ending['status'],
): Promise<void> {
  const { data, tenant } = job;
  const ageMs = Math.max(0, services.clock() - job.openedAt);
  const facts = factsOf(data, response, ageMs);
  const ending = endingOf(data, status, facts, ageMs);
  logWithheld(services, data.provider, response);
  // As for any call, a provider's error before any output costs nothing.
  if (status === 'failed' && facts.isUsageEstimated && !response.get('output').get(0).present)
    return closeUnmetered(services, job, ending);
  await recordShown(services, tenant, data.provider, 'responses', [response]);
  const meter = meterOf(services, data, facts);
  const { inputTokens, outputTokens } = meter.usage;
  if (data.conversationId) services.objects.noteConversationSize(data.conversationId, inputTokens + outputTokens);
  await job.settle(0, ending, meter);
  report(services, job, { ending, used: meter, costMicros: totalMicros(linesOf(meter)), estimated: meter.estimated });
  await job.close('release');
}

function giveUp(services: Services, job: BackgroundJob, errorCode: string): Promise<void> {
  const { ending, responseId } = job.data;
  return closeUnmetered(services, job, {
    ...ending,
    status: 'unconfirmed',
    errorCode,
    responseId: cleanLabel(responseId),
  });
}

/** Says whether the job has closed. */
async function advance(services: Services, job: BackgroundJob, ageMs: number, signal: AbortSignal): Promise<boolean> {
  const isLate = ageMs >= DEADLINE_MS;
  let response: JsonNode | undefined;
  try {
    response = await poll(services, job, signal);
  } catch (error) {
    if (isGone(error) && ageMs >= NOT_FOUND_GRACE_MS) return giveUp(services, job, 'response_lost').then(() => true);
    if (signal.aborted || !(isGone(error) || isLate)) throw error;
  }
  const status = STATUSES.get(response?.get('status').value);
  if (response !== undefined && status !== undefined) return settle(services, job, response, status).then(() => true);
  if (!isLate) return false;
  await tryToCancel(services, job.data.provider, job.data.responseId);
  await giveUp(services, job, 'timeout');
  return true;
}

export function backgroundResponses(services: Services): JobKind<BackgroundData> {
  return {
    name: BACKGROUND_JOB,
    async step(job, signal) {
      // Either it is settled, or its attempt kept the hold and answers for it.
      if (job.holds.length === 0) return job.close('release').then(() => undefined);
      const ageMs = services.clock() - job.openedAt;
      if (await advance(services, job, ageMs, signal)) return undefined;
      return { againInMs: Math.min(Math.max(ageMs / PAUSES_PER_AGE, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS) };
    },
  };
}
