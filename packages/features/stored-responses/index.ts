import type { Feature } from '../feature.ts';
import { rateBounded } from './access.ts';
import { backgroundResponses } from './background.ts';
import { conversationRoutes } from './conversations.ts';
import { responseRoutes } from './responses.ts';

/** The responses and conversations that a vendor keeps, and the responses that it runs in the background. */
export const storedResponses: Feature = {
  start: (context) => ({
    callerRoutes: rateBounded(context.services, [...responseRoutes(context), ...conversationRoutes(context)]),
    jobKinds: [backgroundResponses(context.services)],
  }),
};
