import { gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { inputOf, inputsOf, setTranscriptionModel } from '../../dialects/realtime/settings.ts';
import type { Checked } from './calls.ts';
import type { Commit } from './input-audio.ts';
import { transcriptionModelOf } from './models.ts';
import { deferred, type SessionParts, Unfinished } from './parts.ts';
import { Transcriber, type Transcript } from './transcriber.ts';

/** After this, a turn's transcript is charged by the turn's length. */
const TRANSCRIPT_WAIT_MS = 120_000;
const MAX_AWAITED_TRANSCRIPTS = 256;

type End = (ended: Pick<Transcript, 'event' | 'errorCode'>) => void;

/** The transcripts of the caller's speech, which the vendor bills apart from its responses. */
export class Transcripts {
  readonly #parts: SessionParts;
  readonly #unfinished = new Unfinished();
  /** By item. One that was given up on stays, so that its late event is not charged again. */
  readonly #awaited = new Map<string, End>();
  #active: Transcriber | undefined;
  /** The latest to have been active. */
  #latest: Transcriber | undefined;
  /** The uncommitted turn whose words have begun to come. */
  #streamingId: string | undefined;
  /** The latest such turn to have been charged, whose late events cost nothing more. */
  #droppedId: string | undefined;

  constructor(parts: SessionParts) {
    this.#parts = parts;
  }

  get isOn(): boolean {
    return this.#active !== undefined;
  }

  /**
   * Checks the model that an update names, writes the vendor's name for it into the update, and holds money for the
   * sound that the vendor already has. Give the result to `confirm` or `abandon`. Throws `CallError`.
   */
  async prepare({ call, event, target }: Checked): Promise<Transcriber | undefined> {
    const session = event.get('session');
    const asked = inputsOf(session).find(({ transcription }) => transcription.present)?.transcription;
    const active = this.#active;
    if (asked === undefined) return active;
    const { path } = asked.get('model');
    const name = asked.get('model').asString() ?? active?.model.name;
    if (name === undefined)
      throw gatewayError('invalid_request', `\`${path}\` is required, so that the transcripts can be priced.`, {
        param: path,
      });
    const model = transcriptionModelOf(call, target, name, path);
    setTranscriptionModel(session, model.target.target.model);
    const promptBytes = Math.max(Buffer.byteLength(JSON.stringify(asked.value)), active?.promptBytes ?? 0);
    const isSame = active?.model.target === model.target && active.model.name === name;
    if (isSame && active.promptBytes === promptBytes) return active;
    const next = new Transcriber(this.#parts, this.#unfinished, model, promptBytes);
    await next.cover(this.#parts.audio.uncommittedSeconds);
    return next;
  }

  /** `session` is the vendor's echo. `prepared` is there if that answers an update of the caller's. */
  confirm(session: JsonNode, prepared = this.#active): void {
    const next = inputOf(session).transcription.value === null ? undefined : prepared;
    if (next?.model.target !== this.#active?.model.target) this.dropTurn();
    for (const other of [this.#active, prepared]) if (other !== next) other?.uncover();
    this.#active = next;
    this.#latest = next ?? this.#latest;
  }

  abandon(prepared: Transcriber | undefined): void {
    if (prepared !== this.#active) prepared?.uncover();
  }

  /** Edits the vendor's echo into what the caller asked for. */
  show(session: JsonNode): void {
    if (this.#active !== undefined) setTranscriptionModel(session, this.#active.model.name);
  }

  /** Call it before more sound is sent. Throws `CallError`. */
  async cover(moreSeconds: number): Promise<void> {
    if (this.#awaited.size >= MAX_AWAITED_TRANSCRIPTS)
      throw gatewayError('overloaded', `This session is waiting for ${MAX_AWAITED_TRANSCRIPTS} transcripts.`);
    await this.#active?.cover(this.#parts.audio.uncommittedSeconds + moreSeconds);
  }

  /** Some models send a turn's words while it is being spoken. */
  sawWords(event: JsonNode): void {
    const itemId = event.get('item_id').asString() ?? '';
    if (!this.#awaited.has(itemId) && itemId !== this.#droppedId) this.#streamingId = itemId;
  }

  /** The uncommitted sound will get no report. If the vendor has begun to transcribe it, it is charged by its length. */
  dropTurn(): void {
    const itemId = this.#streamingId;
    if (itemId === undefined) return;
    this.#streamingId = undefined;
    this.#droppedId = itemId;
    const seconds = this.#parts.audio.turnSeconds;
    this.#latest?.committed(seconds, Promise.resolve({ itemId, seconds }));
  }

  committed({ itemId, seconds }: Commit): void {
    this.#streamingId = undefined;
    if (this.#active === undefined) return;
    const ended = deferred<Transcript>();
    const end: End = (result) => {
      clearTimeout(timer);
      ended.resolve({ itemId, seconds, ...result });
    };
    const timer = setTimeout(end, TRANSCRIPT_WAIT_MS, {});
    this.#awaited.get(itemId)?.({});
    this.#awaited.set(itemId, end);
    this.#active.committed(seconds, ended.promise);
  }

  /** `errorCode` says that it failed. */
  ended(event: JsonNode, errorCode?: string): void {
    const itemId = event.get('item_id').asString() ?? '';
    const end = this.#awaited.get(itemId);
    this.#awaited.delete(itemId);
    if (itemId === this.#streamingId) this.#streamingId = undefined;
    if (end !== undefined) end({ event, errorCode });
    else if (errorCode !== undefined || itemId === this.#droppedId) return;
    else if (this.#latest === undefined) this.#parts.vendor.drop('transcribes unasked, with a model that has no price');
    else this.#unfinished.add(this.#latest.chargeUnheld({ itemId, seconds: 1, event }));
  }

  /** The vendor will say no more. */
  lose(): void {
    this.dropTurn();
    for (const end of this.#awaited.values()) end({});
    this.#awaited.clear();
  }

  /** Call it when no more sound can be committed. Resolves when every transcript has been settled. */
  close(): Promise<void> {
    this.dropTurn();
    this.#active?.uncover();
    return this.#unfinished.finished();
  }
}
