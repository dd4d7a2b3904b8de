// What the cells cost, in CPU time: npx tsc && npx tsx test/bench/cells.ts
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { SWEEP_EVERY_MS } from '#dist/packages/cells/bounds.js';
import { handleCommand } from '#dist/packages/cells/partition.js';
import { encodeState } from '#dist/packages/cells/snapshot.js';
import { initialState } from '#dist/packages/cells/state.js';
import { sweep } from '#dist/packages/cells/sweep.js';
import { COMMAND_VERSION } from '#dist/packages/contracts/commands.js';
import { readCommand } from '#dist/packages/contracts/read-command.js';
import { RULES_VERSION } from '#dist/packages/contracts/rules.js';
import { keySettings, limit, PROOF, START, tenantSettings } from '../simulation/samples.ts';
import { spreadOf } from './statistics.ts';

const CALLS_PER_SECOND = 3_000;
const CALLS_PER_ROUND = 10_000;
const ROUNDS = 9;
const PAUSE_ROUNDS = 5;
const FEW_USERS = 10;
const MANY_USERS = 100_000;
const MAX_COST_RATIO = 2;
const MAX_BYTES_PER_IDLE_USER = 1_024;

const LIMITS = [
  limit({ id: 'dollars', window: 'month', amount: 1e14, warnAt: 0.8 }),
  limit({ id: 'tokens', rate: 'minute', unit: 'tokens', amount: 1e10 }),
  limit({ id: 'users', scope: 'user', window: 'month', amount: 1e12 }),
];

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');

function cpuMicroseconds(work: () => void): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

function heapBytes(): number {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

class Tenant {
  readonly state = initialState(0, RULES_VERSION);
  readonly #users: number;
  #calls = 0;
  #offset = 0;
  #time = START;

  constructor(users: number) {
    this.#users = users;
    const settings = tenantSettings({ limits: LIMITS });
    for (const change of [
      { kind: 'tenant', settings },
      { kind: 'key', name: 'app', settings: keySettings() },
    ]) {
      this.#decide(this.#written(change.kind, { type: 'Configure', actor: 'file', source: 'file', change }), true);
    }
  }

  /** CPU time for each Reserve and its Settle. A sender in the same process saves the decider the parse. */
  call(count: number, isLocal: boolean): number {
    let total = 0;
    for (let done = 0; done < count; done += 100) {
      const commands = Array.from({ length: 100 }, () => this.#nextCall()).flat();
      total += cpuMicroseconds(() => {
        for (const command of commands) this.#decide(command, isLocal);
      });
    }
    return total / count;
  }

  /** Lets the memory of repeats run out. */
  rest(): void {
    this.#time += 120_000;
    this.call(100, true);
  }

  #written(id: string, fields: object) {
    const envelope = {
      v: COMMAND_VERSION,
      cell: 'tenant:acme',
      id,
      sentAt: Math.floor(this.#time),
      replyTo: 'Zm9vYmFyYmF6',
    };
    const text = JSON.stringify({ ...envelope, ...fields });
    return { text, command: JSON.parse(text) };
  }

  #nextCall() {
    const number = this.#calls++;
    this.#time += 1_000 / CALLS_PER_SECOND;
    const id = `Zm9vYmFyYmF6-${number.toString(36).padStart(6, '0')}`;
    // A stride, so that neighbours in time are not neighbours in memory.
    const user = `user-${(number * 7_919) % this.#users}@example.com`;
    const target = { model: 'smart', provider: 'openai', providerModel: 'gpt-4o-2024-08-06' };
    const labels = { requestId: `req_${id}`, tenant: 'acme', key: 'app', user, ...target };
    const output = { outputTokens: 500, minOutputTokens: 16, choices: 1, callerSetOutput: true };
    const demand = { inputTokens: 1_000, ...output, canRecount: true, inputRate: 2.5, outputRate: 10 };
    const ending = { status: 'ok', providerRequestId: id, latencyMs: 900, requestDigest: `k1:${'d'.repeat(64)}` };
    const usage = { inputTokens: 250, outputTokens: 200 };
    return [
      this.#written(id, { type: 'Reserve', labels, proof: PROOF, demand, leaseMs: 60_000 }),
      this.#written(id, {
        type: 'Settle',
        ending,
        meter: { usage, rates: { input: 2.5, output: 10 }, estimated: false },
      }),
    ];
  }

  #decide({ text, command }, isLocal: boolean): void {
    const position = { epoch: 0, offset: this.#offset++, appendTime: command.sentAt };
    const { reply, sealed } = handleCommand(this.state, readCommand(text, isLocal ? command : undefined), position);
    if (sealed === undefined || reply.outcome === 'refused' || reply.outcome === 'rejected') {
      throw new Error(`the benchmark's ${command.type} got ${JSON.stringify(reply)}`);
    }
  }
}

function medians(rounds: number[][]): number[] {
  return rounds[0].map((_, column) => spreadOf(rounds.map((round) => round[column])).median);
}

function report(name: string, figure: number, unit: string): void {
  console.log(`${name.padEnd(62)}${figure.toFixed(2).padStart(9)} ${unit}`);
}

const heapBefore = heapBytes();
const many = new Tenant(MANY_USERS);
many.call(MANY_USERS, true);
many.rest();
const bytesPerIdleUser = (heapBytes() - heapBefore) / MANY_USERS;

const few = new Tenant(FEW_USERS);
few.call(MANY_USERS, true);
many.call(MANY_USERS, true);
const rounds = Array.from({ length: ROUNDS }, () => [
  few.call(CALLS_PER_ROUND, true),
  few.call(CALLS_PER_ROUND, false),
  many.call(CALLS_PER_ROUND, true),
]);
const [local, remote, crowded] = medians(rounds);

report(`Reserve and Settle, ${FEW_USERS} users`, local, 'µs');
report(`Reserve and Settle, ${FEW_USERS} users, sent by another process`, remote, 'µs');
report(`Reserve and Settle, ${MANY_USERS} users`, crowded, 'µs');
report(`Many users against few (at most ${MAX_COST_RATIO})`, crowded / local, 'times');
report(`Memory for an idle user (under ${MAX_BYTES_PER_IDLE_USER})`, bytesPerIdleUser, 'bytes');

for (const [users, tenant] of [
  [FEW_USERS, few],
  [MANY_USERS, many],
] as const) {
  const { state } = tenant;
  const pauses = Array.from({ length: PAUSE_ROUNDS }, () => {
    state.sweepAt = Infinity;
    tenant.call((CALLS_PER_SECOND * SWEEP_EVERY_MS) / 1_000, true);
    state.sweepAt = 0;
    return [cpuMicroseconds(() => sweep(state)), cpuMicroseconds(() => encodeState(state))];
  });
  const [sweepMs, copyMs] = medians(pauses).map((microseconds) => microseconds / 1_000);
  report(`Pause to sweep, ${users} users, ${CALLS_PER_SECOND} calls a second`, sweepMs, 'ms');
  report(`Pause for a snapshot, ${users} users, ${CALLS_PER_SECOND} calls a second`, copyMs, 'ms');
}
if (crowded > local * MAX_COST_RATIO || bytesPerIdleUser >= MAX_BYTES_PER_IDLE_USER) process.exitCode = 1;
