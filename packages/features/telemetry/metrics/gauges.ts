import { overallStatus, type PublishedBreaker } from '../../../contracts/breakers.ts';
import type { PartitionHead } from '../../../contracts/replies.ts';
import type { BreakerState } from '../../../contracts/settings.ts';
import { readPositions } from '../../../ledger/projection/positions.ts';
import { MICROS_PER_DOLLAR } from '../../../pricing/bill.ts';
import type { FeatureContext } from '../../feature.ts';
import { type Family, gauge, type Sample } from './families.ts';
import { boundedReading } from './reading.ts';

const BREAKER_STATES: BreakerState[] = ['closed', 'open', 'half-open'];

async function deciderLags({ log, parts }: FeatureContext): Promise<Sample[]> {
  const { decider } = parts();
  const lags = [...(decider?.positions() ?? [])].map(async ([partition, before]) => {
    const { end } = await log.bounds('commands', partition);
    // The position is read after the end, so that a decider that keeps up shows no lag.
    return { labels: { partition }, value: Math.max(0, end - (decider?.positions().get(partition) ?? before)) };
  });
  return Promise.all(lags);
}

/** The lag comes from the ledger's own positions, so that it still grows when no projector is running. */
async function projection({ log, services }: FeatureContext): Promise<{ lags: Sample[]; halted: number }> {
  const { ledger } = services;
  if (!ledger.ready) throw new Error('the ledger is down');
  const positions = await readPositions(ledger.sql);
  const lags = await Promise.all(
    positions.map(async ({ partition, epoch, nextOffset }) => {
      const { end } = await log.bounds('events', partition);
      return { labels: { partition }, value: Math.max(0, end - (epoch === log.installation.epoch ? nextOffset : 0)) };
    }),
  );
  return { lags, halted: positions.filter(({ halted }) => halted).length };
}

async function intakeLags({ parts }: FeatureContext): Promise<Sample[]> {
  return ((await parts().worker?.lags()) ?? []).map(([topic, value]) => ({ labels: { topic }, value }));
}

function holdGauges(heads: PartitionHead[] | undefined): Family[] {
  const holds = heads?.reduce((sum, head) => sum + head.holds, 0);
  const agesMs = heads?.map(({ now, openSince, jobs }) => now - ((jobs ? jobs.callsOpenSince : openSince) ?? now));
  return [
    gauge('log_up', "1 if every partition's decider answered.", heads === undefined ? 0 : 1),
    gauge('holds', 'Open holds in the whole installation.', holds),
    gauge(
      'oldest_hold_age_seconds',
      'The age of the oldest open hold, apart from those of jobs.',
      agesMs && Math.max(0, ...agesMs) / 1_000,
    ),
    ...jobGauges(heads),
  ];
}

function jobGauges(heads: PartitionHead[] | undefined): Family[] {
  const count = heads?.reduce((sum, { jobs }) => sum + (jobs?.count ?? 0), 0);
  const heldMicros = heads?.reduce((sum, { jobs }) => sum + (jobs?.heldMicros ?? 0), 0);
  const agesMs = heads?.map(({ now, jobs }) => now - (jobs?.openSince ?? now));
  return [
    gauge('jobs', 'Open batches and background responses in the whole installation.', count),
    gauge('jobs_held_usd', 'What they hold.', heldMicros && heldMicros / MICROS_PER_DOLLAR),
    gauge('oldest_job_age_seconds', 'The age of the oldest of them.', agesMs && Math.max(0, ...agesMs) / 1_000),
  ];
}

function stateSamples(labels: Sample['labels'], current: BreakerState): Sample[] {
  return BREAKER_STATES.map((state) => ({ labels: { ...labels, state }, value: Number(state === current) }));
}

/** Every label comes from the configuration. Tenants are counted, and the admin API names them. */
function breakerGauges({ services: { current, directory, clock } }: FeatureContext): Family[] {
  const providers: Sample[] = [];
  const models: Sample[] = [];
  const cutOff: Sample[] = [];
  const cooling: Sample[] = [];
  const targets = [...current.routes.aliases.values()].flatMap((alias) => alias.targets);
  for (const provider of Object.keys(current.config.providers)) {
    const entry: PublishedBreaker = directory.breaker(provider) ?? { state: 'closed', until: 0 };
    const { shut = [], coolings = [] } = entry;
    providers.push(...stateSamples({ provider }, overallStatus(entry).state));
    const own = targets.filter(({ providerName }) => providerName === provider);
    for (const model of new Set(own.map(({ target }) => target.model))) {
      const labels = { provider, provider_model: model };
      const inTheWay = shut.filter((each) => (each.model ?? model) === model);
      models.push(...stateSamples(labels, inTheWay.find(({ tenant }) => tenant === undefined)?.state ?? 'closed'));
      cutOff.push({ labels, value: new Set(inTheWay.flatMap(({ tenant }) => tenant ?? [])).size });
      cooling.push({ labels, value: coolings.filter((each) => each.model === model && each.until > clock()).length });
    }
  }
  return [
    gauge('breaker_state', "1 for the state that a provider's breaker is in.", providers),
    gauge('model_breaker_state', "1 for the state that a model's breaker is in.", models),
    gauge('cut_off_tenants', 'Tenants whose own breaker keeps them from a model.', cutOff),
    gauge('cooling_tenants', 'Tenants that are waiting out a 429 of a model.', cooling),
  ];
}

function haltedPartitions(counts: Record<string, number | undefined>): Sample[] {
  return Object.entries(counts).flatMap(([role, value]) => (value === undefined ? [] : { labels: { role }, value }));
}

/** How things stand now. What cannot be read in time is left out, never reported as zero. */
export function gaugesOf(sources: FeatureContext): () => Promise<Family[]> {
  const { client, ledger } = sources.services;
  const readHeads = boundedReading(() => client.heads());
  const readDecider = boundedReading(() => deciderLags(sources));
  const readLedger = boundedReading(() => projection(sources));
  const readIntakes = boundedReading(() => intakeLags(sources));
  return async () => {
    const [heads, decider, projected, intakes] = await Promise.all([
      readHeads(),
      readDecider(),
      readLedger(),
      readIntakes(),
    ]);
    const halted = haltedPartitions({
      decider: sources.parts().decider?.halted().length,
      projector: projected?.halted,
    });
    return [
      ...holdGauges(heads),
      gauge('ledger_up', '1 if the ledger takes queries.', Number(ledger.ready)),
      gauge('running_requests', 'HTTP model calls that this process is serving.', sources.parts().load?.calls),
      gauge('undelivered_commands', 'Settlements and records that are not yet durable.', client.undelivered),
      ...breakerGauges(sources),
      gauge('decider_lag_records', "Commands that this process's decider has yet to decide.", decider),
      gauge('projector_lag_records', 'Event records that are not yet in the ledger.', projected?.lags),
      gauge('intake_lag_records', "Requests that wait in this process's share of an intake.", intakes),
      gauge('halted_partitions', 'Partitions that have stopped, and need an operator.', halted),
    ];
  };
}
