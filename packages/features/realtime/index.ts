import type { Feature } from '../feature.ts';
import { REFUSED_ROUTES } from './refused-routes.ts';
import { RealtimeRoute } from './route.ts';

/** OpenAI's Realtime API over a WebSocket, with a hold and a row for each response and each transcript. */
export const realtime: Feature = {
  start: (context) => ({ socketRoutes: [new RealtimeRoute(context)], callerRoutes: REFUSED_ROUTES }),
};
