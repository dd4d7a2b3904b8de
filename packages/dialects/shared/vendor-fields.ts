/** The fields of a vendor's error that clients act on, beside its message and its code. */
import { isRecord, JsonNode } from '../../base/json/node.ts';
import type { ProviderConfig } from '../../config/schema/providers.ts';
import { scrubForTenant } from './account-details.ts';

type Fields = Record<string, unknown>;

/** These are Anthropic's, OpenRouter's, Azure's content filter's and OpenAI's. Google's `details` is a list, and stays out. */
const OBJECT_FIELDS = ['details', 'metadata', 'innererror', 'misalignment'];

/** These are Groq's and llama.cpp's. */
const PLAIN_FIELDS = ['failed_generation', 'n_prompt_tokens', 'n_ctx'];

/** A value under such a name is about the operator's account, whatever it looks like. */
const ACCOUNT_KEY =
  /org|project|account|workspace|team|user|key|byok|secret|auth|header|bill|quota|limit|credit|balance|spend|cost/i;

const MAX_DEPTH = 5;
const MAX_VALUES = 64;
const MAX_KEY_LENGTH = 64;
const MAX_TEXT_LENGTH = 2_000;
const MAX_TOTAL_LENGTH = 6_000;

/** A larger number may be an account's. */
const MAX_NUMBER = 1e9;

export function readVendorFields(error: JsonNode): Fields | undefined {
  const names = [
    ...OBJECT_FIELDS.filter((name) => isRecord(error.get(name).value)),
    ...PLAIN_FIELDS.filter((name) => error.get(name).present),
  ];
  return names.length === 0 ? undefined : Object.fromEntries(names.map((name) => [name, error.get(name).value]));
}

/** Copies as much of a value as fits the bounds, without the account's details. */
class ScrubbedCopy {
  readonly #provider: ProviderConfig;
  #valuesLeft = MAX_VALUES;
  #lengthLeft = MAX_TOTAL_LENGTH;

  constructor(provider: ProviderConfig) {
    this.#provider = provider;
  }

  of(value: unknown, depth: number): unknown {
    if (depth > MAX_DEPTH || this.#valuesLeft-- <= 0) return undefined;
    if (typeof value === 'string') return this.#text(value, MAX_TEXT_LENGTH);
    if (typeof value === 'number') return Math.abs(value) < MAX_NUMBER ? value : undefined;
    if (isRecord(value)) return this.record(value, depth);
    if (!Array.isArray(value)) return value;
    const items = value.slice(0, MAX_VALUES).map((item) => this.of(item, depth + 1));
    return items.filter((item) => item !== undefined);
  }

  record(value: Fields, depth: number): Fields {
    const keys = Object.keys(value).slice(0, MAX_VALUES);
    const entries = keys.flatMap((key) => {
      if (ACCOUNT_KEY.test(key)) return [];
      const copy = key === 'raw' ? this.#raw(value[key], depth + 1) : this.of(value[key], depth + 1);
      return copy === undefined ? [] : [[scrubForTenant(key, this.#provider, MAX_KEY_LENGTH), copy]];
    });
    return Object.fromEntries(entries);
  }

  /** OpenRouter gives the upstream vendor's body as a string, which clients parse. So it must stay JSON. */
  #raw(value: unknown, depth: number): unknown {
    const parsed = typeof value === 'string' ? JsonNode.tryParse(value) : undefined;
    return parsed === undefined ? this.of(value, depth) : JSON.stringify(this.of(parsed.value, depth));
  }

  #text(text: string, maxLength: number): string {
    const scrubbed = scrubForTenant(text, this.#provider, Math.max(0, Math.min(maxLength, this.#lengthLeft)));
    this.#lengthLeft -= scrubbed.length;
    return scrubbed;
  }
}

export function scrubVendorFields(fields: Fields, provider: ProviderConfig): Fields {
  return new ScrubbedCopy(provider).record(fields, 0);
}
