import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { policySchema } from '../../packages/config/schema/policy.ts';
import { Vault } from '../../packages/features/placeholders.ts';
import { WINDOW_LENGTH } from '../../packages/features/policy/redaction/find.ts';
import { redactBody } from '../../packages/features/policy/redaction/json.ts';
import { Redactor } from '../../packages/features/policy/redaction/redactor.ts';
import { rulesOf } from '../../packages/features/policy/redaction/rules.ts';
import { inSlices } from '../../packages/features/policy/redaction/work.ts';
import { EMAIL, PLANTED, plantedIn, VALUES } from './planted.ts';

const rulesFor = (redaction: object) => rulesOf(policySchema.parse({ redaction }).redaction);
const masked = (text: string, redaction = {}) => inSlices(new Redactor(rulesFor(redaction)).redact(text));
const newVault = () => new Vault((value) => Buffer.from(value).toString('hex').padEnd(10, '0').slice(-10));

describe('The detectors', () => {
  const labels = { email: 'EMAIL', phone: 'PHONE', card: 'CARD', iban: 'IBAN', apiKey: 'API_KEY' };

  it.each(Object.entries(PLANTED))('take a whole %s, and nothing beside it', async (kind, values) => {
    for (const value of values) expect(await masked(`It is <${value}>.`)).toBe(`It is <[${labels[kind]}]>.`);
  });

  it.each([
    '4111 1111 1111 1112',
    'DE88 3704 0044 0532 0130 00',
    '2030-06-25 16:20:00',
    'order 1234567890',
    'at 192.168.100.200',
    'logo@2x.png',
    'pi is 3.4111111111111111',
    '550e8400-e29b-41d4-a716-446655440000',
    'task-management-system-for-large-teams',
  ])('leave %s alone', async (text) => {
    expect(await masked(text)).toBe(text);
  });

  it('find a value across the end of a window, and behind escapes', async () => {
    for (const shift of [-20, -1, 0]) {
      const start = '. '.repeat(WINDOW_LENGTH).slice(0, WINDOW_LENGTH + shift - 1);
      expect(await masked(`${start} ${EMAIL} end`)).toBe(`${start} [EMAIL] end`);
    }
    expect(await masked(String.raw`one\nada\u0040example.com`)).toBe(String.raw`one\n[EMAIL]`);
  });

  it('get through text and a pattern that make a backtracking engine hang', async () => {
    for (const unit of ['a', '1', '1 ', 'a@', 'a.', 'eyJ', '+1', 'DE00', '\\', '-----BEGIN PRIVATE KEY-----']) {
      const text = unit.repeat(100_000 / unit.length);
      const result = await masked(`${text} ${EMAIL}`, { patterns: { slow: '(a+)+b!' } });
      expect(result.endsWith(' [EMAIL]'), unit).toBe(true);
    }
  });

  it('leave no planted value in any request, which stays JSON and restores to what it was', async () => {
    const filler = fc.string({ unit: fc.constantFrom(...'ab é"\\\n{}[]:,') });
    const text = fc
      .array(fc.tuple(filler, fc.constantFrom(...VALUES)), { maxLength: 4 })
      .map((pairs) => pairs.flat().join(' ; '));
    const property = fc.asyncProperty(text, text, async (content, note) => {
      const call = { function: { name: 'save', arguments: JSON.stringify({ note }) } };
      const vault = newVault();
      const body = JSON.stringify({ messages: [{ role: 'user', content }, { tool_calls: [call] }] });
      const redacted = await inSlices(redactBody(body, new Redactor(rulesFor({}), vault)));
      const [asked, called] = JSON.parse(redacted).messages;
      const sent = [asked.content, JSON.parse(called.tool_calls[0].function.arguments).note];
      expect(plantedIn(redacted)).toEqual([]);
      expect(sent.map((each) => vault.restore(each, (value) => value))).toEqual([content, note]);
    });
    await fc.assert(property, { seed: 10, numRuns: 300 });
  });
});
