/** Sends the requests of a `BatchedRequest`, and gives their answers to the attempt as one response. */
import type { Dispatcher } from 'undici';
import type { BatchedRequest } from '../../dialects/embeddings/batched.ts';
import { headerValue } from '../../dialects/shared/headers.ts';
import { MAX_BODY_BYTES, type UpstreamRequest } from '../../dialects/wire.ts';
import { post, type UpstreamBreak, UpstreamResponse } from './response.ts';

/** More would soon meet a provider's limit on requests a minute. */
const MAX_OPEN_REQUESTS = 8;

/** Tells its owner when the request begins to leave. */
class BatchResponse extends UpstreamResponse {
  onReached: (() => void) | undefined;

  override onRequestStart(controller: Dispatcher.DispatchController): void {
    super.onRequestStart(controller);
    if (this.wasReached) this.onReached?.();
  }
}

export class Batches {
  readonly #dispatcher: Dispatcher;
  readonly #request: BatchedRequest;
  readonly #whole: UpstreamResponse;
  readonly #open = new Set<UpstreamResponse>();
  readonly #answers: Buffer[][] = [];
  #next = 0;
  #bytes = 0;
  #isOver = false;

  /** The deadline of `whole`, or its abort, ends every batch. */
  constructor(dispatcher: Dispatcher, request: BatchedRequest, whole: UpstreamResponse) {
    this.#dispatcher = dispatcher;
    this.#request = request;
    this.#whole = whole;
    whole.onOver = () => this.#stop();
    void this.#run();
  }

  /** The provider has billed a part, even if the whole has failed. */
  get isPartlyAnswered(): boolean {
    return this.#answers.length > 0;
  }

  async #run(): Promise<void> {
    // The first goes alone, so that a wrong model or key is refused once and costs nothing.
    await this.#sendNext();
    await Promise.all(Array.from({ length: MAX_OPEN_REQUESTS }, () => this.#sendRest()));
    if (this.#isOver) return;
    const items = this.#answers.flatMap((answer, index) => [Buffer.from(index === 0 ? '[' : ','), ...answer]);
    this.#whole.fill(200, Buffer.concat([...items, Buffer.from(']')]));
  }

  async #sendRest(): Promise<void> {
    while (!this.#isOver && this.#next < this.#request.batches.length) await this.#sendNext();
  }

  async #sendNext(): Promise<void> {
    const index = this.#next++;
    const response = new BatchResponse();
    response.onReached = () => {
      this.#whole.wasReached = true;
    };
    this.#open.add(response);
    try {
      post(this.#dispatcher, this.#request.batches[index] as UpstreamRequest, response);
      this.#take(index, response, await response.whole());
    } catch (error) {
      const { reason = 'dropped', message } = error as UpstreamBreak;
      this.#whole.abort(reason, message);
    } finally {
      this.#open.delete(response);
    }
  }

  #take(index: number, { status, headers }: UpstreamResponse, body: Buffer): void {
    if (this.#isOver) return;
    if (status >= 300) {
      this.#whole.fill(status, body);
      this.#whole.headers = headers;
      return;
    }
    const tokens = /^\d{1,9}$/.exec(headerValue(headers, this.#request.tokensHeader ?? '') ?? '')?.[0];
    this.#answers[index] = [Buffer.from(`{"tokens":${Number(tokens ?? 0)},"answer":`), body, Buffer.from('}')];
    this.#bytes += body.length;
    if (this.#bytes > MAX_BODY_BYTES) this.#whole.abort('too_large', `the answer is over ${MAX_BODY_BYTES} bytes`);
  }

  #stop(): void {
    this.#isOver = true;
    for (const response of this.#open) response.abort('cancelled');
  }
}
