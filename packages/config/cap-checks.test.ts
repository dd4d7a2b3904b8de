import { describe, expect, it } from 'vitest';
import { BUNDLED_CATALOGUE } from '../pricing/catalogue.ts';
import { pathText } from './problems.ts';
import { checkAgainstTables } from './table-checks.ts';
import { validate } from './validate.ts';

const DAILY = { window: 'day', usd: 5 };

function warningsOf(tenant, settings = {}) {
  const target = { provider: 'claude', price: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } };
  const models = {
    opus: { targets: [{ ...target, model: 'large', maxOutputTokens: 128_000 }] },
    brief: { targets: [{ ...target, model: 'small', maxOutputTokens: 1_000 }] },
  };
  const written = { providers: { claude: { api: 'anthropic' } }, models, tenants: { acme: tenant }, ...settings };
  const { config, problems } = validate(written, {}, [], []);
  const { warnings } = checkAgainstTables(config, BUNDLED_CATALOGUE, 0);
  expect(problems).toEqual([]);
  return warnings
    .filter(({ cause }) => cause.includes('worst case'))
    .map(({ path, cause }) => `${pathText(path)} ${cause}`);
}

describe('Q14: a limit that is small beside a worst case', () => {
  it('gets a warning with the figures and the cure', () => {
    expect(warningsOf({ limits: [DAILY] })).toEqual([
      expect.stringMatching(/^tenants.acme.limits.*"opus".*holds \$3.2, so 1 would fit at once; set reserve: rolling/),
    ]);
  });

  it("is found among a key's and the organisation's, and in tokens", () => {
    expect(
      warningsOf({ keys: { app: { limits: [{ rate: 'minute', tokens: 100_000 }] } } }, { limits: [DAILY] }),
    ).toEqual([
      expect.stringMatching(/^tenants.acme.keys.app.limits.*holds 128000 tokens, so 0 would fit/),
      expect.stringMatching(/^limits.*\$3.2/),
    ]);
  });

  it.each([
    { reserve: 'rolling', limits: [DAILY] },
    { mode: 'observe', limits: [DAILY] },
    { limits: [{ ...DAILY, usd: 26 }] },
    { limits: [{ ...DAILY, models: ['brief'] }] },
    { limits: [{ ...DAILY, onShortfall: 'clamp' }] },
    { limits: [DAILY], keys: { one: { models: ['brief'] } } },
    { limits: [DAILY], keys: { one: { maxOutputTokens: 8_000 } } },
  ])('is no worry in %j', (tenant) => {
    expect(warningsOf(tenant)).toEqual([]);
  });
});
