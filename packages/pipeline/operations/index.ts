import { AUDIO_OPERATIONS } from './audio.ts';
import { IMAGE_OPERATIONS } from './images.ts';
import { countOperation, jsonOperation, type Operation, taskOperation } from './operation.ts';
import { RESPONSES_OPERATIONS } from './responses.ts';
import { TEXT_OPERATIONS } from './texts.ts';
import { textsWithoutTokens } from './token-arrays.ts';

/** Every operation that has a path of its own, by that path. */
export const OPERATIONS = {
  '/v1/chat/completions': jsonOperation('chat', "Call a model in OpenAI's Chat Completions dialect"),
  '/v1/responses': jsonOperation('responses', "Call a model in OpenAI's Responses dialect"),
  '/v1/embeddings': {
    ...taskOperation('embeddings', 'embeddings', "Embed text in OpenAI's dialect"),
    textsToRedact: textsWithoutTokens('input'),
  },
  '/v1/messages': jsonOperation('messages', "Call a model in Anthropic's Messages dialect"),
  '/v1/messages/count_tokens': countOperation('messages', "Count a prompt's tokens in Anthropic's dialect"),
  ...RESPONSES_OPERATIONS,
  ...IMAGE_OPERATIONS,
  ...AUDIO_OPERATIONS,
  ...TEXT_OPERATIONS,
} satisfies Record<string, Operation>;
