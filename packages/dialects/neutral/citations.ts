// Ties the sources that a provider cites to the text that they support. Positions count characters, not UTF-16 units.
import { unlessEmpty } from '../../base/json/write.ts';
import { type MapKey, mapKey } from '../../base/map-key.ts';
import type { AssistantPart, Citation, TextPart } from './request.ts';

/** An answer keeps this many citations, of this length in all. Further ones are left out, and its text stays whole. */
export const MAX_CITATIONS = 2_000;
const MAX_CITATIONS_LENGTH = 4 * 1024 * 1024;

const SECOND_HALF = /[\udc00-\udfff]/g;

/** The counts of a text's pieces add up, even where a piece ends inside a character. */
export function countCharacters(text: string): number {
  let count = text.length;
  SECOND_HALF.lastIndex = 0;
  while (SECOND_HALF.test(text)) count--;
  return count;
}

export interface TextRange {
  start: number;
  end: number;
}

/** Where a citation applies in a text of `length` characters, whatever the provider claimed. */
export function rangeOf({ start = 0, end = Infinity }: Citation, length: number): TextRange {
  const within = (position: number, least: number): number => Math.min(Math.max(Math.trunc(position), least), length);
  const first = within(start, 0);
  return { start: first, end: within(end, first) };
}

export function hasCitations(parts: AssistantPart[]): boolean {
  return parts.some((part) => part.type === 'text' && part.citations !== undefined);
}

/** The parts, without the citations that are beyond the bound. */
export function withBoundedCitations(parts: AssistantPart[]): AssistantPart[] {
  let room = MAX_CITATIONS;
  return parts.map((part) => {
    if (part.type !== 'text' || part.citations === undefined) return part;
    const kept = part.citations.slice(0, room);
    room -= kept.length;
    return { ...part, citations: unlessEmpty(kept) };
  });
}

/** A text part, and where it starts in the text of the whole answer. */
interface PlacedText {
  part: TextPart;
  start: number;
}

/** Follows an answer's text, and adds each citation to the part that it is about. `StreamEvent` explains the blocks. */
export class CitationPlacer {
  readonly #texts: PlacedText[] = [];
  readonly #known = new Set<MapKey>();
  /** Citations that came before their block's text. */
  readonly #early: Citation[] = [];
  /** Citations that reach to the end of the open block, each with the start of its part. */
  readonly #unended: [Citation, number][] = [];
  #length = 0;
  #blockStart = 0;
  #blockCount = 0;
  #keptLength = 0;

  /** Citations wait for the text of the open block. */
  get isWaiting(): boolean {
    return this.#early.length > 0;
  }

  /** Gives the waiting citations that this text has given a place. */
  addText(part: TextPart, text: string): Citation[] {
    if (this.#texts.at(-1)?.part !== part) this.#texts.push({ part, start: this.#length });
    this.#length += countCharacters(text);
    if (!this.isWaiting || text.trim() === '') return [];
    return this.#early.splice(0).filter((citation) => this.#attach(citation) === part);
  }

  endBlock(): void {
    for (const [citation, partStart] of this.#unended.splice(0)) citation.end = this.#length - partStart;
    this.#blockStart = this.#length;
    this.#blockCount++;
  }

  /** Gives the citation's part, unless it must wait or is left out. */
  place(citation: Citation): TextPart | undefined {
    if (!this.#admit(citation)) return undefined;
    if (this.#length > this.#blockStart) return this.#attach(citation);
    this.#early.push(citation);
    return undefined;
  }

  /** Some providers repeat their citations in every event. */
  #admit(citation: Citation): boolean {
    if (this.#known.size >= MAX_CITATIONS || this.#keptLength > MAX_CITATIONS_LENGTH) return false;
    const written = `${this.#blockCount} ${JSON.stringify(citation)}`;
    const key = mapKey(written);
    if (this.#known.has(key)) return false;
    this.#known.add(key);
    this.#keptLength += written.length;
    return this.#keptLength <= MAX_CITATIONS_LENGTH;
  }

  #attach(citation: Citation): TextPart {
    const position = this.#blockStart + Math.max(0, citation.start ?? 0);
    const { part, start } = this.#texts.findLast((text) => text.start <= position) as PlacedText;
    const end = citation.end === undefined ? undefined : this.#blockStart + citation.end - start;
    const placed = { ...citation, start: position - start, end };
    if (end === undefined) this.#unended.push([placed, start]);
    part.citations ??= [];
    part.citations.push(placed);
    return part;
  }
}

/** Adds citations whose positions count from the start of the answer's text. */
export function placeCitations(parts: AssistantPart[], citations: Iterable<Citation>): void {
  const placer = new CitationPlacer();
  for (const part of parts) if (part.type === 'text') placer.addText(part, part.text);
  for (const citation of citations) placer.place(citation);
}

/** Makes one part of neighbouring texts, as a stream does. A provider divides its text at citations, in mid-sentence. */
export function joinTexts(parts: AssistantPart[]): AssistantPart[] {
  const placer = new CitationPlacer();
  const joined: AssistantPart[] = [];
  for (const part of parts) {
    if (part.type !== 'text' || part.isRefusal) {
      joined.push(part);
      continue;
    }
    const last = joined.at(-1);
    const whole: TextPart = last?.type === 'text' && !last.isRefusal ? last : { type: 'text', text: '' };
    if (whole !== last) joined.push(whole);
    whole.text += part.text;
    placer.addText(whole, part.text);
    for (const citation of part.citations ?? []) placer.place(citation);
    placer.endBlock();
  }
  return joined;
}
