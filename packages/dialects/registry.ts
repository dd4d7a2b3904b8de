import { speech, transcriptions, translations } from './audio/dialect.ts';
import { chat } from './chat/dialect.ts';
import { completions } from './completions/dialect.ts';
import type { ChatDialect, Dialect, OutputReader } from './dialect.ts';
import { embeddings } from './embeddings/dialect.ts';
import { gemini } from './gemini/dialect.ts';
import { geminiEmbeddings } from './gemini/embeddings/dialect.ts';
import { imageEdits, images } from './images/dialect.ts';
import { messages } from './messages/dialect.ts';
import { moderations } from './moderations/dialect.ts';
import { realtime } from './realtime/dialect.ts';
import { rerank, rerankV2 } from './rerank/dialect.ts';
import { responses } from './responses/dialect.ts';
import { type DialectName, UnsupportedError } from './wire.ts';

export const DIALECTS: Record<DialectName, Dialect> = {
  chat,
  messages,
  responses,
  embeddings,
  gemini,
  'gemini-embeddings': geminiEmbeddings,
  images,
  'image-edits': imageEdits,
  speech,
  transcriptions,
  translations,
  moderations,
  completions,
  realtime,
  rerank,
  'rerank-v2': rerankV2,
};

/** Throws `UnsupportedError` for a dialect that holds no conversation. */
export function chatDialect(name: DialectName): ChatDialect {
  const dialect = DIALECTS[name].chat;
  if (dialect === undefined) throw new UnsupportedError(`this provider has no ${name} API`);
  return dialect;
}

/** Undefined for a dialect whose model writes no text. */
export function outputReaderOf(name: DialectName): OutputReader | undefined {
  return DIALECTS[name].chat ?? DIALECTS[name].outputs;
}
