import { closingQuote } from '../../base/json/scan.ts';

const QUOTE = 0x22;
const COLON = 0x3a;

function countWrittenKeys(text: string): number {
  let keys = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === COLON) keys++;
  }
  return keys;
}

function countParsedKeys(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const members = Array.isArray(value) ? value : Object.values(value);
  let keys = members === value ? 0 : members.length;
  for (const member of members) keys += countParsedKeys(member);
  return keys;
}

/** Whether `JSON.parse`, which made `value` from `text`, dropped a member for a later one. Other parsers keep the first. */
export function hasRepeatedKey(text: string, value: unknown): boolean {
  return countWrittenKeys(text) !== countParsedKeys(value);
}
