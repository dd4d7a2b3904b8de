/** Valid JSON text, kept as text so that big integers and key order survive. */
export type RawJson = string;

class Embedded {
  readonly text: RawJson;

  constructor(text: RawJson) {
    this.text = text;
  }
}

/** Marks JSON text for `writeJson` to copy as it is. */
export function embed(text: RawJson | undefined): unknown {
  return text === undefined ? undefined : new Embedded(text);
}

/** `JSON.stringify` for plain data that may hold `embed` values. */
export function writeJson(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (value instanceof Embedded) return value.text;
  if (Array.isArray(value)) return `[${value.map(writeJson).join(',')}]`;
  let members = '';
  for (const [key, member] of Object.entries(value)) {
    if (member !== undefined) members += `${members === '' ? '' : ','}${JSON.stringify(key)}:${writeJson(member)}`;
  }
  return `{${members}}`;
}

/** Leaves out an empty value, since providers refuse some fields when they are empty. */
export function unlessEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}
