import { expect, it } from 'vitest';
import { parseConfig } from '../../../services/gateway/load-config.ts';
import { allowedTargets } from './eligible.ts';
import { routesOf } from './routes.ts';

const SESSIONS = 5_000;

function sessionsOfCanary(weight: number): string[] {
  const target = { provider: 'local', maxOutputTokens: 100, price: { input: 0, output: 0 } };
  const targets = [
    { ...target, model: 'old', weight: 100 - weight },
    { ...target, model: 'new', weight },
  ];
  const providers = { local: { api: 'openai-compatible', baseUrl: 'http://provider.invalid/v1' } };
  const { config } = parseConfig(JSON.stringify({ providers, models: { canary: { targets } } }), 'test.yaml', {});
  const routes = routesOf(config);
  const call = { routes, arrivedAt: 0, incoming: { caller: { keySettings: {} } } };
  return Array.from({ length: SESSIONS }, (_, index) => `s${index}`).filter((session) => {
    const [first] = allowedTargets({ ...call, labels: { tenant: 'acme', session } }, routes.aliases.get('canary'));
    return first.id === 'local/new';
  });
}

it.each([1, 10, 50])(
  'a weight of %i in 100 gets that share of sessions, within three standard deviations',
  (weight) => {
    const share = weight / 100;
    const deviation = Math.sqrt(SESSIONS * share * (1 - share));
    expect(Math.abs(sessionsOfCanary(weight).length - SESSIONS * share)).toBeLessThan(3 * deviation);
  },
);

it('a higher weight takes no session away from its target', () => {
  expect(sessionsOfCanary(20)).toEqual(expect.arrayContaining(sessionsOfCanary(10)));
});
