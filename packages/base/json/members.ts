/** Takes a JSON object apart and joins it again, without parsing or changing its values. */
import { DEFAULT_LIMITS } from './limits.ts';
import { type Span, scanJson, skipSpace } from './scan.ts';

/** Each member's value as JSON bytes, in the order in which they are written. */
export type Members = Map<string, Buffer>;

/** The bytes must be a valid JSON object. */
export function splitObject(bytes: Buffer): Members {
  // In Latin-1 an offset into the text is an offset into the bytes.
  const text = bytes.toString('latin1');
  const { children } = scanJson(text, skipSpace(text, 0), DEFAULT_LIMITS);
  const members: Members = new Map();
  for (let index = 0; index < children.length; index += 2) {
    const key = children[index] as Span;
    const value = children[index + 1] as Span;
    members.set(JSON.parse(bytes.toString('utf8', key.start, key.end)), bytes.subarray(value.start, value.end));
  }
  return members;
}

export function joinObject(members: Members): Buffer {
  const pieces = [...members].flatMap(([name, value], index) => [
    Buffer.from(`${index === 0 ? '' : ','}${JSON.stringify(name)}:`),
    value,
  ]);
  return Buffer.concat([Buffer.from('{'), ...pieces, Buffer.from('}')]);
}

export function setMember(members: Members, name: string, value: unknown): void {
  members.set(name, Buffer.from(JSON.stringify(value)));
}
