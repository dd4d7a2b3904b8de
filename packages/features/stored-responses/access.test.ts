import { expect, it } from 'vitest';
import type { Services } from '../../pipeline/call.ts';
import { outgoingJson } from '../../pipeline/outgoing.ts';
import type { CallerRoute, RouteCall } from '../caller-api.ts';
import { rateBounded } from './access.ts';

it('lets each tenant make 500 requests at once over all the routes, and then 50 a second', async () => {
  let now = 0;
  const route: CallerRoute = { method: 'GET', url: '/', summary: '', handle: async () => outgoingJson({}) };
  const routes = rateBounded({ clock: () => now } as Services, [route, route]);
  const served = async (tenant: string): Promise<number> => {
    const calls = Array.from({ length: 600 }, (_, index) =>
      routes[index % 2]?.handle({ caller: { tenant } } as RouteCall),
    );
    return (await Promise.allSettled(calls)).filter(({ status }) => status === 'fulfilled').length;
  };
  expect([await served('acme'), await served('other')]).toEqual([500, 500]);
  now += 1_000;
  expect(await served('acme')).toBe(50);
});
