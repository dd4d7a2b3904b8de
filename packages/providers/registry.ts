import { cloudOf, type ProviderApi } from '../config/schema/providers.ts';
import { byTarget, type Provider } from '../dialects/provider.ts';
import { withAmbientAuth } from './ambient/provider.ts';
import { anthropic } from './anthropic/provider.ts';
import { foundry } from './azure/foundry.ts';
import { azure } from './azure/provider.ts';
import { bedrock } from './bedrock/provider.ts';
import { demo } from './demo/provider.ts';
import { gemini } from './gemini/provider.ts';
import { openai, openaiCompatible } from './openai/provider.ts';
import { vertex } from './vertex/provider.ts';

/** One line for each `api` of the configuration. */
export const PROVIDERS: Record<ProviderApi, Provider> = {
  openai,
  'openai-compatible': openaiCompatible,
  azure: withAmbientAuth(azure),
  anthropic: withAmbientAuth(byTarget(({ provider }) => (cloudOf(provider) ? foundry : anthropic))),
  gemini,
  bedrock: withAmbientAuth(bedrock),
  vertex: withAmbientAuth(vertex),
  demo,
};
