import { OpenAIRealtimeWebSocket } from 'openai/realtime/websocket';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import type { Json } from '../support/json.ts';
import { hasRecordings, recordings } from '../support/recordings.ts';
import { until } from '../support/waiting.ts';
import { RealtimeScene, WHISPER } from './rig.ts';

const scene = new RealtimeScene();

describe("the official SDK's clients", () => {
  const plain = scene.add({});
  it('talk in text, pictures and speech, and each response and transcript costs what the vendor bills', async () => {
    const stage = plain();
    const talk = await stage.open();
    const shown = await talk.listen({ transcription: { model: `${stage.client.name}-backup` } });
    expect(shown.audio.input).toMatchObject({
      transcription: { model: `${stage.client.name}-backup` },
      turn_detection: { type: 'server_vad', create_response: true },
    });
    talk.write('What is this?', { type: 'input_image', image_url: 'data:image/png;base64,AAAA' });
    expect(await talk.respond({ output_modalities: ['text'] })).toMatchObject({ status: 'completed' });
    talk.say(2_300);
    const { response, tollgate } = await talk.next('response.done');
    expect(response.usage.input_token_details.cached_tokens_details.image_tokens).toBeGreaterThan(0);
    await talk.hangUp();

    const rows = await stage.expectVendorsBill();
    expect(rows.map(({ step, providerModel, status }) => `${step} ${providerModel} ${status}`).sort()).toEqual([
      'null gpt-realtime ok',
      'null gpt-realtime ok',
      `transcription ${WHISPER} ok`,
    ]);
    expect(rows.find(({ requestId }) => requestId === tollgate['x-request-id'])).toMatchObject({
      costMicros: Number(tollgate['x-tollgate-cost-micros']),
      providerRequestId: response.id,
    });
    expect(stage.account).toMatchObject({ unaskedResponses: 0, rejections: [] });
    expect(talk.errors).toEqual([]);
    expect(talk.ofType('session.updated')).toHaveLength(1);
    expect(talk.ofType('rate_limits.updated')).toEqual([]);
  });

  const browser = scene.add({});
  it("sign in by a subprotocol, as a browser's must", async () => {
    const stage = browser();
    class WithoutTls extends WebSocket {
      constructor(url: string, protocols: string[]) {
        super(url.replace('wss:', 'ws:'), protocols);
      }
    }
    vi.stubGlobal('WebSocket', WithoutTls);
    onTestFinished(() => void vi.unstubAllGlobals());
    const client = new OpenAIRealtimeWebSocket({ model: stage.client.name }, stage.client.sdk);
    await client.emitted('session.created');
    expect(client.socket.protocol).toBe('realtime');
    client.send({ type: 'response.create' });
    expect((await client.emitted('response.done')).response.status).toBe('completed');
    client.close();
    await stage.expectVendorsBill();
  });

  it("are refused the vendor's keys and calls", async () => {
    const { client } = plain();
    const refusal = { status: 403, code: 'forbidden', message: expect.stringContaining('Open a WebSocket') };
    await expect(client.sdk.realtime.clientSecrets.create({})).rejects.toMatchObject(refusal);
    await expect(client.sdk.beta.realtime.sessions.create({})).rejects.toMatchObject(refusal);
    await expect(client.sdk.beta.realtime.transcriptionSessions.create({})).rejects.toMatchObject(refusal);
    await expect(client.sdk.realtime.calls.hangup('rtc_1')).rejects.toMatchObject(refusal);
    expect((await client.gateway.post('/v1/realtime/calls', client.key, 'v=0')).status).toBe(403);
    const errorFor = async (query: string): Promise<Json> => {
      const address = `${client.gateway.url}/v1/realtime?model=${client.name}&${query}`;
      const socket = new WebSocket(address, { headers: { authorization: `Bearer ${client.key}` } });
      return JSON.parse(String(await new Promise((resolve) => socket.once('message', resolve)))).error;
    };
    expect(await errorFor('call_id=rtc_1')).toMatchObject({
      code: 'forbidden',
      message: expect.stringContaining('call_id'),
    });
    expect(await errorFor('intent=transcription')).toMatchObject({ code: 'invalid_request', param: 'intent' });
    expect(await errorFor('model=other')).toMatchObject({ code: 'invalid_request', param: 'model' });
  });
});

