import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Random } from '../simulation/random.ts';
import { CHAT, configOf, keyOf } from '../support/cases.ts';
import { spawnGateway } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { isFullSize } from '../support/tiers.ts';
import { times, until } from '../support/waiting.ts';
import { PacedVendor, WORD } from './paced-vendor.ts';

const CALLS = isFullSize ? 2_000 : 1_000;
const AT_ONCE = 160;
const PACE = 125;
const LEASE_SECONDS = 3;
const PRICE = { input: 2, output: 10 };
/** The calls that begin as the gateway is killed. Each kill cuts about 150. */
const KILLS = isFullSize ? [500, 1_100] : [400];
/** With the kills, this makes a third of the streams. */
const CUT_SHARE = 0.2;
/** The cap is less than the calls would cost by enough that some begin after it is reached, however many a kill cuts. */
const CAP_MICROS = isFullSize ? 10_000_000 : 4_400_000;
/** Node's server reads a connection's end in one turn of the event loop, and reports it closed in the next. */
const TURNS_TO_NOTICE = 2;

function planCalls(seed, outputLimit) {
  const random = new Random(seed);
  return Array.from({ length: CALLS }, (_, id) => {
    const stretches = [random.between(0, 250), random.between(20, 300)];
    if (random.chance(0.25)) stretches.push(random.between(160, 250), random.between(20, 100));
    const isStream = random.chance(0.95);
    const isClaude = isStream && random.chance(0.5);
    const durationMs = (stretches.reduce((sum, length) => sum + length) * 1_000) / PACE;
    const cutAfterMs = isStream && random.chance(CUT_SHARE) ? random.between(1, durationMs) : undefined;
    return {
      id,
      stretches,
      leave: new AbortController(),
      [random.chance(0.5) ? 'leaveAfterMs' : 'dropAfterMs']: cutAfterMs,
      // A third of Claude's calls are translated.
      path: isClaude && random.chance(2 / 3) ? '/v1/messages' : CHAT,
      body: {
        model: isClaude ? 'claude' : 'gpt',
        stream: isStream,
        // An unstreamed call holds its worst case in either mode.
        max_tokens: isStream ? outputLimit : 900,
        messages: [{ role: 'user', content: `${id}${WORD.repeat(random.between(400, 1_000))}` }],
      },
    };
  });
}

async function start(reserve, plans) {
  const vendor = new PacedVendor(PACE, (prompt) => {
    const plan = plans[Number.parseInt(prompt, 10)];
    if (plan.leaveAfterMs !== undefined) sleep(plan.leaveAfterMs).then(() => plan.leave.abort());
    return plan;
  });
  const mock = await startMockProvider(vendor.script);
  const shared = { price: PRICE, target: { tokensPerSecond: PACE, maxOutputTokens: 8_000 } };
  // Dropped connections are the point here, and must not open a breaker.
  const breaker = { window: 10_000, minCalls: 10_000 };
  const config = configOf(mock, {
    gpt: {
      ...shared,
      provider: { breaker },
      tenant: { reserve, maxWait: '5m' },
      limits: [{ window: 'total', usd: CAP_MICROS / 1e6 }],
    },
    claude: { ...shared, provider: { breaker, api: 'anthropic', baseUrl: mock.origin } },
  });
  // In the short run, the streams that one stall of the disk would end are too large a share of the bill.
  const hasLogInMemory = !isFullSize;
  const gateway = await spawnGateway({ config: { ...config, holdLease: `${LEASE_SECONDS}s` }, hasLogInMemory });
  onTestFinished(() => Promise.all([mock.close(), gateway.close()]));
  return { vendor, gateway };
}

/** The longest pause of the gateway's event loop since it started, or since this was last asked. */
async function longestPauseSeconds(gateway) {
  const { text } = await gateway.send('/metrics');
  return Number(/^nodejs_eventloop_lag_max_seconds (\S+)$/m.exec(text)[1]);
}

async function makeCall(gateway, { id, path, body, leave }) {
  const init = { key: keyOf('gpt'), body, headers: { 'x-tollgate-run': String(id) }, signal: leave.signal };
  return gateway.send(path, init).then(
    (reply) => reply.body?.error?.code ?? 'answered',
    () => 'cut',
  );
}

