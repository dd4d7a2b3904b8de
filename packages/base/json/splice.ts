import type { JsonNode } from './node.ts';
import type { Span } from './scan.ts';
import type { RawJson } from './write.ts';

interface Edit extends Span {
  text: string;
}

/** Changes a few values of a document and keeps every other byte. Nodes must come from its Latin-1 reading. */
export class Splice {
  readonly #bytes: Buffer;
  readonly #edits: Edit[] = [];
  /** By where each object starts. They become edits last, since a comma depends on all that an object loses. */
  readonly #removals = new Map<number, { spans: Span[]; doomed: boolean[] }>();
  /** The names of the members that were added, by where each object ends. */
  readonly #added = new Map<number, string[]>();

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  replace(node: JsonNode, text: RawJson): void {
    const { start, end } = node.span();
    this.#edits.push({ text, start, end });
  }

  /**
   * Replaces a member or adds it last. Of two values for one member, the first holds. An object that is added to must
   * keep one of its members, if it has any.
   */
  set(object: JsonNode, name: string, text: RawJson): void {
    const member = object.get(name);
    if (member.value !== undefined) {
      this.replace(member, text);
      return;
    }
    const end = object.span().end - 1;
    const added = this.#added.get(end) ?? [];
    if (added.includes(name)) return;
    this.#added.set(end, [...added, name]);
    const follows = object.members().length > 0 || added.length > 0;
    this.#edits.push({ text: `${follows ? ',' : ''}${JSON.stringify(name)}:${text}`, start: end, end });
  }

  /** Adds items at the end. An array that is added to must keep one of its items, if it has any. */
  append(array: JsonNode, text: RawJson): void {
    const end = array.span().end - 1;
    this.#edits.push({ text: array.get(0).value === undefined ? text : `,${text}`, start: end, end });
  }

  /** An object that loses nothing is not searched for in the text. */
  removeMembers(object: JsonNode, unwanted: (name: string) => boolean): void {
    if (!object.keys().some((name) => unwanted(name))) return;
    const members = object.members();
    const doomed = members.map(({ name }) => unwanted(name));
    const { start } = object.span();
    const earlier = this.#removals.get(start)?.doomed;
    this.#removals.set(start, {
      spans: members.map(({ key, value }) => ({ start: key.start, end: value.end })),
      doomed: doomed.map((isDoomed, index) => isDoomed || earlier?.[index] === true),
    });
  }

  /** Call this at most once for each array. */
  removeItems(array: JsonNode, unwanted: (item: JsonNode, index: number) => boolean): void {
    const items = array.asArray();
    const doomed = items.map(unwanted);
    if (doomed.includes(true))
      this.#remove(
        items.map((item) => item.span()),
        doomed,
      );
  }

  /** An edit is dropped if it lies inside something that was removed or replaced. */
  apply(): Buffer {
    for (const { spans, doomed } of this.#removals.values()) this.#remove(spans, doomed);
    this.#removals.clear();
    const edits = this.#outermostEdits();
    const growth = edits.reduce((sum, { start, end, text }) => sum + Buffer.byteLength(text) - (end - start), 0);
    const result = Buffer.allocUnsafe(this.#bytes.length + growth);
    let written = 0;
    let copied = 0;
    for (const { start, end, text } of edits) {
      written += this.#bytes.copy(result, written, copied, start);
      written += result.write(text, written);
      copied = end;
    }
    this.#bytes.copy(result, written, copied);
    return result;
  }

  #outermostEdits(): Edit[] {
    const kept: Edit[] = [];
    for (const edit of this.#edits.sort((one, other) => one.start - other.start)) {
      if (edit.start >= (kept.at(-1)?.end ?? 0)) kept.push(edit);
    }
    return kept;
  }

  /** Each goes with the comma after it, or after the last one kept, with the comma before it. */
  #remove(spans: Span[], doomed: boolean[]): void {
    const lastKept = doomed.lastIndexOf(false);
    spans.forEach(({ start, end }, index) => {
      if (!doomed[index]) return;
      if (index < lastKept) this.#edits.push({ start, end: (spans[index + 1] as Span).start, text: '' });
      else this.#edits.push({ start: spans[index - 1]?.end ?? start, end, text: '' });
    });
  }
}
