import { once } from 'node:events';
import { connect, type NetConnectOpts } from 'node:net';
import { OpenAIRealtimeWS } from 'openai/realtime/ws';
import { afterAll, beforeAll, expect } from 'vitest';
import type { Call } from '../../packages/ledger/reports/call-row.ts';
import type { CaseClient } from '../support/case-client.ts';
import { type Case, PROVIDER_KEY } from '../support/cases.ts';
import type { Gateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { Scene, type SceneOptions } from '../support/scene.ts';
import { RealtimeVendor } from '../support/vendors/realtime.ts';
import type { RealtimeAccount } from '../support/vendors/realtime-account.ts';
import { until } from '../support/waiting.ts';

export const WHISPER = 'gpt-realtime-whisper';

const PCM_BYTES_PER_MS = 48;
const POLL_MS = 2;

/** The SDK's own client, with a record of what it was sent. */
export class Talk {
  readonly events: Json[] = [];
  /** As the SDK shows them. */
  readonly errors: Json[] = [];
  readonly sdk: OpenAIRealtimeWS;
  readonly closed: Promise<[code: number, reason: string]>;
  #read = 0;

  constructor(client: CaseClient, model = client.name, headers: Record<string, string> = {}) {
    // The SDK always asks for TLS, which is for a load balancer to end.
    const createConnection = ({ host, port }: Json) => connect({ host, port } as NetConnectOpts);
    const openAi = client.sdk.withOptions({ apiKey: client.key });
    this.sdk = new OpenAIRealtimeWS({ model, options: { headers, createConnection } as Json }, openAi);
    this.sdk.on('event', (event) => this.events.push(event));
    this.sdk.on('error', ({ message, error }) => this.errors.push({ ...error, shown: message }));
    this.closed = once(this.sdk.socket, 'close').then(([code, reason]) => [code, reason.toString()]);
  }

  get isOpen(): boolean {
    return this.sdk.socket.readyState === this.sdk.socket.OPEN;
  }

  ofType(type: string): Json[] {
    return this.events.filter((event) => event.type === type);
  }

  /** The first event of this type after the one that was last asked for. */
  async next(type: string): Promise<Json> {
    const find = (): number => this.events.findIndex((event, at) => at >= this.#read && event.type === type) + 1;
    this.#read = await until(type, find, 20_000, POLL_MS).catch((error) => {
      throw new Error(`${error.message}. The errors were ${JSON.stringify(this.errors)}`);
    });
    return this.events[this.#read - 1];
  }

  send(type: string, fields: object = {}): void {
    this.sdk.send({ type, ...fields } as Json);
  }

  async update(session: object): Promise<Json> {
    this.send('session.update', { session: { type: 'realtime', ...session } });
    return (await this.next('session.updated')).session;
  }

  listen(input: object): Promise<Json> {
    return this.update({ audio: { input } });
  }

  write(text: string, ...parts: object[]): void {
    const content = [{ type: 'input_text', text }, ...parts];
    this.send('conversation.item.create', { item: { type: 'message', role: 'user', content } });
  }

  sound(ms: number, isSpeech: boolean, bytesPerMs = PCM_BYTES_PER_MS): void {
    const audio = Buffer.alloc(ms * bytesPerMs, Number(isSpeech)).toString('base64');
    this.send('input_audio_buffer.append', { audio });
  }

  /** Speech, and then enough silence to end the turn. */
  say(ms = 1_000): void {
    this.sound(ms, true);
    this.sound(500, false);
  }

  async respond(response?: object): Promise<Json> {
    this.send('response.create', { response });
    return (await this.next('response.done')).response;
  }

  /** The error with which the gateway refuses an event. */
  async refusal(type: string, fields: object): Promise<Json> {
    this.send(type, fields);
    return (await this.next('error')).error;
  }

  async hangUp(): Promise<void> {
    this.sdk.close();
    await this.closed;
  }
}

/** One test's tenant, and its account at the vendor. */
export class Stage {
  readonly client: CaseClient;
  readonly account: RealtimeAccount;
  readonly backup: RealtimeAccount;

  constructor(client: CaseClient, vendor: RealtimeVendor) {
    this.client = client;
    this.account = vendor.account(client.name);
    this.backup = vendor.account(`${client.name}-backup`);
  }

  async open(headers?: Record<string, string>): Promise<Talk> {
    const talk = new Talk(this.client, this.client.name, headers);
    await talk.next('session.created');
    return talk;
  }

  /** The error with which a session ends before it has begun. */
  async refusal(model?: string): Promise<Json> {
    const talk = new Talk(this.client, model);
    await talk.closed;
    expect(talk.events.map(({ type }) => type)).toEqual(['error']);
    return talk.errors[0];
  }

  /** The ledger's rows, once no money is held. */
  async rows(): Promise<Call[]> {
    await until('the holds to end', async () => (await this.client.limit()).held === 0, 20_000, 10);
    return this.client.rows();
  }

  /** Each thing that the vendor billed has one row with the same cost, and nothing else has cost anything. */
  async expectVendorsBill(): Promise<Call[]> {
    const rows = await this.rows();
    const charged = rows.filter(({ costMicros }) => costMicros > 0);
    const billed = this.account.bill.map(({ id, micros }) => `${id} ${micros}`);
    expect(billed).not.toEqual([]);
    expect(charged.map((row) => `${row.providerRequestId} ${row.costMicros}`).sort()).toEqual(billed.sort());
    return rows;
  }
}

export interface RealtimeCase extends Case {
  /** The model of the alias `NAME-backup`, at the session's own provider. With `backup`, there is none. */
  transcriber?: string;
}

/** A gateway and a Realtime vendor that a file's tests share. Prices are the catalogue's. */
export class RealtimeScene<Started extends Gateway = Gateway> {
  vendor!: RealtimeVendor;
  readonly scene: Scene<Started>;

  constructor(options?: SceneOptions<Started>) {
    beforeAll(async () => {
      this.vendor = await RealtimeVendor.start(PROVIDER_KEY);
    });
    afterAll(() => this.vendor.close());
    this.scene = new Scene(options);
  }

  add(given: RealtimeCase | ((name: string) => RealtimeCase)): () => Stage {
    const client = this.scene.add((_mock, name) =>
      this.#caseOf(name, typeof given === 'function' ? given(name) : given),
    );
    return () => new Stage(client(), this.vendor);
  }

  #caseOf(name: string, { transcriber = WHISPER, ...given }: RealtimeCase): Case {
    const catalogued = { model: 'gpt-realtime', price: undefined, maxOutputTokens: undefined };
    const target = { ...catalogued, ...given.target };
    const provider = { baseUrl: this.vendor.baseUrl(name), ...given.provider };
    if (given.backup !== undefined) {
      const backup = { target: catalogued, provider: { baseUrl: this.vendor.baseUrl(`${name}-backup`) } };
      return { ...given, target, provider, backup };
    }
    const backup = { target: { ...catalogued, provider: name, model: transcriber } };
    return { ...given, provider, backup, alias: { targets: [{ provider: name, ...target }] } };
  }
}
