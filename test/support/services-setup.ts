import pg from 'pg';
import { MissingProgramError } from '../../infra/local/host.ts';
import { startKafka } from '../../infra/local/kafka.ts';
import { startPostgres } from '../../infra/local/postgres.ts';

interface Service {
  address: string;
  close(): Promise<unknown>;
}

/** Starts one Kafka and one PostgreSQL for the slow tier. Test processes inherit the variables that name them. */
export default async function setup(): Promise<() => Promise<void>> {
  const { env } = process;
  const started: Service[] = [];
  const teardown = async (): Promise<void> => {
    await Promise.all(started.map((service) => service.close()));
  };
  const provide = async (variable: string, start: () => Promise<Service>): Promise<void> => {
    if (env[variable] || env.TOLLGATE_TEST_SERVICES === 'none') return;
    const service = await start().catch(ignoreIfMissing);
    if (service === undefined) return;
    started.push(service);
    env[variable] = service.address;
  };
  const outcomes = await Promise.allSettled([
    provide('TOLLGATE_TEST_KAFKA_BROKERS', launchKafka),
    provide('TOLLGATE_TEST_DATABASE_URL', launchPostgres).then(detectPgvector),
  ]);
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (failure === undefined) return teardown;
  await teardown();
  throw failure.reason;
}

async function launchKafka(): Promise<Service> {
  const { brokers, close } = await startKafka({ isShortLived: true });
  return { address: brokers.join(','), close };
}

async function launchPostgres(): Promise<Service> {
  const { url, close } = await startPostgres();
  return { address: url, close };
}

async function detectPgvector(): Promise<void> {
  if (!process.env.TOLLGATE_TEST_DATABASE_URL) return;
  const client = new pg.Client(process.env.TOLLGATE_TEST_DATABASE_URL);
  await client.connect();
  const offered = "SELECT FROM pg_available_extensions WHERE name = 'vector'";
  const { rowCount } = await client.query(offered).finally(() => client.end());
  process.env.TOLLGATE_TEST_HAS_PGVECTOR = String(rowCount === 1);
}

/** Each suite that needs the service says what to install. */
function ignoreIfMissing(error: unknown): undefined {
  if (!(error instanceof MissingProgramError)) throw error;
}
