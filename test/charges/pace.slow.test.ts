import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { FREE_INPUT } from '../support/cases.ts';
import { Scene } from '../support/scene.ts';
import { times, until } from '../support/waiting.ts';
import { PacedVendor } from './paced-vendor.ts';

const scene = new Scene({ hasLogInMemory: true });
const SET_TOO_LOW = { price: FREE_INPUT, target: { tokensPerSecond: 100, maxOutputTokens: 10_000 } };

scene.it(
  "A target's pace is learnt from its calls, and then prices an abandoned stream",
  SET_TOO_LOW,
  async (client) => {
    const vendor = new PacedVendor(800, () => ({ stretches: [4_400, 10] }));
    client.script(vendor.script);
    await times(3, () => client.ask({ stream: true }));
    const leave = new AbortController();
    client.open({ stream: true }, leave.signal).catch(() => {});
    await until('the call to reach the vendor', () => vendor.calls.length === 4);
    await sleep(1_000);
    leave.abort();
    const row = await until('its row', async () => (await client.rows({ status: 'aborted' }))[0]);
    const tokensPerSecond = (row.outputTokens * 1_000) / row.latencyMs;
    expect(tokensPerSecond).toBeGreaterThan(600);
    expect(tokensPerSecond).toBeLessThan(900);
  },
);
