/** OpenAI's Realtime API on a loopback port. Each account is under a path of its own, and keeps its own bill. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { RealtimeAccount } from './realtime-account.ts';
import { RealtimeSession } from './realtime-session.ts';

export class RealtimeVendor {
  readonly #accounts = new Map<string, RealtimeAccount>();
  readonly #server = createServer((_request, response) => response.writeHead(404).end());
  readonly #sockets = new WebSocketServer({ noServer: true });

  static async start(apiKey: string): Promise<RealtimeVendor> {
    const vendor = new RealtimeVendor();
    vendor.#server.on('upgrade', (request, connection, head) => {
      const { pathname, searchParams } = new URL(request.url as string, 'http://vendor');
      const [, name = ''] = /^\/([\w-]+)\/v1\/realtime$/.exec(pathname) ?? [];
      const account = vendor.account(name);
      const isKnown = request.headers.authorization === `Bearer ${apiKey}`;
      const refusal = isKnown ? account.handshakeError : { status: 401, message: 'Incorrect API key provided.' };
      connection.on('error', () => {});
      if (refusal !== undefined) {
        const body = JSON.stringify({ error: { message: refusal.message } });
        return void connection.end(`HTTP/1.1 ${refusal.status} No\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
      }
      vendor.#sockets.handleUpgrade(request, connection, head, (socket) => {
        if (account.script !== undefined) return account.script(socket);
        const isBeta = request.headers['openai-beta'] === 'realtime=v1';
        account.sessions.push(new RealtimeSession(socket, account, searchParams.get('model') ?? '', isBeta));
      });
    });
    await once(vendor.#server.listen(0, '127.0.0.1'), 'listening');
    return vendor;
  }

  baseUrl(account: string): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/${account}/v1`;
  }

  account(name: string): RealtimeAccount {
    const account = this.#accounts.get(name) ?? new RealtimeAccount();
    this.#accounts.set(name, account);
    return account;
  }

  async close(): Promise<void> {
    for (const socket of this.#sockets.clients) socket.terminate();
    await once(this.#server.close(), 'close');
  }
}
