const DIGEST_LENGTH = 10;

/** The longest that a placeholder can be: a name of 32 characters may gain 16 underscores. */
const MAX_LENGTH = 48 + DIGEST_LENGTH + 3;

const PLACEHOLDER = new RegExp(String.raw`\[[A-Z][A-Z\d_]{0,47}_[\da-f]{${DIGEST_LENGTH}}\]`, 'g');
const PLACEHOLDER_OR_MASK = new RegExp(String.raw`\[([A-Z][A-Z\d_]{0,47}?)(?:_[\da-f]{${DIGEST_LENGTH}})?\]`, 'g');
const UNFINISHED = /^\[(?:[A-Z]\w*)?$/;

export function maskOf(label: string): string {
  return `[${label}]`;
}

/** Whatever looks like the result of redaction, with its label as the first group. */
export function standIns(text: string): Iterable<RegExpExecArray> {
  return text.includes('[') ? text.matchAll(PLACEHOLDER_OR_MASK) : [];
}

/** The end of a text, if more text could make it a placeholder. */
export function unfinishedPlaceholder(text: string): string {
  const end = text.slice(-MAX_LENGTH);
  const tail = end.slice(Math.max(0, end.lastIndexOf('[')));
  return UNFINISHED.test(tail) ? tail : '';
}

export function escapedForJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/**
 * The values of one request, by placeholder. A placeholder is a keyed digest, not a count, so that it means the same
 * in every turn and on every replica: prompt caches keep working, and a stored conversation never gets another value.
 */
export class Vault {
  readonly #digest: (value: string) => string;
  readonly #values: Map<string, string>;

  constructor(digest: (value: string) => string, values: Iterable<[string, string]> = []) {
    this.#digest = digest;
    this.#values = new Map(values);
  }

  get values(): ReadonlyMap<string, string> {
    return this.#values;
  }

  get isEmpty(): boolean {
    return this.#values.size === 0;
  }

  placeholderFor(label: string, value: string): string {
    for (let digest = this.#digest(value); ; digest = this.#digest(digest)) {
      const placeholder = `[${label}_${digest.slice(0, DIGEST_LENGTH)}]`;
      if ((this.#values.get(placeholder) ?? value) !== value) continue;
      this.#values.set(placeholder, value);
      return placeholder;
    }
  }

  /** `write` gives a value as it must stand at an offset, or undefined to leave the placeholder there. */
  restore(text: string, write: (value: string, offset: number) => string | undefined): string {
    return text.replace(PLACEHOLDER, (placeholder: string, offset: number) => {
      const value = this.#values.get(placeholder);
      return (value && write(value, offset)) ?? placeholder;
    });
  }
}
