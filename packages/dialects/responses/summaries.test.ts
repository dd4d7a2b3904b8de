import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readRequest } from '../request/read.ts';
import { summaryItem } from './summaries.ts';

const inputOf = (input: unknown) =>
  JSON.parse(readRequest('responses', Buffer.from(JSON.stringify({ model: 'm', input })), {}).bytes.toString()).input;

describe("The gateway's summary", () => {
  it('comes back as a message with the same text, and changes no other item', () => {
    const text = fc.string({ unit: 'grapheme', minLength: 1 });
    const check = (summary: string, content: string): void => {
      const other = { role: 'user', content };
      const [before, message, after] = inputOf([other, summaryItem(summary), other]);
      expect([before, message.role, message.content.endsWith(`\n\n${summary}`), after]).toEqual([
        other,
        'user',
        true,
        other,
      ]);
    };
    fc.assert(fc.property(text, text, check), { seed: 20 });
  });

  it("is told from a vendor's item, and from text that only looks like it", () => {
    const input = [
      { type: 'compaction', encrypted_content: 'gAAAAtgsum1_' },
      { role: 'user', content: JSON.stringify(summaryItem('Hello')) },
    ];
    expect(inputOf(input)).toEqual(input);
  });
});
