import { createServer, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { PROVIDER_KEY } from '../support/cases.ts';
import type { Json } from '../support/json.ts';
import { listen } from '../support/mock-provider.ts';
import { PYTHON, PYTHON_TIMEOUT_MS, runPython } from '../support/python.ts';
import { seededRandom } from '../support/split.ts';
import { lacks } from '../support/tiers.ts';
import { gate, times, until } from '../support/waiting.ts';
import { type RealtimeCase, RealtimeScene, type Stage, Talk, WHISPER } from './rig.ts';

const NEVER = new Promise<void>(() => {});
const TELEPHONE = { type: 'audio/pcmu' };
const SEEDS = Number(process.env.TOLLGATE_TEST_REALTIME_SEEDS ?? 4);

const judged: Json[] = [];
const guardrail = createServer(async (request, response: ServerResponse) => {
  const question: Json = await json(request);
  judged.push(question);
  response.end(JSON.stringify({ allow: !JSON.stringify(question).includes('forbidden words') }));
});
const settings: Json = {};
beforeAll(async () => {
  settings.guardrails = { judge: { url: await listen(guardrail) } };
});
afterAll(() => void guardrail.close().closeAllConnections());

const scene = new RealtimeScene({ settings });

function test(title: string, given: Parameters<typeof scene.add>[0], run: (stage: Stage) => Promise<void>): void {
  const stage = scene.add(given);
  it(title, () => run(stage()));
}

const cap = (usd: number): RealtimeCase => ({ limits: [{ window: 'total', usd }] });
const statuses = (rows: Json[]): string[] => rows.map(({ status }) => status).sort();

/** One caller, who does something at random until the budget ends its session. */
async function chatter(stage: Stage, random: () => number): Promise<Talk> {
  const pick = <Item>(...items: Item[]): Item => items[Math.floor(random() * items.length)] as Item;
  const talk = await stage.open();
  const turns = () =>
    pick<object>(
      { type: 'server_vad' },
      { type: 'server_vad', create_response: true, idle_timeout_ms: 600, interrupt_response: random() < 0.5 },
      { type: 'semantic_vad', create_response: true },
    );
  const listen = (): void => {
    const input = { turn_detection: turns(), transcription: pick(null, { model: WHISPER }, undefined) };
    talk.send('session.update', { session: { type: 'realtime', audio: { input } } });
  };
  const say = (): void => talk.say(pick(200, 1_100, 3_000));
  listen();
  for (let step = 0; talk.isOpen && step < 300; step++) {
    pick(
      ...[say, say, say, listen],
      () => talk.sound(4_000, false),
      () => talk.write('Go on. '.repeat(pick(1, 200))),
      () => talk.send('response.create', { response: { conversation: pick('auto', 'none') } }),
      () => talk.send(pick('response.cancel', 'input_audio_buffer.commit', 'input_audio_buffer.clear')),
    )();
    // The gateway takes a session's events in order, so its answer to this one says that it has caught up.
    if (random() < 0.5) continue;
    const event_id = `step-${step}`;
    talk.send('conversation.item.delete', { item_id: 'none', event_id });
    await until(
      'the session',
      () => !talk.isOpen || talk.errors.some((error) => error.event_id === event_id),
      20_000,
      1,
    );
  }
  return talk;
}

describe('a cap', () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = seededRandom(seed * 7_919_993);
    const micros = 60_000 + Math.round(random() * 120_000);
    const stageOf = scene.add(cap(micros / 1e6));
    // Near its cap, a session may wait for room for some seconds, which the other seeds can use.
    it.concurrent(`is never passed by sessions with turn detection (seed ${seed})`, async () => {
      const stage = stageOf();
      const { account } = stage;
      account.replyTokens = [40, 150, 5_000][seed % 3] as number;
      const talks = await times(3, (index) => chatter(stage, seededRandom(seed * 104_729_017 + index * 1_299_709)));
      await Promise.all(talks.map((talk) => talk.hangUp()));
      const rows = await stage.rows();
      expect(account.billedMicros).toBeLessThanOrEqual(micros);
      expect(account.billedMicros).toBeGreaterThan(micros / 2);
      expect(account.unaskedResponses).toBe(0);
      expect(rows.filter(({ overrun, estimated }) => overrun || estimated)).toEqual([]);
      // Transcripts that share a row are rounded up once, where the vendor rounds each.
      const roundedAway = account.billedMicros - (await stage.client.spentMicros());
      expect(roundedAway).toBeGreaterThanOrEqual(0);
      expect(roundedAway).toBeLessThanOrEqual(account.bill.length - rows.filter((row) => row.costMicros > 0).length);
    });
  }

  test('shortens answers, and then ends the session with an error that the SDK shows', cap(0.05), async (stage) => {
    stage.account.replyTokens = 4_096;
    const talk = await stage.open();
    for (let turn = 1; talk.isOpen; turn++) {
      talk.say();
      await until('an answer', () => !talk.isOpen || talk.ofType('response.done').length === turn, 20_000, 1);
    }
    expect(await talk.closed).toEqual([1008, 'budget_exceeded']);
    expect(talk.errors).toMatchObject([{ code: 'budget_exceeded', shown: expect.stringContaining('$0.05 in total') }]);
    expect(talk.ofType('response.done')[0].response.status_details.reason).toBe('max_output_tokens');
    expect(stage.account.billedMicros).toBeLessThanOrEqual(50_000);
    await stage.expectVendorsBill();
  });

  const byPython = scene.add(cap(0.03));
  it.skipIf(lacks('Realtime by Python', PYTHON))(
    "ends a session of Python's SDK",
    { timeout: PYTHON_TIMEOUT_MS },
    async () => {
      const stage = byPython();
      const { gateway, key, name } = stage.client;
      const script = fileURLToPath(new URL('../python/realtime_session.py', import.meta.url));
      expect(JSON.parse(await runPython([script, `${gateway.url}/v1`, key, name]))).toEqual({
        validated: [
          'error',
          'input_audio_buffer.timeout_triggered',
          'response.done',
          'session.created',
          'session.updated',
        ],
        code: 'budget_exceeded',
        close: 1008,
      });
      expect(stage.account).toMatchObject({ unaskedResponses: 0, rejections: [] });
      expect(stage.account.billedMicros).toBeLessThanOrEqual(30_000);
      await stage.expectVendorsBill();
    },
  );

  test('keeps sound from the vendor if its transcript cannot be paid for', cap(0.01), async (stage) => {
    const talk = await stage.open();
    await talk.listen({ transcription: { model: WHISPER } });
    talk.say(40_000);
    expect(await talk.closed).toEqual([1008, 'budget_exceeded']);
    expect(stage.account.ofType('input_audio_buffer.append')).toEqual([]);
  });

  test('counts sound that was sent before transcription was switched on', cap(0.01), async (stage) => {
    const talk = await stage.open();
    talk.sound(40_000, true);
    talk.send('session.update', {
      session: { type: 'realtime', audio: { input: { transcription: { model: WHISPER } } } },
    });
    expect(await talk.closed).toEqual([1008, 'budget_exceeded']);
    expect(stage.account.ofType('session.update')).toHaveLength(1);
  });

  test('is not passed by a burst of short turns, each billed as a second', cap(0.03), async (stage) => {
    const talk = await stage.open();
    const turn_detection = { type: 'server_vad', silence_duration_ms: 20, create_response: false };
    await talk.listen({ transcription: { model: WHISPER }, turn_detection });
    const turn = Buffer.concat([Buffer.alloc(960, 1), Buffer.alloc(960)]);
    const burst = (turns: number): void =>
      talk.send('input_audio_buffer.append', { audio: Buffer.alloc(turns * turn.length, turn).toString('base64') });
    burst(5);
    await times(5, () => talk.next('conversation.item.input_audio_transcription.completed'), 1);
    burst(150);
    await until('the end', () => !talk.isOpen || stage.account.bill.length > 5);
    expect(stage.account.billedMicros).toBeLessThanOrEqual(30_000);
    expect(await talk.closed).toEqual([1008, 'budget_exceeded']);
    await stage.expectVendorsBill();
  });

  test('is not passed by the transcripts of sound in items', cap(0.02), async (stage) => {
    stage.account.transcribesItems = true;
    const talk = await stage.open();
    await talk.listen({ transcription: { model: WHISPER }, format: TELEPHONE });
    const write = (seconds: number): void =>
      talk.write('Listen.', { type: 'input_audio', audio: Buffer.alloc(seconds * 8_000).toString('base64') });
    write(3);
    await talk.next('conversation.item.input_audio_transcription.completed');
    write(80);
    await until('the end', () => !talk.isOpen || stage.account.bill.length > 1);
    expect(stage.account.billedMicros).toBeLessThanOrEqual(20_000);
    expect(await talk.closed).toEqual([1008, 'budget_exceeded']);
    await stage.expectVendorsBill();
  });

  test('covers telephone sound, pictures, references and stored prompts', {}, async (stage) => {
    stage.account.replyTokens = 1;
    const talk = await stage.open();
    await talk.update({
      max_output_tokens: 1,
      audio: { input: { format: TELEPHONE, turn_detection: null } },
    });
    talk.sound(100_000, true, 8);
    talk.send('input_audio_buffer.commit');
    const { item_id } = await talk.next('input_audio_buffer.committed');
    await talk.respond();
    await talk.respond({ conversation: 'none', input: Array(5).fill({ type: 'item_reference', id: item_id }) });
    talk.write('Look', ...Array(9).fill({ type: 'input_image', image_url: 'data:image/png;base64,AAAA' }));
    await talk.respond();
    await talk.respond({ input: [], prompt: { id: 'pmpt_1' } });
    expect((await stage.expectVendorsBill()).filter(({ overrun }) => overrun)).toEqual([]);
  });

  const busy = { limits: [{ window: 'total', usd: 0.008 }], otherKeys: { patient: { maxWait: '20s' } } };
  test("refuses a response beside another's hold and stays open, unless the key may wait", busy, async (stage) => {
    const stall = gate();
    Object.assign(stage.account, { stall: stall.opened, replyTokens: 2 });
    const [first, second] = [await stage.open(), await stage.open()];
    const patient = new Talk(stage.client.withKey('patient'));
    await patient.next('session.created');
    first.send('response.create');
    await first.next('response.created');
    const waited = patient.respond();
    expect((await second.refusal('response.create', {})).code).toBe('rate_limited');
    stall.open();
    expect((await waited).status).toBe('completed');
    expect((await second.respond()).status).toBe('completed');
  });
});

