import { z } from 'zod';
import type { Operation, Operations } from './operation.ts';
import { each, limitRow, list } from './rows.ts';

const headers = z.object(
  each(['x-tollgate-user', 'x-tollgate-session', 'x-tollgate-run', 'x-tollgate-tags'], z.string().optional()),
);

const model = z.looseObject({ id: z.string().describe('An alias') });

/** The vendors own these bodies, and the gateway passes on fields that it does not know. */
function modelCall(summary: string, canStream: boolean): Operation {
  const body = z.looseObject({ model: z.string().describe('An alias') });
  return { summary, headers, body, answer: z.looseObject({}), ...(canStream && { otherType: 'text/event-stream' }) };
}

export const CALLER_OPERATIONS: Operations = {
  'POST /v1/chat/completions': modelCall("Call a model in OpenAI's Chat Completions dialect", true),
  'POST /v1/responses': modelCall("Call a model in OpenAI's Responses dialect", true),
  'POST /v1/embeddings': modelCall("Embed text in OpenAI's dialect", false),
  'POST /v1/messages': modelCall("Call a model in Anthropic's Messages dialect", true),
  'POST /v1/messages/count_tokens': modelCall("Count a prompt's tokens in Anthropic's dialect", false),
  'GET /v1/models': { summary: 'List the aliases that the caller may use', answer: list(model) },
  'GET /v1/models/*': { summary: 'Read one alias', answer: model },
  'GET /v1/limits': { summary: "List the caller's own limits", headers, answer: list(limitRow) },
};
