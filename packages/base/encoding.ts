import { TextDecoder } from 'node:util';
import Encoding from 'encoding-japanese';

/** The library's names, in the order in which it tries them, and `TextDecoder`'s. */
const LABELS: Record<string, string> = { UTF16LE: 'utf-16le', UTF16BE: 'utf-16be', UTF8: 'utf-8' };

/** A byte-order mark or a first character tells UTF-16. A zero byte further on is damage to one line of UTF-8. */
const FIRST_CHARACTER_BYTES = 2;

function labelOf(sample: Buffer, otherwise: string): string {
  return LABELS[String(Encoding.detect(sample, Object.keys(LABELS)))] ?? otherwise;
}

/** A strict decoder for a file of UTF-8 or UTF-16, with or without a byte-order mark, that starts with these bytes. */
export function unicodeDecoder(start: Buffer): TextDecoder {
  return new TextDecoder(labelOf(start.subarray(0, FIRST_CHARACTER_BYTES), 'utf-8'), { fatal: true });
}

/** Decodes a whole file as spreadsheets save one: in Unicode or in Windows-1252. */
export function decodeSpreadsheet(bytes: Buffer): string {
  return new TextDecoder(labelOf(bytes, 'windows-1252')).decode(bytes);
}
