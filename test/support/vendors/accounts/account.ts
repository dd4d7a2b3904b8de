/** What a vendor keeps between requests. Each kind of provider is one account, which all of a gateway's tenants share. */
import type { ServerResponse } from 'node:http';
import type { Received, Wire } from '../vendor.ts';

export interface AccountRequest extends Received {
  method: string;
  query: URLSearchParams;
  /** The `:name` parts of the route. */
  params: Record<string, string>;
  /** For a handler that sends its answer by itself, or drops the connection. It then gives nothing. */
  response: ServerResponse;
  /** The vendor's own URL, before `/v1`. */
  origin: string;
}

/** Gives a JSON body or a whole `Wire`, and throws a `Rejection` where the vendor would refuse. */
export type Handler = (request: AccountRequest, account: Account) => object | Wire | undefined | Promise<unknown>;

/** The keys are like `GET files/:id`, below `/v1/`. The first that matches is used. */
export type AccountRoutes = Record<string, Handler>;

export class Account {
  readonly #parts = new Map<unknown, unknown>();

  /** The account's one instance of a class that holds state, such as its files. */
  of<Part>(part: new (account: Account) => Part): Part {
    if (!this.#parts.has(part)) this.#parts.set(part, new part(this));
    return this.#parts.get(part) as Part;
  }
}

export function matchRoute(routes: AccountRoutes, method: string, path: string) {
  for (const [route, handler] of Object.entries(routes)) {
    const match = new RegExp(`^${route.replace(/:(\w+)/g, '(?<$1>[^/]+)')}$`).exec(`${method} ${path}`);
    if (match === null) continue;
    const params = Object.entries(match.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]);
    return { handler, params: Object.fromEntries(params) };
  }
  return undefined;
}
