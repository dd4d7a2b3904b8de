import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { findPostgresBinaries } from '../../infra/local/postgres-binaries.ts';
import { describeQuick, describeSlow, isSlowTier, type Need, program } from './tiers.ts';

/** Comma-separated, as TOLLGATE_KAFKA_BROKERS takes it. Set by services-setup.ts unless it was set already. */
export const kafkaBrokers: string | undefined = process.env.TOLLGATE_TEST_KAFKA_BROKERS || undefined;
export const postgresUrl: string | undefined = process.env.TOLLGATE_TEST_DATABASE_URL || undefined;

export const KAFKA: Need = {
  isMet: () => kafkaBrokers !== undefined,
  advice: 'install Java 17 or later and Maven, or name a Kafka in TOLLGATE_TEST_KAFKA_BROKERS',
};

export const POSTGRES: Need = {
  isMet: () => postgresUrl !== undefined,
  advice: "install PostgreSQL's server, or name one in TOLLGATE_TEST_DATABASE_URL",
};

export const PGVECTOR: Need = {
  isMet: () => process.env.TOLLGATE_TEST_HAS_PGVECTOR === 'true',
  advice: "install pgvector in the tests' PostgreSQL, or name the programs of one that has it in TOLLGATE_TEST_PG_BIN",
};

const hasPostgresPrograms = isSlowTier && (await findPostgresBinaries().then(Boolean, () => false));

export const POSTGRES_PROGRAMS: Need = {
  isMet: () => hasPostgresPrograms,
  advice: "install PostgreSQL's server, or name the folder of its programs in TOLLGATE_TEST_PG_BIN",
};

export const describeCluster = describeSlow(KAFKA, POSTGRES);

/** For suites that start brokers and a PostgreSQL of their own, and so cannot use the ones that a variable names. */
export const describeOwnKafka = describeSlow(
  program('java', 'install Java 17 or later'),
  program('mvn', 'install Maven'),
  program('openssl'),
  POSTGRES_PROGRAMS,
);

/** Defines the same tests for the embedded database, in the quick tier, and for PostgreSQL, in the slow one. */
export function describeDatabases(title: string, define: (database: string) => void, ...needs: Need[]): void {
  describeQuick(`${title} PGlite`, () => define('PGlite'));
  describeSlow(POSTGRES, ...needs)(`${title} PostgreSQL`, () => define('PostgreSQL'));
}

export function freshTopicPrefix(): string {
  return `test-${randomBytes(6).toString('hex')}`;
}

/** Makes an empty database and returns its URL. */
export async function freshDatabase(): Promise<string> {
  if (postgresUrl === undefined) throw new Error('There is no PostgreSQL: use describeCluster');
  const name = `test_${randomBytes(6).toString('hex')}`;
  const client = new pg.Client(postgresUrl);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  const url = new URL(postgresUrl);
  url.pathname = name;
  return url.href;
}
