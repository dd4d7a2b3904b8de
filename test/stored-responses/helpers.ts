import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Json } from '../support/json.ts';
import { type Exchange, responseBytes } from '../support/recordings.ts';

/** A guardrail at `/guard`, and a vendor at `/v1` that answers from recordings. */
export class Helpers {
  /** The vendor answers each route with its next exchange, and then repeats its last. */
  exchanges: Exchange[] = [];
  readonly judged: Json[] = [];
  readonly #server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.url === '/guard') return void response.end(this.#judge(JSON.parse(body)));
    const exchange = this.#next(request.method ?? '', request.url ?? '');
    response.writeHead(exchange?.response.status ?? 404, {
      'content-type': exchange?.response.contentType ?? 'text/plain',
    });
    response.end(exchange && responseBytes(exchange));
  });

  async start(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #judge(question: Json): string {
    this.judged.push(question);
    return JSON.stringify({
      allow: !JSON.stringify(question.outputs ?? question.request).match(question.outputs ? /secret/ : /poison/),
    });
  }

  #next(method: string, url: string): Exchange | undefined {
    const routeOf = (path: string) => `${path.split('?')[0]} ${path.includes('stream=true')}`;
    const fitting = this.exchanges.filter(
      ({ request }) => request.method === method && routeOf(request.path) === routeOf(url),
    );
    if (fitting.length > 1) this.exchanges = this.exchanges.filter((each) => each !== fitting[0]);
    return fitting[0];
  }
}
