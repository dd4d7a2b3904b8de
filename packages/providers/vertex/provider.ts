import { byTarget, type Provider } from '../../dialects/provider.ts';
import { readGeminiFailure } from '../gemini/failures.ts';
import { geminiAt } from '../gemini/provider.ts';
import { vertexClaude } from './claude.ts';
import { embeddingsExchange } from './embeddings.ts';
import { vertexGemini } from './gemini.ts';

const google = geminiAt(vertexGemini, embeddingsExchange);

export const vertex: Provider = {
  ...byTarget(({ profile }) => (profile.family === 'claude' ? vertexClaude : google)),
  readFailure: readGeminiFailure,
};
