import { cleanLabel } from '../../../packages/base/text.ts';
import { isRecord, type Path, type Problem } from '../../../packages/config/problems.ts';

const DECIMAL = /^\d*\.?\d+(?:e[+-]?\d+)?$/i;

/** One mapping of a LiteLLM file. It remembers what was read, so that all the rest can be reported. */
export class Settings {
  readonly path: Path;
  readonly #values: Record<string, unknown>;
  readonly #unread: Set<string>;
  readonly #children: Settings[] = [];
  readonly #notes: Problem[] = [];

  constructor(values: Record<string, unknown>, path: Path = []) {
    this.path = path;
    this.#values = values;
    this.#unread = new Set(Object.keys(values).filter((key) => values[key] !== null));
  }

  keys(): string[] {
    return Object.keys(this.#values);
  }

  /** A value of another type stays unread. */
  #take<Value>(key: string, read: (value: unknown) => Value | undefined): Value | undefined {
    const value = Object.hasOwn(this.#values, key) ? read(this.#values[key]) : undefined;
    if (value !== undefined) this.#unread.delete(key);
    return value;
  }

  text(key: string): string | undefined {
    return this.#take(key, (value) =>
      typeof value === 'string' || typeof value === 'number' ? String(value) : undefined,
    );
  }

  /** Reads a number that is not negative. */
  number(key: string): number | undefined {
    return this.#take(key, (value) =>
      !Array.isArray(value) && DECIMAL.test(String(value)) ? Number(value) : undefined,
    );
  }

  texts(key: string): string[] | undefined {
    return this.#take(key, (value) =>
      Array.isArray(value) && value.every((item) => typeof item === 'string') ? value : undefined,
    );
  }

  /** An absent setting reads as empty. */
  section(key: string): Settings {
    return this.#child(this.#take(key, (value) => (isRecord(value) ? value : undefined)) ?? {}, [key]);
  }

  sections(key: string): Settings[] {
    const list = this.#take(key, (value): unknown[] | undefined => (Array.isArray(value) ? value : undefined)) ?? [];
    return list.flatMap((item, index) => {
      if (isRecord(item)) return [this.#child(item, [key, index])];
      this.#notes.push({ path: [...this.path, key, index], cause: 'not carried over: expected a mapping' });
      return [];
    });
  }

  #child(values: Record<string, unknown>, steps: Path): Settings {
    const child = new Settings(values, [...this.path, ...steps]);
    this.#children.push(child);
    return child;
  }

  /** Says what became of a setting, or of the whole mapping. */
  note(cause: string, key?: string): void {
    // Causes name models from the file, and end up in one-line comments.
    const oneLine = cause.split(' ').map(cleanLabel).join(' ');
    this.#notes.push({ path: key === undefined ? this.path : [...this.path, key], cause: oneLine });
  }

  /** Replaces all that would be said of this mapping and its parts. */
  leaveOut(reason: string, name = ''): void {
    this.#unread.clear();
    this.#children.length = 0;
    this.note(`${name && `"${name}" is `}left out: ${reason}`);
  }

  report(causeFor: (key: string) => string): Problem[] {
    const unread = [...this.#unread].map((key) => ({ path: [...this.path, key], cause: causeFor(key) }));
    return [...this.#notes, ...unread, ...this.#children.flatMap((child) => child.report(causeFor))];
  }
}

/** The first of several places that has a value. Every place counts as read. */
export function firstNumber(...places: [Settings, key: string][]): number | undefined {
  return places.map(([settings, key]) => settings.number(key)).find((value) => value !== undefined);
}
