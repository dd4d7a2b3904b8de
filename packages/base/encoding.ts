import { isUtf8 } from 'node:buffer';
import { TextDecoder } from 'node:util';
import Encoding from 'encoding-japanese';

/** The library's names for the two byte orders, and `TextDecoder`'s. */
const UTF16_LABELS: Record<string, string> = { UTF16LE: 'utf-16le', UTF16BE: 'utf-16be' };

/** A byte-order mark or a first character tells UTF-16. A zero byte further on is damage to one line of UTF-8. */
const FIRST_CHARACTER_BYTES = 2;

function utf16LabelOf(bytes: Buffer): string | undefined {
  return UTF16_LABELS[String(Encoding.detect(bytes.subarray(0, FIRST_CHARACTER_BYTES), Object.keys(UTF16_LABELS)))];
}

/** Makes a strict decoder for a file of UTF-8 or UTF-16, with or without a byte-order mark, from its first bytes. */
export function unicodeDecoder(start: Buffer): TextDecoder {
  return new TextDecoder(utf16LabelOf(start) ?? 'utf-8', { fatal: true });
}

/**
 * Decodes a whole file as spreadsheets save one, in Unicode or in Windows-1252. A binary file gives undefined.
 * Node validates the UTF-8, because the library rejects valid text that holds an escape character.
 */
export function decodeSpreadsheet(bytes: Buffer): string | undefined {
  const utf16 = utf16LabelOf(bytes);
  if (utf16 === undefined && bytes.includes(0)) return undefined;
  const decoder = new TextDecoder(utf16 ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252'));
  // Unless it streams, Node 20.20 reads Windows-1252 as Latin-1, which has no euro sign and no curly quotes.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
