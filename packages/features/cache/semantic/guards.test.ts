import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { wilsonInterval } from '../../../base/intervals.ts';
import { objectionTo } from './guards.ts';

describe('the guards', () => {
  it.each([
    ['negations', 'Which plans include support?', "Which plans don't include support?"],
    ['negations', 'Ist das Büro geöffnet?', 'Ist das Büro nicht geöffnet?'],
    ['negations', 'A menu with fish but no nuts', 'A menu with nuts but no fish'],
    ['identifiers', 'A table for two', 'A table for 3'],
    ['identifiers', 'A table for one', 'A table for two'],
    ['identifiers', 'Round 1.5', 'Round 15'],
    ['identifiers', 'Square -5', 'Square 5'],
    ['identifiers', 'What is 7 - 2?', 'What is 2 - 7?'],
    ['identifiers', 'Is it $40?', 'Is it €40?'],
    ['identifiers', 'Where is order ab-12?', 'Where is order AB-12?'],
    ['identifiers', 'Write to [EMAIL_3fa9c2d1b0]', 'Write to [EMAIL_3fa9c2d1b1]'],
    ['identifiers', 'Translate "good night"', 'Translate "good knight"'],
    ['identifiers', '東京の天気は?', '大阪の天気は?'],
    ['dates', 'Are you open on Monday?', 'are you open on friday?'],
    ['dates', 'Is it warm in May?', 'Is it warm?'],
    ['dates', 'Wake me at 3 pm', 'Wake me at three am'],
    ['names', 'Alice needs a badge', 'Robert needs a badge'],
    ['names', 'Flights from Oslo to Rome', 'Flights from Rome to Oslo'],
    ['names', 'Tax rules in the US', 'Tax rules in the UK'],
    ['opposites', 'How do I lock my card?', 'How do I unlock my card?'],
    ['opposites', 'Stretch before running?', 'Stretch after running?'],
    ['question word', 'When was it signed?', 'Where was it signed?'],
    ['swapped word', 'weather in paris', 'weather in london'],
    ['qualifier', 'What does a ticket cost?', 'What does a return ticket cost?'],
    ['qualifier', 'Back up a phone', 'Back up a phone automatically'],
    ['opposites', 'Did it go through?', 'Will it go through?'],
    ['swapped roles', 'Pay from savings to checking', 'Pay to savings from checking'],
    ['swapped roles', 'How many ounces are in a pound?', 'How many pounds are in an ounce?'],
    ['swapped roles', 'Convert miles to kilometres', 'Convert kilometres to miles'],
  ])('object to the %s of "%s" and "%s"', (guard, one, other) => {
    expect([objectionTo(one, other), objectionTo(other, one)]).toEqual([guard, guard]);
  });

  it.each([
    ['How do I reset my password?', 'How can I reset my password, please?'],
    ['What is the capital of France?', "what's the capital city of france"],
    ['What is the capital of France?', 'Which city is the capital of France?'],
    ['Book a table for 2 on Friday', 'Please book a table for two on Friday.'],
    ["I can't sign in", 'I cannot sign in'],
    ['How do I delete my account?', 'How can I remove my account?'],
    ['Where is order 48213?', 'Could you tell me where order 48213 is?'],
    ['What is a constructor?', 'Explain what a constructor is'],
  ])('let "%s" answer "%s"', (one, other) => {
    expect(objectionTo(one, other)).toBeUndefined();
  });

  it('let any text answer itself, and no text answer one with another number', () => {
    const texts = fc.oneof(fc.string({ unit: 'grapheme' }), fc.lorem({ mode: 'sentences' }), fc.json());
    const property = fc.property(texts, fc.nat(), fc.integer({ min: 1 }), (text, number, step) => {
      expect(objectionTo(text, text)).toBeUndefined();
      expect(objectionTo(`${text} ${number}`, `${text} ${number + step}`)).toBe('identifiers');
    });
    fc.assert(property, { seed: 10, numRuns: 100 });
  });
});

it("gives Wilson's interval", () => {
  const some = wilsonInterval(10, 100);
  const none = wilsonInterval(0, 50);
  expect([some.low, some.high, none.low, none.high].map((bound) => bound.toFixed(4))).toEqual([
    '0.0552',
    '0.1744',
    '0.0000',
    '0.0713',
  ]);
});
