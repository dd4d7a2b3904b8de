/**
 * OpenRouter wants its `reasoning_details` back unchanged, so they travel as the signature of a reasoning part.
 * A detail's text is replaced by its length there. The part holds the text, where data policies and holds can see it.
 */
import { isRecord, JsonNode } from '../../base/json/node.ts';
import type { Message, ReasoningPart, Signature } from '../neutral/request.ts';
import { unreadable } from '../shared/failures.ts';
import { MAX_BODY_BYTES, UnsupportedError } from '../wire.ts';

const OPENROUTER = 'openrouter';
const MAX_DETAILS = 1_024;
const MAX_MEMBERS = 16;
/** A signature is one string to the request's limits, so the values inside all of them have a limit of their own. */
const MAX_REQUEST_VALUES = 200_000;
/** Every value inside a list or an object follows one of these. */
const BEFORE_VALUE = /[,[{]/g;

type Detail = Record<string, unknown>;

function textMember({ type }: Detail): string {
  return type === 'reasoning.summary' ? 'summary' : 'text';
}

function lengthOf(detail: Detail): number {
  const length = detail[textMember(detail)];
  return typeof length === 'number' ? length : 0;
}

/** Details are flat, so nothing nested is kept. */
function flatCopy({ value }: JsonNode): Detail {
  const members = isRecord(value) ? Object.entries(value).slice(0, MAX_MEMBERS) : [];
  return Object.fromEntries(members.filter(([, member]) => member === null || typeof member !== 'object'));
}

/** A stream sends one text in many pieces, and its signature last. */
function continues(last: Detail, piece: Detail): boolean {
  const isText = piece.type === 'reasoning.text' || piece.type === 'reasoning.summary';
  return isText && last.type === piece.type && last.index === piece.index && !last.signature;
}

export class DetailCollector {
  #details: Detail[] = [];
  #keptLength = 0;

  /** Returns the text that they hold. */
  add(details: JsonNode, whole: boolean): string {
    let text = '';
    for (const node of details.asArray()) {
      const detail = flatCopy(node);
      const own = node.get(textMember(detail)).asString();
      if (own !== undefined) detail[textMember(detail)] = own.length;
      text += own ?? '';
      const last = this.#details.at(-1);
      if (!whole && last && continues(last, detail)) this.#merge(last, detail);
      else this.#append(detail);
    }
    return text;
  }

  /** The details since the last call, if there were any. */
  take(): Signature | undefined {
    if (this.#details.length === 0) return undefined;
    const value = JSON.stringify(this.#details);
    this.#details = [];
    return { issuer: OPENROUTER, value };
  }

  #merge(last: Detail, piece: Detail): void {
    last[textMember(last)] = lengthOf(last) + lengthOf(piece);
    for (const name of ['signature', 'format', 'id']) {
      if (!piece[name] || last[name]) continue;
      this.#keep(piece[name]);
      last[name] = piece[name];
    }
  }

  #append(detail: Detail): void {
    if (this.#details.length >= MAX_DETAILS) throw unreadable(`it has more than ${MAX_DETAILS} reasoning details`);
    this.#keep(detail);
    this.#details.push(detail);
  }

  #keep(value: unknown): void {
    this.#keptLength += JSON.stringify(value).length;
    if (this.#keptLength > MAX_BODY_BYTES) throw unreadable(`it is longer than ${MAX_BODY_BYTES} characters`);
  }
}

/** Throws `UnsupportedError` if a conversation's details would be too many to parse. */
export function checkDetailCount(messages: Message[]): void {
  let values = 0;
  for (const { parts } of messages) {
    for (const part of parts) {
      if (part.type !== 'reasoning' || part.signature?.issuer !== OPENROUTER) continue;
      for (const _ of part.signature.value.matchAll(BEFORE_VALUE)) {
        if (++values > MAX_REQUEST_VALUES)
          throw new UnsupportedError(`the reasoning details of a request may have ${MAX_REQUEST_VALUES} values in all`);
      }
    }
  }
}

/** The details as they were given. If the caller has changed the text, only those without text are still valid. */
export function detailsOf({ text, signature }: ReasoningPart): Detail[] {
  if (signature?.issuer !== OPENROUTER) return [];
  const details = JsonNode.tryParse(signature.value)?.asArray().slice(0, MAX_DETAILS).map(flatCopy) ?? [];
  const lengths = details.map(lengthOf);
  const isIntact =
    lengths.every((length) => length >= 0) && lengths.reduce((sum, each) => sum + each, 0) === text.length;
  let start = 0;
  return details.flatMap((detail): Detail[] => {
    const length = lengthOf(detail);
    if (detail[textMember(detail)] == null) return [detail];
    if (!isIntact && length !== 0) return [];
    start += length;
    return [{ ...detail, [textMember(detail)]: text.slice(start - length, start) }];
  });
}
