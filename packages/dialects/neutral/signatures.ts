import { portableToolId } from '../shared/tools.ts';
import type { Signature, ToolCallPart } from './request.ts';

/*
 * By default the gateway stores no conversations, so a signature travels with the caller, in a field that it sends back.
 * The mark tells a wrapped signature from one that the dialect's own vendor made.
 */
const MARK = 'tgsig1_';
const ID_MARK = `__${MARK}`;

/** The issuer of Gemini's signatures, in its own format and in OpenAI's. */
export const GEMINI = 'gemini';
/** Gemini refuses a step whose first call has no signature. This is Google's stand-in, for another model's calls. */
export const GEMINI_STAND_IN = 'skip_thought_signature_validator';

export function isWrapped(field: string | undefined): boolean {
  return field?.startsWith(MARK) === true;
}

/** Uses only letters, digits, `_` and `-`. Unsigned reasoning gets the bare mark. */
export function wrapSignature(signature: Signature | undefined): string {
  return MARK + (signature ? Buffer.from(`${signature.issuer}:${signature.value}`).toString('base64url') : '');
}

export function unwrapSignature(field: string | undefined, nativeIssuer: string): Signature | undefined {
  if (!field) return undefined;
  if (!isWrapped(field)) return { issuer: nativeIssuer, value: field };
  const text = Buffer.from(field.slice(MARK.length), 'base64url').toString();
  const colon = text.indexOf(':');
  return colon === -1 ? undefined : { issuer: text.slice(0, colon), value: text.slice(colon + 1) };
}

/** The id that the caller sees. It is the only field of a call that every client sends back. */
export function callerToolId({ id, signature }: ToolCallPart): string {
  return signature ? `${id}__${wrapSignature(signature)}` : id;
}

export function splitToolId(callerId: string): { id: string; signature?: Signature } {
  const mark = callerId.indexOf(ID_MARK);
  if (mark === -1) return { id: callerId };
  return { id: callerId.slice(0, mark), signature: unwrapSignature(callerId.slice(mark + 2), '') };
}

/** What must replace an id from another provider's turn, if anything. */
export function repairedToolId(callerId: string, accepted: RegExp): string | undefined {
  return accepted.test(callerId) && !callerId.includes(ID_MARK) ? undefined : portableToolId(splitToolId(callerId).id);
}
