/** The responses that OpenAI keeps. One in the background runs until a test ends it. */
import type { ServerResponse } from 'node:http';
import type { Json } from '../../json.ts';
import { demand, eventWire, namedEvent } from '../vendor.ts';
import type { Account, AccountRequest, AccountRoutes } from './account.ts';
import { Conversations, keptItem, pageOf } from './conversations.ts';

/** Tests make many calls that nobody reads again. */
const MAX_KEPT = 2_000;
const NO_OUTCOME = { completed_at: null, output: [], usage: null };

export class KeptResponse {
  /** What a reader is given just now, and the events so far. */
  shown: Json;
  events: Json[];
  readonly request: Json;
  readonly input: Json[];
  readonly #final: { response: Json; events: Json[] };
  readonly #onEnd: (() => void)[] = [];

  constructor(request: Json, response: Json, events: Json[]) {
    const { input, background } = request;
    this.request = request;
    this.input = (typeof input === 'string' ? [{ role: 'user', content: input }] : (input ?? [])).map(keptItem);
    this.#final = { response, events };
    this.shown = background ? { ...response, ...NO_OUTCOME, status: 'queued' } : response;
    this.events = background
      ? ['created', 'queued'].map((name) => ({ type: `response.${name}`, response: this.shown }))
      : events;
  }

  get isRunning(): boolean {
    return this.shown.status === 'queued';
  }

  /** Gives the answer that the model had ready. */
  complete(): void {
    this.#end(this.#final.response, this.#final.events.slice(1));
  }

  fail(message: string, code = 'server_error'): void {
    const response = { ...this.shown, status: 'failed', error: { code, message } };
    this.#end(response, [{ type: 'response.failed', response }]);
  }

  cancel(): void {
    this.#end({ ...this.shown, status: 'cancelled' }, []);
  }

  framesAfter(sequenceNumber: number): string[] {
    return this.events
      .map((event, index) => namedEvent({ ...event, sequence_number: index }))
      .slice(sequenceNumber + 1);
  }

  /** Sends the later events, once there are any. */
  follow(response: ServerResponse, sequenceNumber: number): void {
    const send = (): void => void response.end(this.framesAfter(sequenceNumber).join(''));
    if (this.isRunning) this.#onEnd.push(send);
    else send();
  }

  #end(response: Json, events: Json[]): void {
    this.shown = response;
    this.events = [...this.events, ...events];
    for (const listener of this.#onEnd.splice(0)) listener();
  }
}

export class StoredResponses {
  readonly all = new Map<string, KeptResponse>();
  readonly #account: Account;

  constructor(account: Account) {
    this.#account = account;
  }

  add(request: Json, response: Json, events: Json[]): KeptResponse {
    const kept = new KeptResponse(request, response, events);
    if (request.store !== false || request.background) this.all.set(response.id, kept);
    if (this.all.size > MAX_KEPT) this.all.delete(this.all.keys().next().value as string);
    const conversation = this.#account.of(Conversations).all.get(request.conversation?.id ?? request.conversation);
    conversation?.items.push(...kept.input, ...response.output);
    return kept;
  }

  get(id: string): KeptResponse {
    const kept = this.all.get(id);
    demand(kept, `Response with id '${id}' not found.`, 404);
    return kept;
  }
}

const find = ({ params }: AccountRequest, account: Account) => account.of(StoredResponses).get(params.id ?? '');

export const STORED_RESPONSES: AccountRoutes = {
  'GET responses/:id'(request, account) {
    const kept = find(request, account);
    if (request.query.get('stream') !== 'true') return kept.shown;
    demand(kept.request.background && kept.request.stream, 'This response was not created with stream=true.');
    const after = Number(request.query.get('starting_after') ?? -1);
    const sentUpTo = Math.max(after, kept.events.length - 1);
    return {
      ...eventWire(kept.framesAfter(after)),
      follow: (response: ServerResponse) => kept.follow(response, sentUpTo),
    };
  },
  'DELETE responses/:id'(request, account) {
    const { id } = find(request, account).shown;
    account.of(StoredResponses).all.delete(id);
    return { id, object: 'response', deleted: true };
  },
  'POST responses/:id/cancel'(request, account) {
    const kept = find(request, account);
    demand(kept.request.background, 'Cannot cancel a synchronous response.');
    if (kept.isRunning) kept.cancel();
    demand(kept.shown.status === 'cancelled', `Cannot cancel a ${kept.shown.status} response.`);
    return kept.shown;
  },
  'GET responses/:id/input_items': (request, account) => pageOf(find(request, account).input, request.query),
};
