/** The official SDK's Responses WebSocket, with what it receives kept for a test to wait on. */
import OpenAI from 'openai';
import { ResponsesWS } from 'openai/resources/responses/ws';
import type { Json } from '../support/json.ts';
import { until } from '../support/waiting.ts';

const LAST_FRAME = /^(?:error|response\.(?:completed|incomplete|failed))$/;

export function textOf({ response }: Json): string {
  return response.output.flatMap((item: Json) => item.content?.map((part: Json) => part.text) ?? []).join('');
}

export class SocketClient {
  readonly sdk: ResponsesWS;
  readonly frames: Json[] = [];
  readonly closed: Promise<number>;
  readonly #taken = new Set<Json>();

  constructor(url: string, apiKey: string) {
    this.sdk = new ResponsesWS(new OpenAI({ baseURL: `${url}/v1`, apiKey }));
    this.sdk.on('event', (event) => this.frames.push(event));
    // Error frames are among the events too.
    this.sdk.on('error', () => undefined);
    this.closed = new Promise((resolve) => this.sdk.on('close', resolve));
  }

  send(frame: object): void {
    this.sdk.send(frame as never);
  }

  create(fields: object): void {
    this.send({ type: 'response.create', store: false, ...fields });
  }

  /** The first frame of this type that has not been asked for yet. */
  async next(type: string | RegExp = LAST_FRAME): Promise<Json> {
    const fits = (frame: Json): boolean => (typeof type === 'string' ? frame.type === type : type.test(frame.type));
    const find = (): Json => this.frames.find((frame) => fits(frame) && !this.#taken.has(frame));
    const frame = await until(`a frame ${type}`, find, 10_000, 2);
    this.#taken.add(frame);
    return frame;
  }

  /** Gives the response's last frame. */
  ask(fields: object): Promise<Json> {
    this.create(fields);
    return this.next();
  }
}
