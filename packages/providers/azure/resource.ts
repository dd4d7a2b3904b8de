import { baseUrlOf, type ProviderConfig } from '../../config/schema/providers.ts';

/** What the SDKs and Foundry's portal put after a resource's address. */
const API_PATH = /\/(?:openai(?:\/v1)?|anthropic(?:\/v1(?:\/messages)?)?|v1)$/;

/** One resource serves OpenAI's routes and Anthropic's, so `baseUrl` may end in the path of either. */
export function resourceUrlOf(provider: ProviderConfig): string {
  return baseUrlOf(provider).replace(API_PATH, '');
}
