import fc from 'fast-check';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, it } from 'vitest';
import { tokensOfText, tokensOfWritten } from './token-estimate.ts';

describe("A piece's estimated tokens", () => {
  it.each([
    'It was a bright cold morning, and the ledger had not yet been opened. ',
    '{"id":17,"v":[3,1,4,1,5]},',
    'for (let at = 0; at < end; at++) sum += list[at].cost;\n',
  ])('are near what a tokenizer makes of %j', (line) => {
    const text = line.repeat(10);
    expect(tokensOfText(text) / countTokens(text)).toBeGreaterThan(0.85);
    expect(tokensOfText(text) / countTokens(text)).toBeLessThan(1.3);
  });

  it('are the same for a text and for its JSON', () => {
    const agree = (text) => {
      const written = Buffer.from(JSON.stringify(text)).toString('latin1');
      expect(tokensOfWritten(written, 1, written.length - 1)).toBe(tokensOfText(text));
    };
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit: 'binary-ascii' }), fc.stringMatching(/^[a,"\\\nяñ語 ]*$/)), agree),
      { seed: 16 },
    );
  });
});
