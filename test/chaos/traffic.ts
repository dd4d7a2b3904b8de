import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { CHAT, keyOf } from '../support/cases.ts';
import type { GatewayProcess } from '../support/gateway.ts';
import { parseIfJson } from '../support/json.ts';
import { DONE } from '../support/mock-provider.ts';
import { until } from '../support/waiting.ts';
import { RECOVERY_LIMIT_MS } from './rig.ts';
import { MAX_OUTPUT_TOKENS, type Tenant, userOf } from './tenants.ts';

const PACE_MS = 20;
/** For each gateway, so that a frozen one does not take up every caller. */
const MAX_RUNNING_CALLS = 128;
const STREAM_EVERY = 4;

export const ANSWERED = 'answered';
export const REFUSED = 'refused by a cap';
/** A stream that waits for the log gets its status with a heartbeat, so a refusal is then its only event. */
const REFUSED_LATE = 'refused by a cap, after a heartbeat';
export const CUT_OFF = 'cut off by a kill';

function outcomeOfStream(text: string): string {
  const code = parseIfJson(/^data: (.*)$/m.exec(text)?.[1] ?? '')?.error?.code;
  if (code === 'budget_exceeded' || code === 'rate_limited') return REFUSED_LATE;
  return code === undefined && text.endsWith(DONE) ? ANSWERED : `a broken stream (${code})`;
}

function outcomeOf(status: number, text: string, isStream: boolean): string {
  if (status === 200) return isStream ? outcomeOfStream(text) : ANSWERED;
  return status === 429 ? REFUSED : `${status} ${parseIfJson(text)?.error?.code}`;
}

/** Callers behind a load balancer. No call is ever retried. */
export class Traffic {
  /** By serial number. */
  readonly outcomes: string[] = [];
  answered = 0;
  /** Calls that were neither answered, refused by a cap, nor running on a gateway that was killed. */
  failed = 0;
  readonly #inService: Set<GatewayProcess>;
  readonly #running = new Map<GatewayProcess, Set<number>>();
  readonly #doomed = new Set<number>();
  readonly #dispatcher = new Agent({ headersTimeout: RECOVERY_LIMIT_MS, bodyTimeout: RECOVERY_LIMIT_MS });

  constructor(inService: Set<GatewayProcess>) {
    this.#inService = inService;
    for (const gateway of inService) this.#running.set(gateway, new Set());
  }

  /** Starts calls at a steady rate, and makes up for stalls, until it is told to stop and the last call has ended. */
  async run(tenants: Tenant[], callsPerSecond: number, shouldStop: () => boolean): Promise<void> {
    const startedAt = performance.now();
    for (let sent = 0; !shouldStop(); await sleep(PACE_MS)) {
      const due = ((performance.now() - startedAt) / 1_000) * callsPerSecond;
      while (sent < due && this.#runningAt(this.#leastBusy()).size < MAX_RUNNING_CALLS) {
        void this.call(tenants[sent++ % tenants.length]);
      }
    }
    await this.untilRunningCallsEnd();
    await this.#dispatcher.close();
  }

  async call(tenant: Tenant): Promise<string> {
    const serial = this.outcomes.push('running') - 1;
    const gateway = this.#leastBusy();
    this.#runningAt(gateway).add(serial);
    const outcome = await this.#send(gateway, tenant, serial).catch((error) =>
      this.#doomed.has(serial) ? CUT_OFF : String(error.code ?? error),
    );
    this.#runningAt(gateway).delete(serial);
    this.outcomes[serial] = outcome;
    if (outcome === ANSWERED) this.answered++;
    else if (![REFUSED, REFUSED_LATE, CUT_OFF].includes(outcome)) this.failed++;
    return outcome;
  }

  /** The gateway is about to be killed, so its calls may lose their connections. */
  expectLossOf(gateway: GatewayProcess): void {
    for (const serial of this.#runningAt(gateway)) this.#doomed.add(serial);
  }

  async untilRunningCallsEnd(): Promise<void> {
    const running = [...this.#running.values()].flatMap((serials) => [...serials]);
    const haveEnded = (): boolean => running.every((serial) => this.outcomes[serial] !== 'running');
    await until('the running calls to end', haveEnded, RECOVERY_LIMIT_MS);
  }

  #runningAt(gateway: GatewayProcess): Set<number> {
    return this.#running.get(gateway) as Set<number>;
  }

  #leastBusy(): GatewayProcess {
    return [...this.#inService].reduce((best, other) =>
      this.#runningAt(other).size < this.#runningAt(best).size ? other : best,
    );
  }

  async #send(gateway: GatewayProcess, { name }: Tenant, serial: number): Promise<string> {
    const stream = serial % STREAM_EVERY === 0;
    const messages = [{ role: 'user', content: String(serial) }];
    const { statusCode, body } = await request(gateway.url + CHAT, {
      dispatcher: this.#dispatcher,
      method: 'POST',
      headers: {
        authorization: `Bearer ${keyOf(name)}`,
        'content-type': 'application/json',
        'x-tollgate-user': userOf(serial),
        'x-tollgate-run': String(serial),
      },
      body: JSON.stringify({ model: name, messages, max_tokens: MAX_OUTPUT_TOKENS, stream }),
    });
    return outcomeOf(statusCode, await body.text(), stream);
  }
}
