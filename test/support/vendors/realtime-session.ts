/** One session of the mock. Bytes of zero are silence to it, and any others are speech. */
import { setImmediate } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import type { Json } from '../json.ts';
import { type RealtimeAccount, type Size, total } from './realtime-account.ts';
import { DEFAULT_SETTINGS, forResponse, insist, Refusal, SERVER_VAD, shownSession, updated } from './realtime-rules.ts';

const STEP_MS = 20;
const SEMANTIC_SILENCE_MS = 400;
const PIECE_TOKENS = 20;
/** The recordings show 10 tokens for a second of the caller's speech. The model's has 20. */
const HEARD_MS_PER_TOKEN = 100;
const SPOKEN_MS_PER_TOKEN = 50;
const FRAMING_TOKENS = 5;
const IMAGE_TOKENS = 1_100;
const STORED_PROMPT_TOKENS = 9_000;
const NOTHING: Size = { text: 0, audio: 0, image: 0 };

let lastId = 0;
const newId = (kind: string): string => `${kind}_${++lastId}`;

function sum(sizes: Size[]): Size {
  const of = (kind: keyof Size): number => sizes.reduce((tokens, size) => tokens + size[kind], 0);
  return { text: of('text'), audio: of('audio'), image: of('image') };
}

const textOf = (text = ''): Size => ({ ...NOTHING, text: Math.ceil(Buffer.byteLength(text) / 3) });
const soundOf = (ms: number): Size => ({ ...NOTHING, audio: Math.ceil(ms / HEARD_MS_PER_TOKEN) });

interface Running {
  id: string;
  isInBand: boolean;
  end(status: string, reason?: string): void;
}

export class RealtimeSession {
  readonly socket: WebSocket;
  readonly #account: RealtimeAccount;
  readonly #model: string;
  readonly #isBeta: boolean;
  readonly #items = new Map<string, Size>();
  readonly #running = new Set<Running>();
  #settings = DEFAULT_SETTINGS;
  #cached = NOTHING;
  #nowMs = 0;
  #bufferFromMs = 0;
  #speech: { id: string; fromMs: number; lastMs: number } | undefined;
  #idleFromMs: number | undefined;

  constructor(socket: WebSocket, account: RealtimeAccount, model: string, isBeta: boolean) {
    this.socket = socket;
    this.#account = account;
    this.#model = model;
    this.#isBeta = isBeta;
    socket.on('message', (frame) => this.#receive(frame.toString()));
    socket.on('error', () => {});
    socket.on('close', () => {
      for (const response of this.#running) response.end('cancelled', 'client_cancelled');
    });
    if (model.startsWith('gpt-realtime')) this.#sendSession('session.created');
    else {
      this.#sendError(new Refusal('model_not_found', `The model \`${model}\` does not exist.`));
      socket.close(4004);
    }
  }

  get isRunning(): boolean {
    return this.#running.size > 0;
  }

  startUnasked(): void {
    if (this.#inBand) return;
    this.#account.unaskedResponses++;
    this.#respond({});
  }

  get #inBand(): Running | undefined {
    return [...this.#running].find(({ isInBand }) => isInBand);
  }

  #send(type: string, fields: object = {}): void {
    this.socket.send(JSON.stringify({ type, event_id: newId('event'), ...fields }));
  }

  #sendSession(type: string): void {
    this.#send(type, { session: shownSession(this.#settings, this.#model, this.#isBeta) });
  }

  #sendError({ code, message }: Refusal, event_id: string | null = null): void {
    this.#account.rejections.push(message);
    this.#send('error', { error: { type: 'invalid_request_error', code, message, param: null, event_id } });
  }

