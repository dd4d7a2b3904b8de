import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { messageOf, OperatorError } from '../../base/errors.ts';
import { type InstallationOptions, MAX_PARTITIONS } from '../installation.ts';

const SASL_MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'] as const;
const MAX_REPLICATION_FACTOR = 32;
/** Kafka allows 249 characters in a topic's name. */
const PREFIX_PATTERN = /^[A-Za-z0-9._-]{1,200}$/;
const BROKER_PATTERN = /^[\w.-]+:(\d{1,5})$/;

export interface KafkaConnection {
  /** `host:port` */
  brokers: string[];
  /** PEM text. Without `ca`, the system's authorities are trusted. */
  tls?: { ca?: string | undefined; cert?: string | undefined; key?: string | undefined } | undefined;
  sasl?: { mechanism: (typeof SASL_MECHANISMS)[number]; username: string; password: string } | undefined;
}

export interface KafkaOptions extends KafkaConnection, InstallationOptions {
  /** Of topics and groups. */
  prefix: string;
  /** By default 3, or the number of brokers if that is lower. */
  replicationFactor?: number | undefined;
}

type Environment = Record<string, string | undefined>;

/** Undefined unless TOLLGATE_KAFKA_BROKERS is set. An empty variable counts as unset. */
export function kafkaOptionsFromEnv(env: Environment): KafkaOptions | undefined {
  if (!env.TOLLGATE_KAFKA_BROKERS) return undefined;
  const prefix = env.TOLLGATE_TOPIC_PREFIX || 'tollgate';
  if (!PREFIX_PATTERN.test(prefix)) {
    throw new OperatorError('TOLLGATE_TOPIC_PREFIX takes up to 200 letters, digits, dots, dashes and underscores');
  }
  return {
    brokers: env.TOLLGATE_KAFKA_BROKERS.split(',').map(readBroker),
    prefix,
    partitions: readCount(env, 'TOLLGATE_KAFKA_PARTITIONS', MAX_PARTITIONS),
    replicationFactor: readCount(env, 'TOLLGATE_KAFKA_REPLICATION_FACTOR', MAX_REPLICATION_FACTOR),
    tls: readTls(env),
    sasl: readSasl(env),
  };
}

function readBroker(text: string, index: number): string {
  const port = Number(BROKER_PATTERN.exec(text.trim())?.[1]);
  if (port >= 1 && port <= 65_535) return text.trim();
  // Not quoted: it may be a URL with a password.
  throw new OperatorError(
    `TOLLGATE_KAFKA_BROKERS: entry ${index + 1} is not host:port. Write a list such as kafka-1:9092,kafka-2:9092`,
  );
}

function readCount(env: Environment, name: string, most: number): number | undefined {
  const text = env[name];
  if (!text) return undefined;
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
  throw new OperatorError(`${name} must be a whole number from 1 to ${most}, not ${JSON.stringify(text)}`);
}

function readTls(env: Environment): KafkaConnection['tls'] {
  const wanted = env.TOLLGATE_KAFKA_TLS?.toLowerCase() || undefined;
  if (wanted !== undefined && !['true', '1', 'false', '0'].includes(wanted)) {
    throw new OperatorError(`TOLLGATE_KAFKA_TLS must be true or false, not ${JSON.stringify(wanted)}`);
  }
  const ca = readPem(env, 'TOLLGATE_KAFKA_CA_FILE', 'CERTIFICATE');
  const cert = readPem(env, 'TOLLGATE_KAFKA_CERT_FILE', 'CERTIFICATE');
  const key = readPem(env, 'TOLLGATE_KAFKA_KEY_FILE', 'PRIVATE KEY');
  const switchedOn = wanted === 'true' || wanted === '1';
  if (!switchedOn && (ca ?? cert ?? key) === undefined) return undefined;
  if (!switchedOn && wanted !== undefined) {
    throw new OperatorError('TOLLGATE_KAFKA_TLS is false, but a CA, certificate or key file is set. Unset one of them');
  }
  if ((cert === undefined) !== (key === undefined)) {
    throw new OperatorError('TOLLGATE_KAFKA_CERT_FILE and TOLLGATE_KAFKA_KEY_FILE must be set together');
  }
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new OperatorError(
      `TOLLGATE_KAFKA_CERT_FILE and TOLLGATE_KAFKA_KEY_FILE must hold a certificate and its unencrypted key: ${messageOf(error)}`,
    );
  }
  return { ca, cert, key };
}

function readPem(env: Environment, name: string, label: string): string | undefined {
  const path = env[name];
  if (!path) return undefined;
  if (path.includes('-----BEGIN')) throw new OperatorError(`${name} takes the path of a file, not its contents`);
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw new OperatorError(`${name} cannot be read: ${messageOf(error)}`);
  }
  if (text.includes(`${label}-----`)) return text;
  throw new OperatorError(`${name}: ${path} holds no ${label.toLowerCase()} in PEM form`);
}

function readSasl(env: Environment): KafkaConnection['sasl'] {
  const named = env.TOLLGATE_KAFKA_SASL_MECHANISM;
  const username = env.TOLLGATE_KAFKA_SASL_USERNAME;
  const password = env.TOLLGATE_KAFKA_SASL_PASSWORD;
  if (!named && !username && !password) return undefined;
  const mechanism = SASL_MECHANISMS.find((known) => known === named?.toLowerCase());
  if (mechanism === undefined) {
    throw new OperatorError(`TOLLGATE_KAFKA_SASL_MECHANISM must be one of ${SASL_MECHANISMS.join(', ')}`);
  }
  if (!username) throw new OperatorError('SASL needs TOLLGATE_KAFKA_SASL_USERNAME');
  if (!password) throw new OperatorError('SASL needs TOLLGATE_KAFKA_SASL_PASSWORD');
  return { mechanism, username, password };
}
