import { IncomingMessage } from 'node:http';
import { withoutQuery } from '../routes/gemini-request.ts';

/**
 * Makes the class of a server's requests, such that only a WebSocket at one of the paths counts as an upgrade. Once a
 * server listens for upgrades, Node 20 takes every request with an `Upgrade` header away from the routes, and some
 * HTTP clients offer `h2c` on every call. Node asks this property after it has read the headers.
 */
export function requestsUpgradingAt(paths: ReadonlySet<string>): typeof IncomingMessage {
  return class extends IncomingMessage {
    declare asksToUpgrade: boolean;

    get upgrade(): boolean {
      if (!this.asksToUpgrade) return false;
      if (this.method === 'CONNECT') return true;
      const isWebSocket = this.method === 'GET' && this.headers.upgrade?.toLowerCase() === 'websocket';
      return isWebSocket && paths.has(withoutQuery(this.url ?? ''));
    }

    set upgrade(asks: boolean) {
      this.asksToUpgrade = asks;
    }
  };
}
