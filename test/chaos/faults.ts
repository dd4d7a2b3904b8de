import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerProcess } from '../../infra/local/server-process.ts';
import type { GatewayProcess } from '../support/gateway.ts';
import { until } from '../support/waiting.ts';
import { RECOVERY_LIMIT_MS, type Rig } from './rig.ts';
import type { Fault } from './schedule.ts';
import type { Tenant } from './tenants.ts';
import { ANSWERED, type Traffic } from './traffic.ts';

const BROKER_START_ATTEMPTS = 3;
const REJOIN_LIMIT_MS = 45_000;

export interface Effect {
  kind: Fault['kind'];
  /** For a kill: until a call had been answered on every partition. */
  servedAfterMs?: number;
  failedCalls: number;
}

/** Causes faults one after another. A stopped PostgreSQL and a starting broker overlap with those that follow. */
export class Faults {
  readonly #rig: Rig;
  readonly #traffic: Traffic;
  readonly #witnesses: Tenant[];
  readonly #postgresDownMs: number;
  #brokersBack: Promise<unknown> = Promise.resolve();
  #postgresBack: Promise<unknown> = Promise.resolve();

  /** The witnesses are tenants with money, one on each partition. */
  constructor(rig: Rig, traffic: Traffic, witnesses: Tenant[], postgresDownMs: number) {
    this.#rig = rig;
    this.#traffic = traffic;
    this.#witnesses = witnesses;
    this.#postgresDownMs = postgresDownMs;
  }

  async cause(fault: Fault): Promise<Effect> {
    const failedBefore = this.#traffic.failed;
    const servedAfterMs = await this.#cause(fault);
    await this.#traffic.untilRunningCallsEnd();
    return { kind: fault.kind, servedAfterMs, failedCalls: this.#traffic.failed - failedBefore };
  }

  async untilMended(): Promise<void> {
    await Promise.all([this.#brokersBack, this.#postgresBack]);
  }

  async #cause({ kind, victim, frozenMs }: Fault): Promise<number | undefined> {
    const gateway = this.#rig.gateways[victim];
    if (kind === 'kill gateway') return this.#killGateway(gateway);
    if (kind === 'kill broker') return this.#killBroker(victim);
    if (kind === 'freeze gateway') await this.#freezeGateway(gateway, frozenMs);
    if (kind === 'freeze broker') await this.#freezeBroker(victim, frozenMs);
    if (kind === 'stop PostgreSQL') await this.#stopPostgres();
    if (kind === 'rolling restart') for (const each of this.#rig.gateways) await this.#restart(each);
  }

  async #msUntilServed(): Promise<number> {
    const startedAt = performance.now();
    const served = (tenant: Tenant): Promise<boolean> =>
      until(
        `${tenant.name} to be served`,
        async () => (await this.#traffic.call(tenant)) === ANSWERED,
        RECOVERY_LIMIT_MS,
      );
    await Promise.all(this.#witnesses.map(served));
    return performance.now() - startedAt;
  }

  async #killGateway(gateway: GatewayProcess): Promise<number> {
    this.#rig.inService.delete(gateway);
    this.#traffic.expectLossOf(gateway);
    const [, servedAfterMs] = await Promise.all([gateway.kill(), this.#msUntilServed()]);
    await this.#restart(gateway);
    return servedAfterMs;
  }

  /** SIGTERM, if it runs, at the moment that the load balancer stops sending it new calls. */
  async #restart(gateway: GatewayProcess): Promise<void> {
    this.#rig.inService.delete(gateway);
    await gateway.restart();
    this.#rig.inService.add(gateway);
  }

  async #freezeGateway(gateway: GatewayProcess, frozenMs: number): Promise<void> {
    gateway.signal('SIGSTOP');
    await sleep(frozenMs);
    gateway.signal('SIGCONT');
    await this.#msUntilServed();
  }

  async #killBroker(victim: number): Promise<number> {
    const broker = this.#rig.kafka.nodes[victim];
    await this.#brokersBack;
    const [, servedAfterMs] = await Promise.all([broker.kill(), this.#msUntilServed()]);
    this.#brokersBack = inBackground(this.#startBroker(broker));
    return servedAfterMs;
  }

  async #freezeBroker(victim: number, frozenMs: number): Promise<void> {
    const broker = this.#rig.kafka.nodes[victim];
    await this.#brokersBack;
    broker.pause();
    await sleep(frozenMs);
    broker.resume();
    await this.#msUntilServed();
    this.#brokersBack = inBackground(this.#rejoin(broker));
  }

  /** A thawed broker does not always rejoin. Kafka is not under test, so it gets the restart that an operator would give. */
  async #rejoin(broker: ServerProcess): Promise<void> {
    try {
      await this.#rig.untilBrokersInSync(REJOIN_LIMIT_MS);
    } catch (error) {
      console.error(`Restarting a thawed broker. ${error}. Its output ends:\n${broker.outputTail}`);
      await broker.kill();
      await this.#startBroker(broker);
    }
  }

  async #startBroker(broker: ServerProcess): Promise<void> {
    // While it was down, an outgoing connection may have taken one of its ports.
    const start = (attemptsLeft: number): Promise<void> =>
      broker.start().catch((error) => (attemptsLeft > 1 ? start(attemptsLeft - 1) : Promise.reject(error)));
    await start(BROKER_START_ATTEMPTS);
    await this.#rig.untilBrokersInSync(RECOVERY_LIMIT_MS);
  }

  async #stopPostgres(): Promise<void> {
    const { postgres } = this.#rig;
    await this.#postgresBack;
    await postgres.stop();
    this.#postgresBack = inBackground(sleep(this.#postgresDownMs).then(() => postgres.start()));
  }
}

/** Its failure is reported when it is next awaited. */
function inBackground(work: Promise<unknown>): Promise<unknown> {
  work.catch(() => {});
  return work;
}