describe("the vendor's own responses", () => {
  test('are switched off in every shape of update, and the caller sees what it asked for', {}, async (stage) => {
    const talk = await stage.open();
    const turn_detection = { type: 'server_vad', create_response: true, idle_timeout_ms: 5_000 };
    expect((await talk.listen({ turn_detection })).audio.input.turn_detection).toMatchObject(turn_detection);
    const turns = '"turn_detection":{"type":"semantic_vad","create_response":false,"create_respons\\u0065":true}';
    talk.sdk.socket.send(
      `{"type":"session.update","session":{"type":"realtime","audio":{"input":{${turns},${turns}}}}}`,
    );
    await talk.next('session.updated');
    const shouted = { type: 'realtime', audio: { input: { Turn_Detection: turn_detection } } };
    expect((await talk.refusal('session.update', { session: shouted })).message).toContain('lower case');
    talk.say();
    await talk.next('response.done');

    await talk.listen({ turn_detection: { type: 'server_vad', create_response: false } });
    talk.say();
    await talk.next('input_audio_buffer.committed');
    await talk.update({});
    expect(await stage.expectVendorsBill()).toHaveLength(1);
    expect(stage.account).toMatchObject({ unaskedResponses: 0, rejections: [] });
  });

  test("are switched off in the beta's shape, whose key is taken out", {}, async (stage) => {
    const talk = await stage.open({ 'openai-beta': 'realtime=v1' });
    const session = { turn_detection: { type: 'server_vad' }, input_audio_transcription: { model: WHISPER } };
    talk.send('session.update', { session });
    expect((await talk.next('session.updated')).session.turn_detection.create_response).toBe(true);
    talk.say();
    await talk.next('response.done');
    await talk.hangUp();
    expect(await stage.expectVendorsBill()).toHaveLength(2);
    expect(stage.account).toMatchObject({ unaskedResponses: 0, rejections: [] });
    expect(JSON.stringify(talk.events)).not.toMatch(/client_secret|ek_/);
  });

  test('are started by the gateway after a silence', {}, async (stage) => {
    stage.account.replyTokens = 10;
    const talk = await stage.open();
    await talk.listen({ turn_detection: { type: 'server_vad', idle_timeout_ms: 5_000 } });
    await talk.respond();
    talk.sound(4_900, false);
    await talk.update({});
    expect(talk.ofType('input_audio_buffer.timeout_triggered')).toEqual([]);
    talk.sound(600, false);
    const { item_id } = await talk.next('input_audio_buffer.timeout_triggered');
    expect((await talk.next('input_audio_buffer.committed')).item_id).toBe(item_id);
    await talk.next('response.done');
    expect(await stage.expectVendorsBill()).toHaveLength(2);
    expect(stage.account.unaskedResponses).toBe(0);
  });

  test('are switched off again where an update brings them back', {}, async (stage) => {
    stage.account.forgetsTurnDetection = true;
    const talk = await stage.open();
    await talk.update({ instructions: 'Be brief.' });
    talk.say();
    await talk.next('response.done');
    expect(stage.account.unaskedResponses).toBe(0);
  });

  test('rule out a target that will not switch them off', {}, async (stage) => {
    stage.account.ignoresCreateResponse = true;
    expect((await stage.refusal()).message).toContain('would start responses that no money is held for');
  });

  test('are cancelled and charged if they start all the same', {}, async (stage) => {
    stage.account.stall = NEVER;
    const talk = await stage.open();
    for (let count = 0; count < 4; count++) {
      stage.account.sessions[0]?.startUnasked();
      if (count < 3) expect((await talk.next('response.done')).response.status).toBe('cancelled');
    }
    expect(await talk.closed).toEqual([1013, 'provider_stream_failed']);
    await until('four rows', async () => (await stage.client.rows()).length === 4);
    expect(await stage.expectVendorsBill()).toMatchObject(Array(4).fill({ step: 'unasked', status: 'aborted' }));
  });
});

