import { PassthroughRelay } from './relay.ts';

/** Turns a provider's own framing into server-sent events. It throws `AnswerError` after the events before the fault. */
export type Reframer = (chunk: Buffer) => Iterable<Buffer>;

/** Passes on a stream whose events are the caller's, but come in another framing. */
export class ReframedRelay extends PassthroughRelay {
  readonly #reframe: Reframer;

  constructor(reframe: Reframer, ...parts: ConstructorParameters<typeof PassthroughRelay>) {
    super(...parts);
    this.#reframe = reframe;
  }

  override push(chunk: Buffer): Buffer {
    const ready: Buffer[] = [];
    this.attempt(() => {
      for (const event of this.#reframe(chunk)) {
        ready.push(super.push(event));
        if (this.complete || this.failure) return;
      }
    });
    return Buffer.concat(ready);
  }
}
