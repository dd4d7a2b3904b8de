import type { Socket } from 'node:net';
import type { ISocketFactoryArgs } from 'kafkajs';
import { messageOf } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { LogUnavailableError } from '../log.ts';
import { CONNECT_TIMEOUT_MS, createKafka, openSocket, REQUEST_TIMEOUT_MS } from './client.ts';
import { connectToSeed, protocolErrorOf, type RawBroker } from './internals.ts';
import type { KafkaConnection } from './options.ts';

export type BrokerCall<Answer> = (broker: RawBroker) => Promise<Answer>;

interface Session {
  sockets: Set<Socket>;
  broker?: RawBroker;
}

/**
 * A connection to one broker, for one call at a time. After a network error it starts again with a new kafkajs
 * client: an old one keeps half-read answers, and waits for a silent broker even to disconnect.
 */
export class Link {
  /** `host:port` */
  readonly address: string;
  readonly #connection: KafkaConnection;
  readonly #logger: Logger;
  #session: Session | undefined;
  #abort: ((reason: Error) => void) | undefined;
  #closed = false;

  constructor(address: string, connection: KafkaConnection, logger: Logger) {
    this.address = address;
    this.#connection = connection;
    this.#logger = logger;
  }

  async call<Answer>(call: BrokerCall<Answer>, timeoutMs = REQUEST_TIMEOUT_MS): Promise<Answer> {
    if (this.#closed) throw new LogUnavailableError('The log is closed');
    const broker = this.#session?.broker ?? (await this.#within(CONNECT_TIMEOUT_MS, this.#connect()));
    return this.#within(timeoutMs, call(broker));
  }

  /** Hangs up, which fails the call under way. The next call connects again. */
  drop(reason: Error): void {
    const session = this.#session;
    this.#session = undefined;
    this.#abort?.(reason);
    // With an error, so that kafkajs clears its timers.
    for (const socket of session?.sockets ?? []) socket.destroy(reason);
  }

  close(): void {
    this.#closed = true;
    this.drop(new LogUnavailableError('The log is closed'));
  }

  async #within<Answer>(timeoutMs: number, work: Promise<Answer>): Promise<Answer> {
    const timer = setTimeout(
      () => this.drop(new Error(`${this.address} did not answer in ${timeoutMs} ms`)),
      timeoutMs,
    );
    try {
      return await new Promise<Answer>((resolve, reject) => {
        this.#abort = reject;
        work.then(resolve, reject);
      });
    } catch (error) {
      if (protocolErrorOf(error) === undefined || this.#session?.broker === undefined) this.drop(error as Error);
      throw error;
    } finally {
      clearTimeout(timer);
      this.#abort = undefined;
    }
  }

  async #connect(): Promise<RawBroker> {
    const session: Session = { sockets: new Set() };
    this.#session = session;
    const kafka = createKafka(this.#connection, this.#logger, {
      brokers: [this.address],
      retry: { retries: 0 },
      enforceRequestTimeout: false,
      socketFactory: (args) => this.#openSocket(session, args),
    });
    session.broker = await connectToSeed(kafka);
    return session.broker;
  }

  #openSocket(session: Session, args: ISocketFactoryArgs): Socket {
    if (this.#session !== session) throw new Error('The connection was dropped');
    // kafkajs would cut an IPv6 address at its first colon.
    const colon = this.address.lastIndexOf(':');
    const socket = openSocket({
      ...args,
      host: this.address.slice(0, colon),
      port: Number(this.address.slice(colon + 1)),
    });
    session.sockets.add(socket);
    socket.on('close', () => session.sockets.delete(socket));
    return socket.on('error', (cause) => {
      if (this.#session === session) this.drop(new Error(`${this.address}: ${messageOf(cause)}`, { cause }));
    });
  }
}

/** A link to each broker, made on first use. */
export class Links {
  readonly #links = new Map<string, Link>();
  readonly #connection: KafkaConnection;
  readonly #logger: Logger;
  #closed = false;

  constructor(connection: KafkaConnection, logger: Logger) {
    this.#connection = connection;
    this.#logger = logger;
  }

  to(address: string): Link {
    let link = this.#links.get(address);
    if (link === undefined) {
      link = new Link(address, this.#connection, this.#logger);
      this.#links.set(address, link);
      if (this.#closed) link.close();
    }
    return link;
  }

  drop(reason: Error): void {
    for (const link of this.#links.values()) link.drop(reason);
  }

  close(): void {
    this.#closed = true;
    for (const link of this.#links.values()) link.close();
  }
}