describe.each([
  // A higher worst case would let too few calls run at once.
  ['worst-case', 1, 900],
  ['rolling', 2, 8_000],
])('With reserve: %s, a vendor that keeps its own bill', (reserve, seed, outputLimit) => {
  it(`agrees with the ledger after ${CALLS} calls, a third of them cut`, { timeout: 400_000 }, async () => {
    const plans = planCalls(seed, outputLimit);
    const { vendor, gateway } = await start(reserve, plans);
    const lag = monitorEventLoopDelay();
    lag.enable();
    const pauses = [];
    const restart = async () => {
      pauses.push(await longestPauseSeconds(gateway));
      await gateway.kill();
      await gateway.restart();
    };
    let restarted = Promise.resolve();
    const outcomes = await times(
      CALLS,
      async (id) => {
        if (KILLS.includes(id)) restarted = restart();
        await restarted;
        return makeCall(gateway, plans[id]);
      },
      AT_ONCE,
    );
    await until('every hold to end', async () => (await gateway.limits(keyOf('gpt')))[0].held === 0);
    await until('the vendor to stop', () => vendor.calls.every((call) => call.isOver));
    lag.disable();
    pauses.push(await longestPauseSeconds(gateway));
    const lagSeconds = (TURNS_TO_NOTICE * lag.max) / 1e9 + Math.max(...pauses);

    const rows = new Map();
    for (const row of await gateway.calls()) rows.set(row.run, [...(rows.get(row.run) ?? []), row]);
    const results = plans.map((plan) => {
      const own = rows.get(String(plan.id)) ?? [];
      const billed = vendor.calls.filter((call) => Number.parseInt(call.prompt, 10) === plan.id);
      return {
        plan,
        bill: vendor.billMicros(PRICE, billed),
        ledger: own.reduce((sum, row) => sum + row.costMicros, 0),
        isEstimated: own.some((row) => row.estimated),
        isKilled: own.some((row) => row.status === 'unconfirmed' && row.errorCode === null),
      };
    });
    const total = (list, name) => list.reduce((sum, result) => sum + result[name], 0);
    const survivors = results.filter(({ isKilled }) => !isKilled);
    const killed = results.filter(({ isKilled, plan }) => isKilled && plan.body.stream);
    const streams = results.filter(({ plan, ledger }) => plan.body.stream && ledger > 0);
    const cutShare = streams.filter(({ isEstimated }) => isEstimated).length / streams.length;
    const over = total(survivors, 'ledger') / total(survivors, 'bill') - 1;
    console.log(reserve, {
      bill: total(results, 'bill'),
      ledger: total(results, 'ledger'),
      over,
      cutShare,
      lagSeconds,
      killed: killed.length,
      under: results.filter(({ ledger, bill }) => ledger < bill).length,
      ...tally(outcomes),
    });

    expect(cutShare).toBeGreaterThan(0.3);
    expect(killed.length).toBeGreaterThan(100);
    expect(outcomes).toContain('budget_exceeded');
    expect(total(results, 'ledger')).toBeGreaterThan(0.98 * CAP_MICROS);
    expect(total(results, 'ledger')).toBe((await gateway.limits(keyOf('gpt')))[0].spent);
    expect(vendor.billMicros(PRICE)).toBeLessThanOrEqual(CAP_MICROS);

    expect(total(results, 'ledger')).toBeGreaterThanOrEqual(vendor.billMicros(PRICE));
    expect(over).toBeGreaterThanOrEqual(0);
    expect(over).toBeLessThanOrEqual(0.05);
    expect(results.filter(({ isEstimated, ledger, bill }) => !isEstimated && ledger !== bill)).toEqual([]);
    // The vendor shares this process with the callers, and bills on until it notices that a connection has closed.
    // A starved gateway reads shown output late, and so misses as much of the hidden output that follows it.
    const lagMicros = lagSeconds * PACE * PRICE.output;
    expect(results.filter(({ ledger, bill }) => ledger < bill - lagMicros)).toEqual([]);

    const mostOver = ({ body }) =>
      (JSON.stringify(body.messages).length + 80) * PRICE.input + LEASE_SECONDS * PACE * PRICE.output;
    expect(killed.filter(({ plan, ledger, bill }) => ledger - bill > mostOver(plan))).toEqual([]);
  });
});
