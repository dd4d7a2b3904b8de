/** The one tiny call that tries a model which holds no conversation. */
import { JsonNode } from '../../../../packages/base/json/node.ts';
import { readRequest } from '../../../../packages/dialects/index.ts';
import type { CallerRequest, DialectName } from '../../../../packages/dialects/wire.ts';
import type { Task } from '../../../../packages/profiles/fields/tasks.ts';
import type { Trial } from './trials.ts';

function requestOf(dialect: DialectName, fields: object): CallerRequest {
  return readRequest(dialect, Buffer.from(JSON.stringify({ model: 'doctor', ...fields })), {});
}

/** The dialect's own reader refuses an answer that is not of its route. */
function answers(dialect: DialectName, fields: object): Trial {
  return (caller) => caller.whole(requestOf(dialect, fields)).then(() => undefined);
}

const embeddings: Trial = async (caller) => {
  const answer = await caller.whole(requestOf('embeddings', { input: 'Hello' }));
  const vector = JsonNode.parse(answer.toString()).get('data').get(0).get('embedding');
  return vector.get(0).asNumber() === undefined ? 'the answer has no vector' : undefined;
};

/** A text says why the task has no trial. */
export const TASK_TRIALS: Record<Exclude<Task, 'chat'>, Trial | string> = {
  embeddings,
  completions: answers('completions', { prompt: 'Hello' }),
  moderation: answers('moderations', { input: 'Hello' }),
  rerank: answers('rerank', { query: 'Hello', documents: ['Hello', 'Goodbye'] }),
  images: 'a picture can cost more than all the other trials together',
  speech: "that needs the name of one of the model's voices",
  transcription: 'that needs a recording',
  realtime: 'that needs a WebSocket session',
};
