import { sleep } from '../../packages/base/waiting.ts';
import { covers, shutBreakersOf } from '../../packages/contracts/breakers.ts';
import { partitionOf } from '../../packages/contracts/cell-ids.ts';
import type { Attempt, AttemptRequest } from './attempt.ts';
import { PARTITIONS } from './broker.ts';
import type { Cluster, Gateway } from './cluster.ts';
import { keySettings, limit, PROOF, START, tenantSettings } from './samples.ts';
import { ProviderStream } from './stream.ts';
import type { Process } from './world.ts';

/** `lenient` answers while the log is down, which is a stated exception to the promises. `bravo` holds the worst case. */
export const TENANTS = ['acme', 'bravo', 'lenient'];
export const USERS = ['ann', 'bob', 'cy'];
export const RATES = { input: 2, output: 10 };
const STREAM_SHARE = 0.3;
const ZONE = { name: 'UTC', offsets: [[0, 0]], until: START * 2 };

/** What really happened to one call, as its caller and its provider saw it. */
export interface WitnessedCall {
  requestId: string;
  tenant: string;
  process: Process;
  /** The end of the tenant's `commands` at each moment. */
  contactedAt?: number;
  answeredAt?: number;
  /** What the provider billed; absent if it was not called, or failed. */
  costMicros?: number;
  /** It went ahead without a hold. */
  isUnreserved?: boolean;
  /** The organisation's limit was in the gateway's directory. */
  isPooled?: boolean;
  isOver?: boolean;
  /** Present for a stream that its cells held as one. */
  stream?: { provider: ProviderStream; inputTokens: number; leaseMs: number };
}

/** A frozen gateway cannot stop its streams, and `lenient` does not while the log is down. Both are stated exceptions. */
export function mayPassItsHold({ stream, tenant }: WitnessedCall): boolean {
  return stream !== undefined && (stream.provider.wasFrozen || tenant === 'lenient');
}

/** A line of a batch that the gateway runs itself. */
type LineRequest = Pick<AttemptRequest, 'inputTokens' | 'outputLimit' | 'draw'> & { user: string };

function requestOfLine(request: AttemptRequest, { user, ...line }: LineRequest): AttemptRequest {
  return { ...request, ...line, labels: { ...request.labels, user }, tokensPerSecond: undefined };
}

