import type { Json } from '../json.ts';
import { conversePrompt, messagesPrompt } from './claude-prompt.ts';
import { digestOf, type PromptBlock } from './claude-rules.ts';

const LOOK_BACK_BLOCKS = 20;
const CHARACTERS_PER_TOKEN = 4;
const OUTPUT_TOKENS = 100;

const tokensOf = (blocks: PromptBlock[]) =>
  blocks.reduce((sum, { content }) => sum + Math.ceil(content.length / CHARACTERS_PER_TOKEN), 0);

/**
 * The prompt cache of Claude and Nova, for a test that scripts a reply's `usage` with it. A marker writes an entry for
 * the prefix that it ends, and finds an entry only within the 20 blocks up to itself. No entry expires.
 */
export class PromptCache {
  readonly #entries = new Set<string>();
  readonly #minTokens: number;

  constructor(minTokens: number) {
    this.#minTokens = minTokens;
  }

  /** The usage of a request in Anthropic's format or in Converse's, in the same format. */
  usageOf(body: Json): object {
    const isConverse = body.inferenceConfig !== undefined;
    const { plain, read, written } = this.#serve(isConverse ? conversePrompt(body) : messagesPrompt(body));
    if (!isConverse) {
      return {
        input_tokens: plain,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
        output_tokens: OUTPUT_TOKENS,
      };
    }
    const totalTokens = plain + read + written + OUTPUT_TOKENS;
    return {
      inputTokens: plain,
      cacheReadInputTokens: read,
      cacheWriteInputTokens: written,
      outputTokens: OUTPUT_TOKENS,
      totalTokens,
    };
  }

  #serve(blocks: PromptBlock[]): { plain: number; read: number; written: number } {
    const marked = blocks
      .flatMap(({ marker }, index) => (marker ? [blocks.slice(0, index + 1)] : []))
      .filter((prefix) => tokensOf(prefix) >= this.#minTokens);
    const searched = marked.flatMap((prefix) =>
      prefix.slice(-LOOK_BACK_BLOCKS).map((_, back) => prefix.slice(0, prefix.length - back)),
    );
    const read = Math.max(0, ...searched.filter((prefix) => this.#entries.has(digestOf(prefix))).map(tokensOf));
    for (const prefix of marked) this.#entries.add(digestOf(prefix));
    const cached = tokensOf(marked.at(-1) ?? []);
    return { plain: tokensOf(blocks) - cached, read, written: cached - read };
  }
}
