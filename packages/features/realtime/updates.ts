import { gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { type Fields, nodeOf } from '../../dialects/realtime/client-events.ts';
import { writeServerEvent } from '../../dialects/realtime/server-events.ts';
import {
  inputOf,
  NO_SELF_START,
  quietingUpdate,
  setSelfStart,
  startsByItself,
} from '../../dialects/realtime/settings.ts';
import type { Checked } from './calls.ts';
import { checkModel } from './models.ts';
import type { SessionParts } from './parts.ts';
import type { Transcriber } from './transcriber.ts';
import type { Transcripts } from './transcripts.ts';
import { ofType } from './vendor-socket.ts';

/** An update that the vendor has yet to answer. The caller never sees the answer to one of the gateway's own. */
type Pending = 'own' | { asked: JsonNode; transcriber: Transcriber | undefined };

/** Changes a session's settings, so that the vendor never starts anything by itself and the caller cannot tell. */
export class Updates {
  readonly #parts: SessionParts;
  readonly #transcripts: Transcripts;
  /** The session begins with the answer to the update that the connector sent. */
  #pending: Pending | undefined = 'own';

  constructor(parts: SessionParts, transcripts: Transcripts) {
    this.#parts = parts;
    this.#transcripts = transcripts;
  }

  /** Resolves when the vendor has answered, so that later events meet settings that are known. Throws `CallError`. */
  async update(checked: Checked): Promise<void> {
    const { vendor, errors, settings } = this.#parts;
    const { call, event, target } = checked;
    const session = event.get('session');
    checkModel(session.get('model'), call, target, settings.session);
    delete (session.value as Fields).model;
    const asked = nodeOf(session.value as Fields);
    setSelfStart(session, NO_SELF_START);
    const transcriber = await this.#transcripts.prepare(checked);
    this.#pending = { asked, transcriber };
    const reply = await vendor.ask(event.value as Fields, ofType('session.updated'));
    this.#pending = undefined;
    this.#transcripts.abandon(transcriber);
    errors.throwUnlessAnswered(reply);
  }

  /** A vendor may go back to its defaults for what an update leaves out. Says whether the session can go on. */
  async keepQuiet(): Promise<boolean> {
    const { vendor, settings } = this.#parts;
    if (this.#isQuiet()) return true;
    this.#pending = 'own';
    await vendor.ask(quietingUpdate(settings.session, this.#transcripts.isOn), ofType('session.updated'));
    this.#pending = undefined;
    if (this.#isQuiet()) return true;
    const message = `The provider "${vendor.target.providerName}" would start work that no money is held for.`;
    this.#parts.end(gatewayError('provider_stream_failed', message));
    return false;
  }

  created(event: JsonNode): void {
    this.#parts.settings.begin(event.get('session'));
    this.#show(event);
  }

  updated(event: JsonNode): void {
    const session = event.get('session');
    const pending = this.#pending;
    this.#pending = undefined;
    if (pending === undefined && this.#changesTranscriber(session))
      return void this.#parts.vendor.drop('changed to a transcription model that no money is held for');
    const { asked, transcriber } = (pending !== 'own' && pending) || {};
    this.#parts.settings.confirm(session, asked);
    this.#transcripts.confirm(session, transcriber);
    if (pending !== 'own') this.#show(event);
  }

  /** A vendor may yet apply an update that it seemed to have refused. */
  #changesTranscriber(session: JsonNode): boolean {
    const modelOf = (settings: JsonNode): unknown => inputOf(settings).transcription.get('model').value;
    return modelOf(session) !== undefined && modelOf(session) !== modelOf(this.#parts.settings.session);
  }

  #isQuiet(): boolean {
    const { session } = this.#parts.settings;
    return !startsByItself(session) && (this.#transcripts.isOn || !inputOf(session).transcription.present);
  }

  #show(event: JsonNode): void {
    this.#parts.settings.show(event.get('session'));
    this.#transcripts.show(event.get('session'));
    this.#parts.outbox.push(writeServerEvent(event));
  }
}