/** Callers, operators and a provider, who use the pipeline's real reservations and holds. */
export class Workload {
  readonly calls: WitnessedCall[] = [];
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async setUp(gateway: Gateway): Promise<void> {
    const pool = limit({ id: 'pool', amount: this.#cluster.random.pick([150_000, 400_000, 1e9]) });
    const settings = { timezone: 'UTC', limits: this.#cluster.random.chance(0.6) ? [pool] : [] };
    await this.#change(gateway, 'organisation', { kind: 'organisation', settings, zone: ZONE });
    const breaker = { window: 4, minCalls: 2, failureRate: 0.5, openForMs: 1_000 };
    await this.#change(gateway, 'provider:vendor', { kind: 'breaker', settings: breaker });
    for (const tenant of TENANTS) {
      await this.editLimits(gateway, tenant);
      for (const name of ['app', 'spare']) {
        await this.#change(gateway, `tenant:${tenant}`, { kind: 'key', name, settings: keySettings() });
      }
    }
  }

  editLimits(gateway: Gateway, tenant: string, scale = 1): Promise<unknown> {
    const { random } = this.#cluster;
    const limits = [
      limit({ id: 'total', amount: scale * random.between(60_000, 300_000), warnAt: 0.8 }),
      limit({ id: 'user', scope: 'user', window: 'minute', amount: scale * random.between(15_000, 80_000) }),
    ];
    const settings = tenantSettings({ limits, onLogDown: tenant === 'lenient' ? 'allow' : 'refuse' });
    return this.#change(gateway, `tenant:${tenant}`, { kind: 'tenant', settings, zone: ZONE });
  }

  /** Anything that happens at a gateway: mostly a call. */
  act(gateway: Gateway): Promise<unknown> {
    const { random } = this.#cluster;
    const tenant = random.pick(TENANTS);
    const roll = random.next();
    if (roll < 0.02) return this.editLimits(gateway, tenant);
    if (roll < 0.025) return this.#change(gateway, `tenant:${tenant}`, { kind: 'revoke', name: 'spare' });
    if (roll < 0.08) return this.#tryProvider(gateway);
    return this.call(gateway, tenant, random.chance(0.1) ? 'spare' : 'app');
  }

  async call(gateway: Gateway, tenant: string, key: string, line?: LineRequest): Promise<WitnessedCall> {
    const seen: WitnessedCall = { requestId: `request${this.calls.length}`, tenant, process: gateway.process };
    this.calls.push(seen);
    seen.isPooled = gateway.directory.organisation()?.settings.limits.length > 0;
    const request = line ? requestOfLine(this.#requestOf(seen, key), line) : this.#requestOf(seen, key);
    const attempt = await gateway.build.reserve(gateway, request).catch((error) => {
      if (error.code !== 'budget_unavailable') throw error;
    });
    if (attempt && !gateway.process.isDead) {
      const { records } = this.#cluster.broker.partition('commands', partitionOf(`tenant:${tenant}`, PARTITIONS));
      seen.contactedAt = records.length;
      seen.isUnreserved = attempt.isUnreserved;
      const run = attempt.openStream
        ? this.#stream(attempt, request, seen)
        : this.#callProvider(attempt, request, seen);
      if (await run) seen.answeredAt = records.length;
    }
    seen.isOver = true;
    return seen;
  }

  #requestOf({ requestId, tenant }: WitnessedCall, key: string): AttemptRequest {
    const { random, leaseMs } = this.#cluster;
    const stream = random.chance(STREAM_SHARE) && {
      tokensPerSecond: random.pick([20, 60, 200]),
      isRolling: tenant !== 'bravo',
      outputLimit: random.pick([undefined, 300, 1_500]),
      maxOutputTokens: 1_500,
    };
    return {
      labels: { requestId, tenant, key, user: random.pick(USERS), model: 'smart' },
      proof: PROOF,
      onLogDown: tenant === 'lenient' ? 'allow' : 'refuse',
      leaseMs,
      outputLimit: random.pick([undefined, 50, 300]),
      inputTokens: random.between(10, 400),
      maxOutputTokens: 400,
      holdRates: { inputRate: RATES.input, outputRate: RATES.output },
      ...stream,
    };
  }

  async #callProvider(attempt: Attempt, request: AttemptRequest, seen: WitnessedCall): Promise<boolean> {
    const { random } = this.#cluster;
    const outputTokens = random.chance(0.5) ? attempt.outputLimit : random.between(1, attempt.outputLimit);
    const usage = { inputTokens: random.between(1, request.inputTokens), outputTokens };
    if (random.chance(0.9)) seen.costMicros = usage.inputTokens * RATES.input + outputTokens * RATES.output;
    await sleep(random.between(5, random.chance(0.9) ? 600 : 6_000));
    if (seen.costMicros !== undefined) return attempt.settle({ usage, rates: RATES, estimated: false });
    await attempt.release();
    return false;
  }

  async #stream(attempt: Attempt, request: AttemptRequest, seen: WitnessedCall): Promise<boolean> {
    const { random, world } = this.#cluster;
    const { tokensPerSecond, leaseMs } = request;
    const seconds = random.chance(0.85) ? random.between(1, 4) : random.between(4, 14);
    const totalTokens = Math.min(attempt.outputLimit, seconds * tokensPerSecond);
    const provider = new ProviderStream(world, seen.process, tokensPerSecond, totalTokens);
    const inputTokens = random.between(1, request.inputTokens);
    seen.stream = { provider, inputTokens, leaseMs };
    // The bill is read when it is wanted, since nothing runs in a gateway that has died.
    Object.defineProperty(seen, 'costMicros', {
      get: () => inputTokens * RATES.input + provider.producedTokens * RATES.output,
    });
    const { estimated } = await provider.run(attempt, random);
    if (estimated !== undefined) return estimated.then(() => false);
    return attempt.settle({ usage: { inputTokens, outputTokens: totalTokens }, rates: RATES, estimated: false });
  }

  async #tryProvider({ client, directory }: Gateway): Promise<void> {
    const { random } = this.#cluster;
    // The release's client has no `rulesOf`.
    const hasLanes = client.rulesOf?.('provider:vendor').isolatesFaults;
    const lane = hasLanes ? { tenant: random.pick(TENANTS), model: random.pick(['large', 'small']) } : undefined;
    const entry = directory.breaker('vendor');
    const isShut = entry === undefined || shutBreakersOf(entry).some((each) => covers(each, lane ?? {}));
    const probe = isShut ? client.newId() : undefined;
    const reply = probe && (await client.ask('provider:vendor', { type: 'Probe', id: probe, leaseMs: 2_000, lane }));
    if (reply?.outcome === 'refused') return;
    const failed = random.chance(0.5);
    const cause = hasLanes && failed ? random.pick([{}, { fault: 'connection' }, { failed: false, coolMs: 500 }]) : {};
    const report = { type: 'Report', successes: failed ? 0 : 1, failed, probe, lane, ...cause };
    directory.merge((await client.ask('provider:vendor', report)).entries);
  }

  #change(gateway: Gateway, cell: string, change: object): Promise<unknown> {
    return gateway.build.configure(gateway, cell, { actor: 'operator', source: 'api', change });
  }
}