  #receive(frame: string): void {
    const event = JSON.parse(frame);
    this.#account.received.push(event);
    try {
      // Which of two equal keys a parser keeps is its own affair, so the mock takes neither.
      insist(JSON.stringify(event) === frame, 'invalid_json', 'The event is not canonical JSON.');
      insist(event.model === undefined, 'unknown_parameter', "Unknown parameter: 'model'.");
      this.#take(event);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#sendError(error, event.event_id);
    }
  }

  #take(event: Json): void {
    switch (event.type) {
      case 'session.update':
        return void this.#update(event.session);
      case 'input_audio_buffer.append':
        return void this.#hear(Buffer.from(event.audio, 'base64'));
      case 'input_audio_buffer.commit':
        insist(this.#nowMs - this.#bufferFromMs >= 100, 'input_audio_buffer_commit_empty', 'The buffer is too small.');
        return void this.#commit(newId('item'), this.#bufferFromMs);
      case 'input_audio_buffer.clear':
        this.#bufferFromMs = this.#nowMs;
        this.#speech = undefined;
        return void this.#send('input_audio_buffer.cleared');
      case 'conversation.item.create':
        return void this.#create({ id: newId('item'), ...event.item });
      case 'conversation.item.delete':
        insist(this.#items.delete(event.item_id), 'item_delete_invalid_item_id', 'There is no such item.');
        this.#cached = NOTHING;
        return void this.#send('conversation.item.deleted', { item_id: event.item_id });
      case 'response.create':
        if (this.#account.stallStart) return void this.#account.stallStart.then(() => this.#respond({}));
        return void this.#respond(event.response ?? {});
      case 'response.cancel': {
        const response = event.response_id
          ? [...this.#running].find(({ id }) => id === event.response_id)
          : this.#inBand;
        insist(response, 'response_cancel_not_active', 'Cancellation failed: no active response found');
        return void response.end('cancelled', 'client_cancelled');
      }
      default:
        throw new Refusal('invalid_value', `Invalid value: '${event.type}'.`);
    }
  }

  #update(session: Json): void {
    const { forgetsTurnDetection, ignoresCreateResponse } = this.#account;
    const before = forgetsTurnDetection ? { ...this.#settings, turns: SERVER_VAD } : this.#settings;
    const settings = updated(before, session, this.#isBeta);
    this.#settings = ignoresCreateResponse ? { ...settings, turns: SERVER_VAD } : settings;
    this.#sendSession('session.updated');
  }

  get #bytesPerMs(): number {
    return this.#settings.isG711 ? 8 : 48;
  }

  #hear(sound: Buffer): void {
    const stepBytes = STEP_MS * this.#bytesPerMs;
    for (let at = 0; at < sound.length; at += stepBytes) {
      const fromMs = this.#nowMs;
      this.#nowMs += Math.min(stepBytes, sound.length - at) / this.#bytesPerMs;
      if (this.#settings.turns) this.#detect(sound[at] !== 0, fromMs);
    }
  }

  #detect(isSpeech: boolean, fromMs: number): void {
    const { turns } = this.#settings;
    const speech = this.#speech;
    if (isSpeech && speech) speech.lastMs = this.#nowMs;
    else if (isSpeech) {
      const audio_start_ms = Math.max(fromMs - (turns.prefix_padding_ms ?? 0), this.#bufferFromMs);
      this.#speech = { id: newId('item'), fromMs: audio_start_ms, lastMs: this.#nowMs };
      this.#send('input_audio_buffer.speech_started', { audio_start_ms, item_id: this.#speech.id });
      if (this.#account.streamsTranscripts)
        this.#send('conversation.item.input_audio_transcription.delta', { item_id: this.#speech.id, delta: 'Hel' });
      if (turns.interrupt_response) this.#inBand?.end('cancelled', 'turn_detected');
      this.#idleFromMs = undefined;
    } else if (speech && this.#nowMs - speech.lastMs >= (turns.silence_duration_ms ?? SEMANTIC_SILENCE_MS)) {
      this.#send('input_audio_buffer.speech_stopped', { audio_end_ms: this.#nowMs, item_id: speech.id });
      this.#commit(speech.id, speech.fromMs);
      if (turns.create_response) this.startUnasked();
    } else if (
      !speech &&
      turns.idle_timeout_ms &&
      this.#nowMs - (this.#idleFromMs ?? Infinity) >= turns.idle_timeout_ms
    ) {
      const span = { audio_start_ms: this.#idleFromMs as number, audio_end_ms: this.#nowMs, item_id: newId('item') };
      this.#idleFromMs = undefined;
      this.#send('input_audio_buffer.timeout_triggered', span);
      this.#commit(span.item_id, span.audio_start_ms);
      this.startUnasked();
    }
  }

  #commit(id: string, fromMs: number): void {
    const ms = this.#nowMs - fromMs;
    this.#bufferFromMs = this.#nowMs;
    this.#speech = undefined;
    this.#send('input_audio_buffer.committed', { previous_item_id: null, item_id: id });
    const item = { id, type: 'message', role: 'user', content: [{ type: 'input_audio', transcript: null }] };
    this.#add(item, sum([soundOf(ms), { ...NOTHING, text: FRAMING_TOKENS }]));
    if (this.#settings.transcription) void this.#transcribe(id, this.#settings.transcription.model, ms);
  }

  async #transcribe(item_id: string, model: string, ms: number): Promise<void> {
    const account = this.#account;
    const error = account.nextTranscriptFailure;
    account.nextTranscriptFailure = undefined;
    const type = `conversation.item.input_audio_transcription.${error ? 'failed' : 'completed'}`;
    const result = error ? { error } : { transcript: 'Hello.', usage: account.billTranscript(item_id, model, ms) };
    await (account.stallTranscripts ?? setImmediate());
    this.#send(type, { item_id, content_index: 0, ...result });
  }

  #sizeOf(item: Json): Size {
    if (item.type === 'item_reference') {
      insist(this.#items.has(item.id), 'item_not_found', 'There is no such item.');
      return this.#items.get(item.id) as Size;
    }
    const parts = (item.content ?? []).map((part: Json): Size => {
      if (part.image_url) return { ...NOTHING, image: IMAGE_TOKENS };
      return part.audio ? soundOf(Buffer.from(part.audio, 'base64').length / this.#bytesPerMs) : textOf(part.text);
    });
    return sum([...parts, textOf(item.output ?? item.arguments), { ...NOTHING, text: FRAMING_TOKENS }]);
  }

  #create(item: Json): void {
    const { transcription } = this.#settings;
    const audio = item.content?.find((part: Json) => part.audio)?.audio;
    this.#add(item, this.#sizeOf(item));
    if (audio && transcription && this.#account.transcribesItems)
      void this.#transcribe(item.id, transcription.model, Buffer.from(audio, 'base64').length / this.#bytesPerMs);
  }

  #add(item: Json, size: Size): void {
    this.#items.set(item.id, size);
    this.#send(this.#isBeta ? 'conversation.item.created' : 'conversation.item.added', { item });
  }

  /** Gives the input, and the part of it that an earlier response has left in the cache. */
  #read(options: Json, { instructions, tools, prompt }: Json): [Size, Size] {
    const stored = { ...NOTHING, text: prompt ? STORED_PROMPT_TOKENS : 0 };
    const items = options.input?.map((item: Json) => this.#sizeOf(item)) ?? [...this.#items.values()];
    const input = sum([textOf(instructions + JSON.stringify(tools)), stored, ...items]);
    if (options.input) return [input, NOTHING];
    const hit = (kind: keyof Size): number => Math.min(this.#cached[kind], input[kind]);
    const cached = { text: hit('text'), audio: hit('audio'), image: hit('image') };
    this.#cached = input;
    return [input, cached];
  }

  #respond(options: Json): void {
    const account = this.#account;
    const settings = forResponse(this.#settings, options, this.#isBeta);
    const isInBand = options.conversation !== 'none';
    insist(!(isInBand && this.#inBand), 'conversation_already_has_active_response', 'A response is in progress.');
    const [input, cached] = this.#read(options, settings);
    const id = newId('resp');
    const output = { ...NOTHING };
    const head = { object: 'realtime.response', id, max_output_tokens: settings.limit, metadata: options.metadata };
    const end = (status: string, reason?: string, error?: Json): void => {
      if (!this.#running.delete(running)) return;
      const usage = error ? null : account.billResponse(id, input, cached, output);
      const part = settings.speaks ? { type: 'output_audio', transcript: 'Hi!' } : { type: 'output_text', text: 'Hi!' };
      const item = { id: newId('item'), type: 'message', role: 'assistant', content: [part] };
      if (isInBand && !error) this.#add(item, sum([output, { ...NOTHING, text: FRAMING_TOKENS }]));
      if (isInBand) this.#idleFromMs = this.#nowMs + output.audio * SPOKEN_MS_PER_TOKEN;
      const status_details = status === 'completed' ? null : { type: status, reason, error };
      this.#send('response.done', { response: { ...head, status, status_details, output: [item], usage } });
      this.#send('rate_limits.updated', {
        rate_limits: [{ name: 'tokens', limit: 15_000_000, remaining: 14_999_371 }],
      });
    };
    const running: Running = { id, isInBand, end };
    this.#running.add(running);
    this.#send('response.created', { response: { ...head, status: 'in_progress', output: [], usage: null } });
    const failure = account.nextFailure;
    account.nextFailure = undefined;
    if (failure) end('failed', undefined, failure);
    else void this.#write(running, output, settings.limit === 'inf' ? 4_096 : settings.limit, settings.speaks);
  }

  async #write(running: Running, output: Size, limit: number, speaks: boolean): Promise<void> {
    const { replyTokens } = this.#account;
    const length = Math.min(limit, replyTokens);
    while (total(output) < length && this.#running.has(running)) {
      const tokens = Math.min(PIECE_TOKENS, length - total(output));
      const audio = speaks ? tokens - 1 : 0;
      output.audio += audio;
      output.text += tokens - audio;
      const send = (kind: string, delta: string): void =>
        this.#send(`response.${this.#isBeta ? '' : 'output_'}${kind}.delta`, { response_id: running.id, delta });
      send(speaks ? 'audio_transcript' : 'text', ' hey'.repeat(tokens - audio));
      if (speaks) send('audio', Buffer.alloc(audio * SPOKEN_MS_PER_TOKEN * 48).toString('base64'));
      await (this.#account.stall ?? setImmediate());
    }
    if (length < replyTokens) running.end('incomplete', 'max_output_tokens');
    else running.end('completed');
  }
}
