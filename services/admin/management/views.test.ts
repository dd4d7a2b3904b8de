import fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  keyFieldsSchema,
  keySettingsOf,
  tenantFieldsSchema,
  tenantSettingsOf,
} from '../../../packages/config/schema/tenants.ts';
import { MODES, RATES, SCOPES, WINDOWS } from '../../../packages/contracts/limits.ts';
import { mergePatch } from './bodies.ts';
import { writtenKey, writtenTenant } from './views.ts';

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const usd = fc.integer({ min: 0, max: 1e15 }).map((micros) => micros / 1e6);
const amount = fc.oneof(fc.record({ usd }), fc.record({ tokens: fc.nat() }), fc.record({ calls: fc.nat() }));
const period = fc.oneof(
  fc.record({ window: fc.constantFrom(...WINDOWS) }),
  fc.record({ rate: fc.constantFrom(...RATES), burst: fc.nat({ max: 1e9 }) }, { requiredKeys: ['rate'] }),
);
const extras = some({ scope: fc.constantFrom(...SCOPES), models: fc.constant(['b', 'a']), warnAt: fc.constant(0.8) });
const limits = fc.array(
  fc.tuple(amount, period, extras).map((parts) => Object.assign({}, ...parts)),
  { maxLength: 4 },
);
const tags = fc.dictionary(fc.constantFrom('team', 'toString', 'ü'), fc.constantFrom('a', '4711'));

it.each([
  [
    'tenant',
    some({ limits, tags, mode: fc.constantFrom(...MODES), reserve: fc.constantFrom('worst-case', { typical: 9 }) }),
    tenantFieldsSchema.transform(tenantSettingsOf),
    writtenTenant,
  ],
  [
    'key',
    some({ limits, tags, models: fc.constantFrom([], ['a']), expiresAt: fc.constant('2031-02-03T04:05:06+07:00') }),
    keyFieldsSchema.transform((fields) => keySettingsOf(fields, [])),
    (settings) => mergePatch(writtenKey(settings), { revoked: null }),
  ],
])(
  "reads a %s's written form back as the same settings, so a patch changes only what it names",
  (_, bodies, schema, write) => {
    const property = fc.property(bodies, (body) => {
      const { data: settings } = schema.safeParse(body);
      fc.pre(settings !== undefined);
      expect(schema.parse(write(settings))).toEqual(settings);
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  },
);
