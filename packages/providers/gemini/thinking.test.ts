import { expect, it } from 'vitest';
import type { Reasoning } from '../../dialects/neutral/request.ts';
import { profileOf } from '../../profiles/index.ts';
import { thinkingConfig } from './thinking.ts';

const on = (fields: object): Reasoning => ({ enabled: true, ...fields });
const off = { enabled: false };
const includeThoughts = true;

it.each([
  ['gemini-2.5-flash', on({ effort: 'low' }), 8_000, { includeThoughts, thinkingBudget: 2_048 }, false],
  ['gemini-2.5-flash', on({ budgetTokens: 50_000 }), 60_000, { includeThoughts, thinkingBudget: 24_576 }, false],
  ['gemini-2.5-flash', on({ effort: 'high' }), 1_000, { includeThoughts, thinkingBudget: 800 }, false],
  ['gemini-2.5-flash', on({ effort: 'high' }), 100, { thinkingBudget: 0 }, true],
  ['gemini-2.5-flash', off, 8_000, { thinkingBudget: 0 }, false],
  ['gemini-2.5-pro', off, 8_000, { thinkingBudget: 128 }, true],
  ['gemini-3-flash-preview', on({ effort: 'medium' }), 8_000, { includeThoughts, thinkingLevel: 'MEDIUM' }, false],
  ['gemini-3-pro-preview', on({ effort: 'medium' }), 8_000, { includeThoughts, thinkingLevel: 'HIGH' }, false],
  ['gemini-3-pro-preview', off, 8_000, { thinkingLevel: 'LOW' }, true],
  ['gemini-2.0-flash', on({ effort: 'low' }), 8_000, undefined, true],
])('asks %s for %j within %i tokens as %j', (model, reasoning, outputLimit, expected, adjusted) => {
  const adjustments: string[] = [];
  expect(
    thinkingConfig({ reasoning }, profileOf({ api: 'gemini' }, { model }), outputLimit, (what) =>
      adjustments.push(what),
    ),
  ).toEqual(expected);
  expect(adjustments.includes('thinking')).toBe(adjusted);
});
