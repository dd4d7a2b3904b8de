import { CallError } from '../../../base/errors.ts';
import { userDigest } from '../../../cell-client/user-digests.ts';
import type { Policy } from '../../../config/schema/policy.ts';
import type { Output } from '../../../dialects/shared/outputs.ts';
import type { Answer, ModelCall, Services } from '../../../pipeline/call.ts';
import { firstOutputs, outputsOfBody, StreamOutputs } from '../answers/outputs.ts';
import { derivedStream } from '../answers/streams.ts';
import { storageRules } from '../redaction/rules.ts';
import { contentBacklog, MAX_STORED_LENGTH } from './content.ts';

/** More than is stored, so that a value across that bound is still whole when it is redacted. */
const MAX_COLLECTED_LENGTH = 2 * MAX_STORED_LENGTH;

type Keep = (outputs: Output[], errorCode?: string) => void;

function keeper(services: Services, { request, labels }: ModelCall, { redaction, ttlMs = 0 }: Policy): Keep {
  const startedAt = Date.now();
  const { requestId, tenant, key, user, model } = labels;
  const { dialect, body } = request;
  return (all, errorCode) => {
    const outputs = firstOutputs(all, MAX_COLLECTED_LENGTH).kept;
    contentBacklog(services).add(
      {
        facts: { requestId, tenant, key, user, model, dialect, errorCode },
        userDigest: user && userDigest(services.digests, tenant, user),
        startedAt,
        ttlMs,
        rules: storageRules(redaction),
        request: body.bytes,
        outputs,
      },
      outputs.reduce((bytes, { text }) => bytes + text.length, body.bytes.length),
    );
  };
}

/** Passes the answer on, and stores it with its request once it has ended. */
export async function captured(
  services: Services,
  call: ModelCall,
  policy: Policy,
  answering: Promise<Answer>,
): Promise<Answer> {
  const keep = keeper(services, call, policy);
  const { dialect } = call.request;
  const answer = await answering.catch((error) => {
    const code = error instanceof CallError ? error.code : undefined;
    // A call that a limit refuses costs its caller nothing, so it must not be able to fill the store.
    if (call.tally.modelCalls > 0 || code === 'blocked_by_policy') keep([], code ?? 'cancelled');
    throw error;
  });
  if ('body' in answer) {
    keep(outputsOfBody(dialect, answer.body));
    return answer;
  }
  const stream = derivedStream(answer.stream, async function* () {
    const collector = new StreamOutputs(dialect, MAX_COLLECTED_LENGTH);
    try {
      for await (const chunk of answer.stream) {
        collector.push(chunk);
        yield chunk;
      }
    } finally {
      keep(collector.outputs, answer.stream.failed ? 'stream_failed' : undefined);
    }
  });
  return { ...answer, stream };
}
