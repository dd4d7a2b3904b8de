// Puts the objects of one answer on record as its tenant's, before the caller can learn their ids.
import { JsonNode } from '../../base/json/node.ts';
import type { Logger } from '../../base/logger.ts';
import { groupOfKind, type NotedObject, nameOfObject, OBJECTS_NOTE } from '../../contracts/objects.ts';
import { errorEvent } from '../../dialects/errors.ts';
import { SentEvents } from '../../dialects/shared/sent-events.ts';
import { parseEvent } from '../../dialects/shared/sse.ts';
import type { Bytes } from '../../dialects/wire.ts';
import type { ModelCall } from '../../pipeline/call.ts';
import type { AnswerReader, ShownObject } from '../../pipeline/objects/made.ts';
import { notesOf } from '../../pipeline/objects/notes.ts';
import { conversationKeyOf } from '../../pipeline/objects/objects.ts';
import type { Owners } from '../../pipeline/objects/owners.ts';
import { type Answer, type AnswerStream, derivedStream, type Outcome, type ServedBy } from '../../pipeline/outcome.ts';
import { logUnavailable } from '../../pipeline/refusals.ts';
import { conversationOf } from './continuity.ts';

const MAX_OBJECTS_IN_AN_ANSWER = 10_000;

export interface Recording {
  call: ModelCall;
  servedBy: ServedBy;
  reader: AnswerReader;
  /** The names of the objects that the request named and that are not its tenant's. */
  foreignNames: ReadonlySet<string>;
}

export class Recorder {
  readonly #owners: Owners;
  readonly #logger: Logger;
  readonly #recording: Recording;
  readonly #names = new Set<string>();

  constructor(owners: Owners, logger: Logger, recording: Recording) {
    this.#owners = owners;
    this.#logger = logger;
    this.#recording = recording;
  }

  async pass(answer: Answer): Promise<Outcome['answer']> {
    if ('stream' in answer) return { stream: this.#passStream(answer.stream) };
    const text = answer.body.toString();
    const objects = this.#recording.reader.notable.test(text) ? this.#newObjectsIn(text) : [];
    return (await this.#record(objects)) ? answer : { error: logUnavailable() };
  }

  #passStream(source: AnswerStream): AnswerStream {
    let wasWithheld = false;
    const result = {
      get failed(): boolean {
        return wasWithheld || source.failed;
      },
      get wasCut(): boolean | undefined {
        return source.wasCut;
      },
    };
    const recorder = this;
    return derivedStream(result, async function* () {
      const sent = new SentEvents();
      for await (const chunk of source) {
        const objects = recorder.#newObjectsInEvents(chunk);
        wasWithheld = objects.length > 0 && !(await recorder.#record(objects));
        if (wasWithheld) break;
        yield sent.note(chunk);
      }
      if (wasWithheld) yield errorEvent(recorder.#recording.call.request.dialect, logUnavailable(), sent);
    });
  }

  /** A relay hands out only whole events. */
  #newObjectsInEvents(chunk: Bytes): NotedObject[] {
    const { notable } = this.#recording.reader;
    const text = chunk.toString();
    if (!notable.test(text)) return [];
    return text
      .split('\n\n')
      .flatMap((event) => (notable.test(event) ? this.#newObjectsIn(parseEvent(event).data) : []));
  }

  #newObjectsIn(text: string): NotedObject[] {
    const json = JsonNode.tryParse(text);
    return json === undefined ? [] : this.#recording.reader.objectsIn(json).flatMap((object) => this.#claim(object));
  }

  /**
   * An echo of a foreign id makes nothing the tenant's. A stored conversation can bring a container back unnamed, so the
   * use of a foreign one goes on record too.
   */
  #claim({ kind, id, containerId }: ShownObject): NotedObject[] {
    const { call, servedBy, foreignNames } = this.#recording;
    const provider = servedBy.target.providerName;
    const { requestId, tenant } = call.labels;
    const name = nameOfObject(id);
    const isMade = !foreignNames.has(name) && !(containerId && foreignNames.has(nameOfObject(containerId)));
    const claim = { name, kind, tenant, provider, isMade };
    // Each turn puts its conversation on record again, so that a cell which has dropped it can follow its size once more.
    const isKnown = this.#names.has(name) || (kind !== 'conversation' && this.#owners.has(claim));
    if ((!isMade && kind !== 'container') || isKnown || this.#names.size > MAX_OBJECTS_IN_AN_ANSWER) return [];
    this.#names.add(name);
    if (this.#names.size > MAX_OBJECTS_IN_AN_ANSWER) {
      this.#logger.warn({ requestId, provider }, 'an answer has too many objects, and the rest will count as foreign');
      return [];
    }
    // Only the cell knows whether an earlier turn, perhaps at another replica, used this container while it was foreign.
    const mayBeEcho = kind === 'container' && isMade && call.request.providerState !== undefined;
    if (!mayBeEcho) this.#owners.remember(name, [claim]);
    return [{ kind, id, isMade }];
  }

  /** Says whether the answer may go on. */
  async #record(objects: NotedObject[]): Promise<boolean> {
    const { call, servedBy } = this.#recording;
    const conversation = conversationOf(call.request);
    const hasResponse = objects.some(({ kind }) => groupOfKind(kind) === 'response');
    const sizes = {
      heldTokens: servedBy.heldTokens,
      ...(conversation && { conversation: conversationKeyOf(conversation), seenTokens: call.storedTokens }),
    };
    const details = notesOf(servedBy.target.providerName, objects, hasResponse ? sizes : undefined);
    const notes = details.map((each) => call.meter.note(OBJECTS_NOTE, each));
    return (await Promise.all(notes)).every(Boolean);
  }
}
