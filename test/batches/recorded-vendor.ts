import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { type Json, parseIfJson } from '../support/json.ts';
import type { Exchange } from '../support/recordings.ts';

/** Answers each route with its recorded answers in order, and then repeats the last. */
export class RecordedVendor {
  /** What each route was last sent. */
  readonly bodies: Record<string, Json> = {};
  #left: Exchange[] = [];
  readonly #server = createServer(async (request, response) => {
    const route = `${request.method} ${request.url}`;
    this.bodies[route] = parseIfJson(await text(request).catch(() => ''));
    const [next, ...later] = this.#left.filter(({ request: { method, path } }) => `${method} ${path}` === route);
    if (later.length > 0) this.#left = this.#left.filter((each) => each !== next);
    const { status = 404, contentType = 'application/json', body = '{}' } = next?.response ?? {};
    response.writeHead(status, { 'content-type': contentType }).end(body);
  });

  static async start(): Promise<RecordedVendor> {
    const vendor = new RecordedVendor();
    await once(vendor.#server.listen(0, '127.0.0.1'), 'listening');
    return vendor;
  }

  get providers() {
    const origin = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    const shared = { apiKey: 'recorded-key-0123456789', batches: true };
    return {
      recordedOpenAi: { api: 'openai', baseUrl: `${origin}/v1`, ...shared },
      recordedAnthropic: { api: 'anthropic', baseUrl: origin, ...shared },
    };
  }

  /** Takes the exchanges of one recorded session, and gives them. */
  replay(exchanges: Exchange[], session: string): Exchange[] {
    this.#left = exchanges.filter(({ id }) => id.includes(session));
    return this.#left;
  }

  async close(): Promise<void> {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }
}
