import { JsonNode } from '../../base/json/node.ts';
import { Splice } from '../../base/json/splice.ts';
import { writeJson } from '../../base/json/write.ts';
import type { CascadeConfig } from '../../config/schema/cascades.ts';
import { writeChatRequest } from '../../dialects/chat/write-request.ts';
import { edited } from '../../dialects/conversation.ts';
import type { Turn } from '../../dialects/dialect.ts';
import { eventsOf, neutralRequest, readRequest, streamWriter, writeAnswer } from '../../dialects/index.ts';
import { chatDialect } from '../../dialects/registry.ts';
import type { Bytes, CallerRequest } from '../../dialects/wire.ts';
import { type Answer, streamOf } from '../../pipeline/outcome.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';

function asChat(request: CallerRequest, target: Target): CallerRequest {
  if (chatDialect(request.dialect).hasLogprobs) return request;
  const fields = writeChatRequest(neutralRequest(request), target, () => {});
  const body = writeJson({ ...fields, model: request.model, max_tokens: request.outputLimit });
  return readRequest('chat', Buffer.from(body), request.headers);
}

/**
 * A draft is judged whole, so it is never streamed. Only Chat Completions gives log-probabilities on every server
 * that has them. Throws `UnsupportedError`.
 */
export function draftRequest(request: CallerRequest, { minLogprob }: CascadeConfig, target: Target): CallerRequest {
  if (minLogprob === undefined && !request.stream) return request;
  return edited(minLogprob === undefined ? request : asChat(request, target), (splice, fields) => {
    if (minLogprob !== undefined) splice.set(fields, 'logprobs', 'true');
    if (request.stream) splice.replace(fields.get('stream'), 'false');
    if (fields.get('stream_options').present) splice.removeMembers(fields, (name) => name === 'stream_options');
  });
}

function withoutLogprobs(body: Bytes): Bytes {
  const bytes = Buffer.from(body);
  const logprobs = JsonNode.parse(bytes.toString('latin1')).get('choices').get(0).get('logprobs');
  const splice = new Splice(bytes);
  if (logprobs.present) splice.replace(logprobs, 'null');
  return splice.apply();
}

function replayed(request: CallerRequest, { answer: { parts, finish, facts } }: Turn): Answer {
  const writer = streamWriter(request);
  const text =
    eventsOf(parts)
      .map((event) => writer.write(event, () => facts))
      .join('') + writer.close(finish, facts);
  return { stream: streamOf([text]) };
}

/** An accepted draft, in the form that the caller asked for. */
export function draftAnswer(request: CallerRequest, { minLogprob }: CascadeConfig, draft: Turn): Answer {
  const { answer, body } = draft;
  if (request.stream) return replayed(request, draft);
  const wasTranslated = minLogprob !== undefined && !chatDialect(request.dialect).hasLogprobs;
  if (wasTranslated) return { body: writeAnswer(request, answer) };
  const isAsAsked = minLogprob === undefined || request.body.latin1View.get('logprobs').value === true;
  return { body: isAsAsked ? body : withoutLogprobs(body) };
}
