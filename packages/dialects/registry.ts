import { chat } from './chat/dialect.ts';
import type { ChatDialect, Dialect } from './dialect.ts';
import { embeddings } from './embeddings/dialect.ts';
import { messages } from './messages/dialect.ts';
import { responses } from './responses/dialect.ts';
import { type DialectName, UnsupportedError } from './wire.ts';

export const DIALECTS: Record<DialectName, Dialect> = { chat, messages, responses, embeddings };

/** Throws `UnsupportedError` for a dialect that holds no conversation. */
export function chatDialect(name: DialectName): ChatDialect {
  const dialect = DIALECTS[name].chat;
  if (dialect === undefined) throw new UnsupportedError(`this provider has no ${name} API`);
  return dialect;
}
