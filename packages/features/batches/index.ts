import type { Feature } from '../feature.ts';
import { startFiles } from './files/index.ts';

/** OpenAI's and Anthropic's files and batches. */
export const batches: Feature = {
  start(context) {
    const { routes, eraseUser, stop } = startFiles(context);
    return { callerRoutes: routes, eraseUser, stop };
  },
};
