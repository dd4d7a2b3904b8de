import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { expect, it } from 'vitest';
import { outcomeOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { tally } from '../support/json.ts';
import { after, answer, chunk, DONE, sendPieces, sse, usage } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';
import { messagesEvents, outputLimitOf, QUESTION } from '../support/streams.ts';
import { describeQuick } from '../support/tiers.ts';
import { gate, times, until } from '../support/waiting.ts';
import { PacedVendor, WORD } from './paced-vendor.ts';

const OPUS = { input: 5, output: 25 };
const ROLLING = { price: OPUS, tenant: { reserve: 'rolling' }, target: { maxOutputTokens: 128_000 } };
const PACE = 4_000;
const PACED = { ...ROLLING, target: { ...ROLLING.target, tokensPerSecond: PACE } };
const RUNAWAY = { stretches: [0, 128_000] };

const atClaude = (given) => (mock) => ({ ...given, provider: { api: 'anthropic', baseUrl: mock.origin } });
const total = (usd) => ({ limits: [{ window: 'total', usd }] });

function streamMessage(client) {
  const sdk = new Anthropic({ baseURL: client.gateway.url, apiKey: client.key, maxRetries: 0 });
  return sdk.messages.stream({ model: client.name, max_tokens: 128_000, messages: QUESTION }).finalMessage();
}

function streamChat(client) {
  return client.sdk.chat.completions
    .stream({ model: client.name, max_tokens: 128_000, messages: QUESTION })
    .finalChatCompletion();
}

function pacedBy(client, plan, pace = PACE) {
  const vendor = new PacedVendor(pace, () => plan);
  client.script(vendor.script);
  return vendor;
}

async function expectWithinCap(client, vendor, capMicros) {
  await until('the vendor to stop', () => vendor.calls.every((call) => call.isOver));
  const spent = await client.spentMicros();
  expect(vendor.billMicros(OPUS)).toBeLessThanOrEqual(capMicros);
  expect(vendor.billMicros(OPUS)).toBeGreaterThan(capMicros * 0.7);
  expect(spent).toBeLessThanOrEqual(capMicros);
  expect(spent).toBeGreaterThan(vendor.billMicros(OPUS) * 0.97);
}

describeQuick('A stream under reserve: rolling', () => {
  const scene = new Scene({ hasLogInMemory: true });
  const AGENT = { stream: true, max_tokens: 128_000, messages: [{ role: 'user', content: WORD.repeat(16_000) }] };

  scene.it(
    'Q14: runs beside four others under $5 a day, and they spend nearly all of it',
    { ...ROLLING, limits: [{ window: 'day', usd: 5 }] },
    async (client) => {
      const allIn = gate();
      client.script(after(allIn.opened, answer({ usage: usage(16_000, 160) })));
      const together = times(5, () => client.ask(AGENT));
      await until('five calls to be at the provider at once', () => client.seen.length === 5);
      allIn.open();
      expect(tally((await together).map(outcomeOf))).toEqual({ ok: 5 });
      expect(client.seen.map(outputLimitOf)).toEqual(Array(5).fill(128_000));
      let reply;
      do reply = await client.ask(AGENT);
      while (reply.status === 200 && client.seen.length < 100);
      expect(outcomeOf(reply)).toBe('429 budget_exceeded');
      expect(reply.body.error.message).toContain('A shorter prompt needs less. An operator can raise the limit.');
      expect(await client.spentMicros()).toBe(59 * 84_000);
    },
  );

  scene.it(
    'Q14: fits 100,000 tokens a minute',
    { ...ROLLING, limits: [{ rate: 'minute', tokens: 100_000 }] },
    async (client) => {
      expect(outcomeOf(await client.ask(AGENT))).toBe('ok');
    },
  );

  scene.it(
    'Q14: is what a refusal of the worst case advises',
    { ...ROLLING, tenant: {}, ...total(3) },
    async (client) => {
      expect((await client.ask(AGENT)).body.error.message).toContain(
        'An operator can set `reserve: rolling` on the tenant',
      );
    },
  );

  scene.it(
    'is not what an unstreamed call gets, since that cannot be stopped',
    { ...ROLLING, ...total(3) },
    async (client) => {
      const reply = await client.ask({ ...AGENT, stream: false });
      expect(reply.body.error.message).toContain('A lower output limit or a streamed call needs less.');
      expect(client.seen).toEqual([]);
    },
  );

  scene.it(
    'is ended at the cap as an output limit would end it',
    atClaude({ ...PACED, ...total(0.15) }),
    async (client) => {
      const vendor = pacedBy(client, RUNAWAY);
      const message = await streamMessage(client);
      expect(message).toMatchObject({
        stop_reason: 'max_tokens',
        content: [{ text: expect.stringMatching(/^( the){3000,}$/) }],
      });
      expect(await client.rows()).toMatchObject([
        { status: 'ok', errorCode: 'budget_exceeded', estimated: true, outputTokens: message.usage.output_tokens },
      ]);
      await expectWithinCap(client, vendor, 150_000);
    },
  );

  scene.it('is ended by the clock while all of its output is hidden', { ...PACED, ...total(0.15) }, async (client) => {
    const vendor = pacedBy(client, { stretches: [128_000] });
    expect((await streamChat(client)).choices[0]).toMatchObject({
      finish_reason: 'length',
      message: { role: 'assistant' },
    });
    await expectWithinCap(client, vendor, 150_000);
  });

  scene.it('is ended in time when it shows more than its pace', { ...ROLLING, ...total(0.2) }, async (client) => {
    const vendor = pacedBy(client, RUNAWAY);
    expect((await streamChat(client)).choices[0].finish_reason).toBe('length');
    await expectWithinCap(client, vendor, 200_000);
  });

  scene.it(
    'is ended at a limit on tokens',
    { ...PACED, limits: [{ window: 'day', tokens: 5_000 }] },
    async (client) => {
      const vendor = pacedBy(client, RUNAWAY);
      expect((await streamChat(client)).choices[0].finish_reason).toBe('length');
      await expectWithinCap(client, vendor, 5_000 * OPUS.output);
    },
  );

  scene.it(
    'outlasts the size of a bucket that refills as fast',
    { ...PACED, limits: [{ rate: 'second', tokens: 2 * PACE, burst: PACE }] },
    async (client) => {
      pacedBy(client, { stretches: [0, 1.5 * PACE] });
      expect(await streamChat(client)).toMatchObject({ choices: [{ finish_reason: 'stop' }] });
    },
  );

  scene.it(
    'is not cut by a burst that its budget can pay for',
    atClaude({ ...ROLLING, ...total(5) }),
    async (client) => {
      const events = messagesEvents(Array(60).fill(WORD.repeat(1_000)), 10, 60_000);
      client.script(sendPieces(events));
      expect(await streamMessage(client)).toMatchObject({ stop_reason: 'end_turn' });
      expect(await client.rows()).toMatchObject([{ outputTokens: 60_000, estimated: false }]);
    },
  );
});

describeQuick('A burst that passes a rolling hold', () => {
  const scene = new Scene({ hasLogInMemory: true });
  const burst = (tokens, ...rest) =>
    sendPieces([sse(chunk({ role: 'assistant', content: WORD.repeat(tokens) })), ...rest]);

  for (const onLogDown of ['refuse', 'allow']) {
    const tenant = { reserve: 'rolling', onLogDown };
    scene.it(
      `ends the stream if the budget cannot pay, under onLogDown: ${onLogDown}`,
      { ...ROLLING, tenant, ...total(0.05) },
      async (client) => {
        client.script(burst(2_100, new Promise(() => {})));
        expect((await streamChat(client)).choices[0].finish_reason).toBe('length');
        expect(await client.spentMicros()).toBeLessThanOrEqual(50_000);
        expect(await client.spentMicros()).toBeGreaterThan(49_500);
      },
    );
  }

  scene.it('is caught up with if it can', { ...ROLLING, ...total(1) }, async (client) => {
    const rest = sse(chunk({}, 'stop')) + DONE;
    client.script((request, response) => burst(14_000, sleep(1_200), rest)(request, response));
    expect((await streamChat(client)).choices[0].finish_reason).toBe('stop');
  });
});

describeQuick("The organisation's limit", () => {
  const scene = new Scene({ hasLogInMemory: true, settings: total(0.15) });

  scene.it('ends a stream whose tenant has money', PACED, async (client) => {
    const vendor = pacedBy(client, RUNAWAY);
    expect((await streamChat(client)).choices[0].finish_reason).toBe('length');
    await expectWithinCap(client, vendor, 150_000);
  });
});

describeCluster('Runaway streams on two replicas', () => {
  const scene = new Scene({ newCluster: freshCluster, replicas: 2 });
  const pace = 1_000;
  const tenant = scene.add(
    atClaude({ ...ROLLING, target: { ...ROLLING.target, tokensPerSecond: pace }, ...total(0.6) }),
  );

  it('share one cap, and each is ended cleanly at it', async () => {
    const vendor = pacedBy(tenant(), { stretches: [1_500, 128_000] }, pace);
    const messages = await times(4, (index) => streamMessage(tenant().at(scene.gateways[index % 2])));
    expect(messages.map((message) => message.stop_reason)).toEqual(Array(4).fill('max_tokens'));
    await expectWithinCap(tenant(), vendor, 600_000);
    expect(await tenant().limit()).toMatchObject({ held: 0, spent: await tenant().spentMicros() });
  });
});

describeQuick('The shortest lease', () => {
  const scene = new Scene({ hasLogInMemory: true, settings: { holdLease: '100ms' } });

  scene.it('lets a stream through', {}, async (client) => {
    expect(outcomeOf(await client.ask({ stream: true }))).toBe('ok');
  });
});