interface Frame {
  from: 'client' | 'server';
  data: Json;
}

/** Worked out from each recorded usage and OpenAI's price list, in micro-dollars. Three seconds of transcript cost 850. */
const CHARGES: Record<string, number[]> = {
  'realtime-e74c24a6-0': [14 * 4 + 27 * 32 + 28 * 16 + 136 * 64, 850],
  'realtime-e5a2ab4c-0': [16 * 4 + 9 * 16 + 15 * 64],
  'realtime-3f9158b1-0': [
    15 * 4 + 27 * 32 + 18 * 16 + 42 * 64,
    Math.ceil(43 * 4 + 32 * 32 + 64 * 0.4 + 18 * 16 + 43 * 64),
    63 * 4 + 124 * 32 + 17 * 16 + 98 * 64,
    ...[850, 850, 850],
  ],
  'realtime-a6df280b-0': [347 * 4 + 36 * 24, Math.ceil(17 * 4 + 384 * 0.4 + 15 * 24)],
};

/**
 * Plays the server's side. It differs from the recording only as the vendor would: it echoes the turn detection that it
 * was given, and begins no response until it is asked.
 */
async function playServer(socket: WebSocket, frames: Frame[]): Promise<void> {
  const received: Json[] = [];
  socket.on('message', (frame) => received.push(JSON.parse(frame.toString())));
  const counts: Record<string, number> = {};
  const next = (type: string): Promise<Json> => {
    const index = counts[type] ?? 0;
    counts[type] = index + 1;
    return until(type, () => received.filter((event) => event.type === type)[index], 20_000, 1);
  };
  const echo = ({ session }: Json, update: Json): void => {
    const { input } = session.audio;
    const turn_detection = { ...input.turn_detection, ...update.session.audio.input.turn_detection };
    const audio = { ...session.audio, input: { ...input, turn_detection } };
    socket.send(JSON.stringify({ type: 'session.updated', session: { ...session, audio } }));
  };
  for (const { from, data } of frames) {
    if (from === 'client') {
      if (!['session.update', 'response.create'].includes(data.type)) await next(data.type);
    } else if (data.type === 'session.updated') echo(data, await next('session.update'));
    else {
      if (data.type === 'response.created') await next('response.create');
      socket.send(JSON.stringify(data));
      if (data.type === 'session.created') echo(data, await next('session.update'));
    }
  }
  socket.on('message', (frame) => {
    if (String(frame).includes('input_audio_buffer.clear')) socket.send('{"type":"input_audio_buffer.cleared"}');
  });
}

describe.skipIf(!hasRecordings)('recorded sessions', () => {
  for (const { id, response } of recordings<Json>('more/realtime').filter(({ response }) => response.frames)) {
    const frames: Frame[] = response.frames;
    const stageOf = scene.add({ target: { model: frames[0]?.data.session.model } });
    it(`replays ${id} with the same events and the right charges`, async () => {
      const stage = stageOf();
      stage.account.script = (socket) => void playServer(socket, frames);
      const talk = await stage.open();
      const expected: Json[] = [];
      const caughtUp = () => until('the events so far', () => talk.events.length >= expected.length, 20_000, 1);
      for (const { from, data } of frames) {
        if (from === 'client') await caughtUp().then(() => talk.sdk.send(data));
        else if (data.type !== 'rate_limits.updated') expected.push(data);
      }
      await caughtUp();
      const comparable = ({ tollgate: _charge, event_id: _id, ...event }: Json): Json => event;
      expect(talk.events.map(comparable)).toEqual(expected.map(comparable));
      await talk.hangUp();
      const rows = await stage.rows();
      expect(rows.map(({ costMicros }) => costMicros).sort()).toEqual(CHARGES[id]?.sort());
      expect(rows.filter(({ status, estimated, overrun }) => status !== 'ok' || estimated || overrun)).toEqual([]);
    });
  }
});
