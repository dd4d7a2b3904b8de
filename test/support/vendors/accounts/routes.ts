import { type AccountRoutes, matchRoute } from './account.ts';
import { ANTHROPIC_BATCHES } from './anthropic-batches.ts';
import { CONVERSATIONS } from './conversations.ts';
import { ANTHROPIC_FILES, OPENAI_FILES } from './files.ts';
import { OPENAI_BATCHES } from './openai-batches.ts';
import { STORED_RESPONSES } from './responses.ts';

const OPENAI: AccountRoutes = {
  ...OPENAI_FILES,
  ...STORED_RESPONSES,
  ...CONVERSATIONS,
  ...OPENAI_BATCHES,
};

const ANTHROPIC: AccountRoutes = {
  ...ANTHROPIC_FILES,
  ...ANTHROPIC_BATCHES,
};

/** For each kind of provider that keeps things, the start of its paths and the routes below that. */
const ROUTES: Record<string, [prefix: string, routes: AccountRoutes]> = {
  openai: ['/v1/', OPENAI],
  azure: ['/openai/v1/', OPENAI],
  anthropic: ['/v1/', ANTHROPIC],
};

export function accountRoute(kind: string, method: string, path: string) {
  const [prefix, routes] = ROUTES[kind] ?? [];
  return prefix && routes && path.startsWith(prefix)
    ? matchRoute(routes, method, path.slice(prefix.length))
    : undefined;
}
