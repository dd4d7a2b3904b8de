import net from 'node:net';
import tls from 'node:tls';
import kafkajs, { type ISocketFactoryArgs, type Kafka, type KafkaConfig, type SASLOptions } from 'kafkajs';
import type { Logger } from '../../base/logger.ts';
import './internals.ts';
import type { KafkaConnection } from './options.ts';

export const CONNECT_TIMEOUT_MS = 5000;
export const REQUEST_TIMEOUT_MS = 15_000;
const KEEP_ALIVE_MS = 30_000;

/** kafkajs's own sockets leave Nagle's algorithm on. */
export function openSocket({ host, port, ssl, onConnect }: ISocketFactoryArgs): net.Socket {
  const socket = ssl
    ? tls.connect({ host, port, ...(net.isIP(host) ? {} : { servername: host }), ...ssl }, onConnect)
    : net.connect({ host, port }, onConnect);
  return socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
}

/** A kafkajs client with the installation's TLS and SASL. Every wait is set, since NODE_ENV changes the defaults. */
export function createKafka(connection: KafkaConnection, logger: Logger, overrides: Partial<KafkaConfig> = {}): Kafka {
  return new kafkajs.Kafka({
    clientId: 'tollgate',
    brokers: connection.brokers,
    ssl: connection.tls,
    sasl: connection.sasl as SASLOptions | undefined,
    socketFactory: openSocket,
    connectionTimeout: CONNECT_TIMEOUT_MS,
    authenticationTimeout: CONNECT_TIMEOUT_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    retry: { initialRetryTime: 50, maxRetryTime: 1000, factor: 0.2, multiplier: 2, retries: 10 },
    logLevel: kafkajs.logLevel.WARN,
    // kafkajs logs as errors what it then retries; its callers report what really fails.
    logCreator:
      () =>
      ({ namespace, log }) =>
        logger.debug({ namespace, broker: log.broker, error: log.error }, log.message),
    ...overrides,
  });
}