describe('a hold ends', () => {
  test('at barge-in, at a cancel, out of band, and when the vendor refuses or fails', {}, async (stage) => {
    const { account } = stage;
    const stall = gate();
    account.stall = stall.opened;
    const talk = await stage.open();
    talk.say();
    await talk.next('response.output_audio.delta');
    talk.say();
    expect((await talk.next('response.done')).response.status_details.reason).toBe('turn_detected');
    await talk.next('response.created');
    expect(await talk.refusal('response.create', { event_id: 'mine' })).toMatchObject({
      code: 'conversation_already_has_active_response',
      event_id: 'mine',
    });
    for (const topic of ['one', 'two'])
      talk.send('response.create', { response: { conversation: 'none', metadata: { topic } } });
    await talk.next('response.created');
    expect((await talk.next('response.created')).response.metadata).toEqual({ topic: 'two' });
    talk.send('response.cancel');
    expect((await talk.next('response.done')).response.status_details.reason).toBe('client_cancelled');
    stall.open();
    await times(2, () => talk.next('response.done'), 1);

    account.nextFailure = { type: 'insufficient_quota', message: `org-abc123 with ${PROVIDER_KEY} owes $12.` };
    const { status_details } = await talk.respond();
    expect(status_details.error.message).toContain('operator has been told');
    expect(statuses(await stage.expectVendorsBill())).toEqual(['aborted', 'aborted', 'failed', 'failed', 'ok', 'ok']);
    expect(JSON.stringify(talk.events)).not.toMatch(/org-abc123|provider-secret/);
    expect(stage.client.gateway.output).not.toContain(PROVIDER_KEY);
  });

  test("with the vendor's own figures when the caller leaves", { transcriber: 'gpt-4o-transcribe' }, async (stage) => {
    const transcript = gate();
    Object.assign(stage.account, { stall: NEVER, stallTranscripts: transcript.opened });
    const talk = await stage.open();
    await talk.listen({ transcription: { model: 'gpt-4o-transcribe' } });
    talk.say();
    await talk.next('response.output_audio.delta');
    talk.sdk.socket.terminate();
    await until('the cancel', () => stage.account.ofType('response.cancel').length);
    transcript.open();
    expect(statuses(await stage.expectVendorsBill())).toEqual(['aborted', 'ok']);
    await until('the hang-up', () => stage.account.sessions[0]?.socket.readyState === 3);
  });

  test('with an estimate when the vendor drops', {}, async (stage) => {
    Object.assign(stage.account, { stall: NEVER, stallTranscripts: NEVER });
    const talk = await stage.open();
    await talk.listen({ transcription: { model: WHISPER } });
    talk.say();
    await talk.next('response.output_audio.delta');
    stage.account.sessions[0]?.socket.terminate();
    expect(await talk.closed).toEqual([1013, 'provider_stream_failed']);
    const rows = await stage.rows();
    expect(rows.map(({ status, estimated }) => `${status} ${estimated}`).sort()).toEqual([
      'failed true',
      'unconfirmed true',
    ]);
    expect(await stage.client.spentMicros()).toBeGreaterThanOrEqual(stage.account.billedMicros);
    expect(await stage.client.spentMicros()).toBeLessThan(3 * stage.account.billedMicros);
  });

  test("with an estimate that is within the context, and reads the response's own format", {}, async (stage) => {
    stage.account.stall = NEVER;
    const talk = await stage.open();
    talk.write('Go on. '.repeat(10_000));
    talk.send('response.create', { response: { max_output_tokens: 100, audio: { output: { format: TELEPHONE } } } });
    // The mock's 45,600 bytes last 5.7 s at that rate, which would be 114 tokens.
    await talk.next('response.output_audio.delta');
    stage.account.sessions[0]?.socket.terminate();
    expect(await stage.rows()).toMatchObject([{ estimated: true, inputTokens: 32_000, outputTokens: 100 }]);
  });

  const quick = { provider: { timeouts: { betweenTokens: '100ms' } } };
  test('when the vendor falls silent', quick, async (stage) => {
    stage.account.stall = NEVER;
    const talk = await stage.open();
    talk.send('response.create');
    await talk.closed;
    expect(talk.errors[0].message).toContain('fell silent');
    expect(statuses(await stage.rows())).toEqual(['failed']);
  });

  test('for nothing when a transcript fails', {}, async (stage) => {
    stage.account.nextTranscriptFailure = {
      type: 'invalid_request_error',
      message: 'Too quiet for project proj_abc123.',
    };
    const talk = await stage.open();
    await talk.listen({ transcription: { model: WHISPER }, turn_detection: null });
    talk.sound(500, true);
    talk.send('input_audio_buffer.commit');
    const { error } = await talk.next('conversation.item.input_audio_transcription.failed');
    expect(error.message).toBe('Too quiet for project [redacted].');
    await talk.hangUp();
    expect(await stage.rows()).toMatchObject([{ status: 'failed', costMicros: 0 }]);
  });

  test('with a charge for words that were transcribed, though their turn was never committed', {}, async (stage) => {
    stage.account.streamsTranscripts = true;
    const talk = await stage.open();
    const turn_detection = { type: 'server_vad', create_response: false };
    await talk.listen({ transcription: { model: WHISPER }, turn_detection });
    const speak = async (ms: number): Promise<void> => {
      talk.sound(ms, true);
      await talk.next('conversation.item.input_audio_transcription.delta');
    };
    await speak(2_500);
    talk.sound(500, false);
    await talk.next('conversation.item.input_audio_transcription.completed');
    talk.sound(5_000, false);
    await speak(5_500);
    talk.send('input_audio_buffer.clear');
    await speak(9_000);
    await talk.hangUp();
    const rows = (await stage.rows()).map(({ costMicros, status }) => `${costMicros} ${status}`);
    expect(rows.sort()).toEqual(['1700 unconfirmed', '2550 unconfirmed', '850 ok']);
  });

  test("only with its response, though an earlier event's error comes first", {}, async (stage) => {
    const start = gate();
    stage.account.stallStart = start.opened;
    const talk = await stage.open();
    const [vendor] = stage.account.sessions;
    vendor?.socket.pause();
    talk.send('response.cancel');
    talk.send('response.create');
    await until('the hold', async () => (await stage.client.limit()).held > 0);
    vendor?.socket.resume();
    expect((await talk.next('error')).error).toMatchObject({ code: 'response_cancel_not_active', event_id: null });
    start.open();
    expect((await talk.next('response.done')).response.status).toBe('completed');
    expect(await stage.expectVendorsBill()).toMatchObject([{ status: 'ok', step: null }]);
  });

  test('when the key is revoked, which ends the session', {}, async (stage) => {
    const { gateway, name } = stage.client;
    stage.account.stall = NEVER;
    const { body } = await gateway.admin(`/admin/tenants/${name}/keys`, { body: { name: 'brief' } });
    const talk = new Talk(Object.assign(stage.client.withKey('brief'), { key: body.secret }));
    await talk.next('session.created');
    talk.say();
    await talk.next('response.output_audio.delta');
    await gateway.admin(`/admin/tenants/${name}/keys/brief`, { method: 'DELETE' });
    expect(await talk.closed).toEqual([1008, 'invalid_api_key']);
    expect(talk.errors[0].shown).toContain('has been revoked');
    await stage.expectVendorsBill();
  });

  test('when the tenant is suspended, which ends the session', {}, async (stage) => {
    stage.account.stall = NEVER;
    // A tenant of the configuration file cannot be suspended through the API.
    const { gateway, name } = stage.client;
    const path = `/admin/tenants/${name}-managed`;
    await gateway.admin(path, { method: 'PUT', body: {} });
    const { body } = await gateway.admin(`${path}/keys`, { body: { name: 'app' } });
    const talk = new Talk(Object.assign(stage.client.withKey('app'), { key: body.secret }));
    await talk.next('session.created');
    talk.say();
    await talk.next('response.output_audio.delta');
    await gateway.admin(`${path}/suspend`, { body: {} });
    expect(await talk.closed).toEqual([1008, 'tenant_suspended']);
    const row = await until('the row', async () => (await gateway.calls({ tenant: `${name}-managed` }))[0]);
    expect(row).toMatchObject({ status: 'aborted', costMicros: stage.account.billedMicros, estimated: false });
  });
});

