import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { embed, unlessEmpty } from '../../base/json/write.ts';
import { countCharacters, rangeOf, type TextRange } from '../neutral/citations.ts';
import type { Citation, TextPart } from '../neutral/request.ts';
import { isWrapped, wrapSignature } from '../neutral/signatures.ts';
import { onOneLine } from '../shared/sse.ts';

/** It applies to the whole of its block. */
export function readCitation(citation: JsonNode): Citation {
  return {
    url: citation.get('url').asString() ?? citation.get('source').asString(),
    title: citation.get('title').asString() ?? citation.get('document_title').asString(),
    quote: citation.get('cited_text').asString(),
    original: { dialect: 'messages', json: onOneLine(citation) ?? 'null' },
  };
}

/** Only Anthropic can make an `encrypted_index`, so another vendor's citation gets the gateway's mark in its place. */
export function writeCitation({ url = '', title, quote = '', original }: Citation): unknown {
  if (original?.dialect === 'messages') return embed(original.json);
  const encrypted_index = wrapSignature(undefined);
  return { type: 'web_search_result_location', url, title: title ?? url, cited_text: quote, encrypted_index };
}

function isForeign(citation: JsonNode): boolean {
  return isWrapped(citation.get('encrypted_index').asString());
}

/** Takes other vendors' citations out of a block of a history, since Anthropic would fail to decrypt them. */
export function removeForeignCitations(splice: Splice, block: JsonNode): void {
  const citations = block.get('citations').asArray();
  if (!citations.some(isForeign)) return;
  if (citations.every(isForeign)) splice.removeMembers(block, (name) => name === 'citations');
  else splice.removeItems(block.get('citations'), isForeign);
}

interface Passage extends TextRange {
  citations: Citation[];
}

/** In order. Citations that overlap share a passage, and one without an extent covers the whole text. */
function citedPassages(citations: Citation[], length: number): Passage[] {
  const passages: Passage[] = [];
  const ranged = citations.map((citation) => {
    const { start, end } = rangeOf(citation, length);
    return start < end ? { start, end, citation } : { start: 0, end: length, citation };
  });
  for (const { start, end, citation } of ranged.sort((one, other) => one.start - other.start)) {
    const last = passages.at(-1);
    if (last === undefined || start >= last.end) passages.push({ start, end, citations: [citation] });
    else {
      last.end = Math.max(last.end, end);
      last.citations.push(citation);
    }
  }
  return passages;
}

/** Hands out a text from its start, up to positions that count characters. */
function cutter(text: string): (end: number) => string {
  let position = 0;
  let offset = 0;
  return (end) => {
    const start = offset;
    for (; position < end && offset < text.length; position++)
      offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
    return text.slice(start, offset);
  };
}

/** A citation covers a whole block, so a text is divided where its cited passages start and end. */
export function writeTextBlocks({ text, citations }: TextPart): object[] {
  if (citations === undefined) return [{ type: 'text', text }];
  const blocks: { text: string; citations: Citation[] }[] = [];
  let isLastBlank = false;
  const add = (piece: string, cited: Citation[]): void => {
    const last = blocks.at(-1);
    const isBlank = piece.trim() === '';
    // Anthropic refuses a blank block in a history.
    if (last !== undefined && (isBlank || isLastBlank)) {
      last.text += piece;
      last.citations.push(...cited);
    } else blocks.push({ text: piece, citations: cited });
    isLastBlank = isBlank && (last === undefined || isLastBlank);
  };
  const upTo = cutter(text);
  for (const passage of citedPassages(citations, countCharacters(text))) {
    add(upTo(passage.start), []);
    add(upTo(passage.end), passage.citations);
  }
  add(upTo(Infinity), []);
  return blocks.map((block) => ({
    type: 'text',
    text: block.text,
    citations: unlessEmpty(block.citations.map(writeCitation)),
  }));
}
