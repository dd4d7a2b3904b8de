import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { OperatorError } from '../../base/errors.ts';
import { kafkaOptionsFromEnv } from './index.ts';

const read = (env) => kafkaOptionsFromEnv({ TOLLGATE_KAFKA_BROKERS: 'kafka:9092', ...env });

it('asks for Kafka only when brokers are named', () => {
  expect(kafkaOptionsFromEnv({ TOLLGATE_TOPIC_PREFIX: 'other' })).toBeUndefined();
  expect(read({ TOLLGATE_KAFKA_BROKERS: '' })).toBeUndefined();
  expect(read({ TOLLGATE_KAFKA_TLS: 'false' })).toEqual({ brokers: ['kafka:9092'], prefix: 'tollgate' });
});

it('reads every setting', () => {
  const options = read({
    TOLLGATE_KAFKA_BROKERS: 'a.internal:9093, 10.0.0.2:9093',
    TOLLGATE_TOPIC_PREFIX: 'prod.gateway',
    TOLLGATE_KAFKA_PARTITIONS: '24',
    TOLLGATE_KAFKA_REPLICATION_FACTOR: '3',
    TOLLGATE_KAFKA_TLS: 'TRUE',
    TOLLGATE_KAFKA_SASL_MECHANISM: 'SCRAM-SHA-512',
    TOLLGATE_KAFKA_SASL_USERNAME: 'gateway',
    TOLLGATE_KAFKA_SASL_PASSWORD: 'hush',
  });
  expect(options).toEqual({
    brokers: ['a.internal:9093', '10.0.0.2:9093'],
    prefix: 'prod.gateway',
    partitions: 24,
    replicationFactor: 3,
    tls: {},
    sasl: { mechanism: 'scram-sha-512', username: 'gateway', password: 'hush' },
  });
});

it.each([
  ['TOLLGATE_KAFKA_BROKERS', 'kafka', /entry 1 is not host:port/],
  ['TOLLGATE_KAFKA_BROKERS', 'kafka:9092,kafka:70000', /entry 2 is not host:port/],
  ['TOLLGATE_KAFKA_BROKERS', 'kafka://user:hush@kafka:9092', /entry 1 is not host:port/],
  ['TOLLGATE_TOPIC_PREFIX', 'two words', /letters, digits/],
  ['TOLLGATE_KAFKA_PARTITIONS', '0', /from 1 to 1024/],
  ['TOLLGATE_KAFKA_REPLICATION_FACTOR', '1.5', /whole number/],
  ['TOLLGATE_KAFKA_TLS', 'maybe', /true or false/],
  ['TOLLGATE_KAFKA_CA_FILE', 'no-such-file.pem', /cannot be read: ENOENT/],
  ['TOLLGATE_KAFKA_CA_FILE', fileURLToPath(new URL('index.ts', import.meta.url)), /no certificate in PEM form/],
  ['TOLLGATE_KAFKA_KEY_FILE', '-----BEGIN PRIVATE KEY-----hush', /path of a file/],
  ['TOLLGATE_KAFKA_SASL_MECHANISM', 'gssapi', /one of plain, scram-sha-256/],
])('names %s when it is wrong (case %#), and quotes no secret', (name, value, cause) => {
  const attempt = () => read({ [name]: value });
  for (const expected of [OperatorError, name, cause, /^(?!.*hush)/]) expect(attempt).toThrow(expected);
});

it('names the missing part of a SASL login', () => {
  expect(() => read({ TOLLGATE_KAFKA_SASL_PASSWORD: 'hush' })).toThrow('TOLLGATE_KAFKA_SASL_MECHANISM');
  const login = { TOLLGATE_KAFKA_SASL_MECHANISM: 'plain', TOLLGATE_KAFKA_SASL_USERNAME: 'gateway' };
  expect(() => read(login)).toThrow('TOLLGATE_KAFKA_SASL_PASSWORD');
});