describe('a session', () => {
  test('moves to the next target while connecting', { backup: {} }, async (stage) => {
    stage.account.handshakeError = { status: 503, message: 'Overloaded.' };
    await (await stage.open()).respond();
    expect(await stage.rows()).toMatchObject([{ provider: `${stage.client.name}-backup`, status: 'ok' }]);
    stage.backup.handshakeError = { status: 401, message: `Incorrect API key provided: ${PROVIDER_KEY}` };
    const error = await stage.refusal();
    expect(error.code).toBe('provider_rejected_credentials');
    expect(error.shown).not.toContain(PROVIDER_KEY);
  });

  test('goes to a pinned target, and labels its rows by its headers', { backup: {} }, async (stage) => {
    const { body } = await stage.client.gateway.admin('/admin/pins', { body: { model: stage.client.name } });
    await (await stage.open({ 'x-tollgate-pin': body.data[1].pin, 'x-tollgate-session': 'call-7' })).respond();
    const provider = `${stage.client.name}-backup`;
    expect(await stage.rows()).toMatchObject([{ provider, step: 'pinned', session: 'call-7' }]);
  });

  const unknown = { backup: {}, target: { model: 'misspelled', price: { input: 1, output: 1 } } };
  test('moves on from a vendor that refuses its model in an event', unknown, async (stage) => {
    await (await stage.open()).respond();
    expect(stage.backup.bill).toHaveLength(1);
  });

  const refusals: [string, RealtimeCase, string, string][] = [
    ['a model for chat', { target: { model: 'gpt-5.6' } }, 'invalid_request', 'needs a model for realtime'],
    [
      "a provider outside the key's regions",
      { key: { regions: ['eu'] }, provider: { region: 'us' } },
      'region_not_allowed',
      'eu',
    ],
    [
      'a guardrail for answers',
      { tenant: { guardrail: { name: 'judge' } } },
      'blocked_by_policy',
      'cannot check pictures or sound',
    ],
    [
      'a price without rates for sound',
      { tenant: { onUnpriced: 'refuse' }, target: { price: { input: 4, output: 16 } } },
      'unpriced_feature',
      'price.audioInput',
    ],
  ];
  for (const [title, given, code, words] of refusals) {
    test(`is refused for ${title}`, given, async (stage) => {
      expect(await stage.refusal()).toMatchObject({ code, message: expect.stringContaining(words) });
      expect(stage.account.sessions).toEqual([]);
    });
  }

  const listed = (name: string): RealtimeCase => ({ key: { models: [name] }, provider: { foreignIds: 'refuse' } });
  test('checks the models, ids and tools of every event, and goes on after a refusal', listed, async (stage) => {
    const { name } = stage.client;
    const other = `${name}-backup`;
    expect((await stage.refusal(other)).code).toBe('model_not_allowed');
    const talk = await stage.open();
    const transcribing = (transcription: object) => ({ audio: { input: { transcription } } });
    const updates: [object, string][] = [
      [{ model: other }, 'model_not_allowed'],
      [{ model: 'gpt-realtime-2' }, 'unknown_model'],
      [transcribing({ model: other }), 'model_not_allowed'],
      [transcribing({ model: WHISPER }), 'unknown_model'],
      [transcribing({ model: name }), 'invalid_request'],
      [transcribing({ language: 'en' }), 'invalid_request'],
      [{ input_audio_transcription: { model: other } }, 'model_not_allowed'],
      [{ type: 'transcription' }, 'invalid_request'],
      [{ prompt: { id: 'pmpt_1' } }, 'not_found'],
      [{ audio: { output: { voice: { id: 'voice_1' } } } }, 'not_found'],
      [{ tools: [{ type: 'mcp', server_label: 'ours', tunnel_id: 'tunnel_1' }] }, 'not_found'],
      [{ tools: [{ type: 'web_search' }] }, 'unpriced_feature'],
      [{ max_output_tokens: '9999' }, 'invalid_request'],
    ];
    for (const [fields, code] of updates) {
      const error = await talk.refusal('session.update', {
        event_id: 'mine',
        session: { type: 'realtime', ...fields },
      });
      expect(error, JSON.stringify(fields)).toMatchObject({ code, event_id: 'mine' });
    }
    expect((await talk.refusal('response.create', { response: { model: other } })).code).toBe('model_not_allowed');
    expect((await talk.refusal('response.create', { response: { prompt: { id: 'pmpt_1' } } })).code).toBe('not_found');
    expect((await talk.refusal('transcription_session.update', {})).param).toBe('type');
    expect((await talk.refusal('response.cancel', { note: 'ada@example.com' })).param).toBe('note');
    expect((await talk.refusal('response.cancel', { event_id: { note: 1 } })).param).toBe('event_id');
    for (const frame of [
      '[]',
      '{"type":',
      Buffer.from([0xff, 0]),
      Buffer.from('{"type":"session.close"}'),
      '{"type":"response.cancel","type":"response.create"}',
    ]) {
      talk.sdk.socket.send(frame);
      expect((await talk.next('error')).error.code).toBe('invalid_request');
    }
    expect(stage.account.received).toHaveLength(1);
    await talk.update({ model: name });
    await talk.update({ model: 'gpt-realtime' });
    talk.sdk.socket.send(Buffer.alloc(22 * 1024 * 1024));
    expect((await talk.closed)[0]).toBe(1009);
  });

  test('ends at the next turn once its key may no longer use the transcription model', {}, async (stage) => {
    const { gateway, name } = stage.client;
    const { body } = await gateway.admin(`/admin/tenants/${name}/keys`, { body: { name: 'narrowed' } });
    const talk = new Talk(Object.assign(stage.client.withKey('narrowed'), { key: body.secret }));
    await talk.next('session.created');
    await talk.listen({ transcription: { model: WHISPER }, turn_detection: null });
    talk.sound(500, true);
    await talk.update({});
    await gateway.admin(`/admin/tenants/${name}/keys/narrowed`, { method: 'PATCH', body: { models: [name] } });
    talk.send('input_audio_buffer.commit');
    talk.sound(500, true);
    expect(await talk.closed).toEqual([1008, 'model_not_allowed']);
    expect(stage.account.ofType('input_audio_buffer.append')).toHaveLength(1);
  });

  test("takes a function's schema and a response's metadata as the caller's own", listed, async (stage) => {
    const talk = await stage.open();
    const properties = { file_id: { type: 'string' }, prompt: { type: 'string' }, client_secret: { type: 'string' } };
    const parameters = { type: 'object', properties, examples: [{ file_id: 'file-1', prompt: { id: 'pmpt_1' } }] };
    const tools = [{ type: 'function', name: 'open', parameters }];
    expect((await talk.update({ tools })).tools).toEqual(tools);
    const metadata = { file_id: 'file-1', conversation_id: 'conv_1' };
    expect(await talk.respond({ metadata, conversation: 'none' })).toMatchObject({ metadata });
    const variables = { parameters: { type: 'input_file', file_id: 'file-1' } };
    const error = await talk.refusal('response.create', { response: { prompt: { variables } } });
    expect(error.code).toBe('not_found');
  });

  const tenant = {
    redaction: { action: 'mask', actions: { card: 'block', phone: 'swap' } },
    guardrail: { name: 'judge', check: ['input'] },
    retention: { ttl: '1d', content: true },
  };
  test("applies the tenant's data policy to every text", { tenant }, async (stage) => {
    const talk = await stage.open();
    await talk.update({ instructions: 'Write to ada@example.com.' });
    const audio = Buffer.alloc(4_800, 'AKIA4111111111111111').toString('base64');
    talk.write('I am bob@example.com.', { type: 'input_audio', audio });
    for (const text of ['4111 1111 1111 1111', 'Call +44 20 7946 0958', 'Some forbidden words']) {
      talk.write(text);
      expect((await talk.next('error')).error.code).toBe('blocked_by_policy');
    }
    talk.send('response.create', { response: { instructions: 'Greet eve@example.com.' } });
    const { tollgate } = await talk.next('response.done');
    expect(tollgate['x-tollgate-redacted']).toContain('email');
    const sent = JSON.stringify(stage.account.received);
    expect(sent.match(/\[EMAIL\]/g)).toHaveLength(3);
    expect(sent).toContain(audio);
    expect(sent + JSON.stringify(judged)).not.toMatch(/@example|4111 |7946/);
    expect(judged[0]).toMatchObject({ dialect: 'realtime', request: { type: 'session.create' } });
    const path = `/admin/content/${tollgate['x-request-id']}`;
    const stored = await until('the copy', async () => (await stage.client.gateway.admin(path)).body.outputs);
    expect(stored).toEqual([{ type: 'text', text: 'Hi!' }]);
  });

  test('stops reading its vendor while its caller is behind, and loses nothing', {}, async (stage) => {
    stage.account.replyTokens = 4_096;
    const talk = await stage.open();
    for (const conversation of ['auto', 'none', 'none']) talk.send('response.create', { response: { conversation } });
    talk.sdk.socket.pause();
    await until('a backlog at the vendor', () => (stage.account.sessions[0]?.socket.bufferedAmount ?? 0) > 1_000_000);
    talk.sdk.socket.resume();
    await times(3, () => talk.next('response.done'), 1);
    expect(talk.ofType('response.output_audio.delta')).toHaveLength(3 * Math.ceil(4_096 / 20));
    await stage.expectVendorsBill();
  });
});
