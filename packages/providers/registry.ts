import type { ProviderApi } from '../config/schema/providers.ts';
import type { Provider } from '../dialects/provider.ts';
import { anthropic } from './anthropic/provider.ts';
import { azure } from './azure/provider.ts';
import { bedrock } from './bedrock/provider.ts';
import { demo } from './demo/provider.ts';
import { gemini } from './gemini/provider.ts';
import { openai, openaiCompatible } from './openai/provider.ts';

/** One line for each `api` of the configuration. */
export const PROVIDERS: Record<ProviderApi, Provider> = {
  openai,
  'openai-compatible': openaiCompatible,
  azure,
  anthropic,
  gemini,
  bedrock,
  demo,
};
