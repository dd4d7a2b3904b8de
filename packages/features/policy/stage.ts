import { policyOf } from '../../config/schema/policy.ts';
import type { Answer, Handler, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { restoreJson } from './answers/restore.ts';
import { StreamRestorer } from './answers/restore-stream.ts';
import { derivedStream } from './answers/streams.ts';
import { Guardrail } from './guardrail.ts';
import { Vault } from './redaction/placeholders.ts';
import { Redactor } from './redaction/redactor.ts';
import { redactRequest } from './redaction/request.ts';
import { rulesOf } from './redaction/rules.ts';
import { captured } from './retention/capture.ts';
import { type Session, sessions } from './session.ts';

function sessionFor({ digests }: Services, { incoming, tally }: ModelCall): Session | undefined {
  const { tenant, tenantSettings } = incoming.caller;
  const policy = policyOf(tenantSettings);
  if (!policy.redaction && !policy.guardrail && !policy.retention?.content) return undefined;
  const session: Session = {
    policy,
    rules: policy.redaction ? rulesOf(policy.redaction) : [],
    vault: new Vault((value) => digests.of('placeholder', `${tenant}\n${value}`)),
    matched: new Set(),
  };
  sessions.set(tally, session);
  return session;
}

async function redacted(call: ModelCall, { rules, vault, matched }: Session): Promise<ModelCall> {
  if (rules.length === 0) return call;
  const redactor = new Redactor(rules, vault);
  const request = await redactRequest(call.request, redactor, call.incoming.cancellation);
  for (const name of redactor.matched) matched.add(name);
  if (matched.size > 0) call.tally.headers['x-tollgate-redacted'] = [...matched].sort().join(',');
  return { ...call, request };
}

function guardrailFor(services: Services, call: ModelCall, { policy, rules }: Session): Guardrail | undefined {
  return policy.guardrail && new Guardrail(services, call, policy.guardrail, rules);
}

function restored({ request }: ModelCall, answer: Answer, { rules, vault }: Session): Answer {
  if (request.dialect === 'embeddings' || !rules.some(({ action }) => action === 'swap')) return answer;
  const { structured } = request.body.contentSummary;
  if ('body' in answer) {
    return vault.isEmpty ? answer : { ...answer, body: restoreJson(answer.body.toString(), vault, structured) };
  }
  const stream = derivedStream(answer.stream, async function* () {
    const restorer = new StreamRestorer(request.dialect, vault, structured);
    for await (const chunk of answer.stream) {
      const ready = restorer.push(chunk);
      if (ready.length > 0) yield ready;
    }
    const rest = restorer.end();
    if (rest.length > 0) yield rest;
  });
  return { ...answer, stream };
}

/** The ledger has the model calls, but only a refusal's row says why the caller got nothing for them. */
function refusing<Result>({ tally }: ModelCall, work: Promise<Result>): Promise<Result> {
  return work.catch((error) => {
    tally.isRecorded = false;
    throw error;
  });
}

async function guarded(services: Services, call: ModelCall, session: Session, next: Handler): Promise<Answer> {
  const guardrail = guardrailFor(services, call, session);
  await guardrail?.checkInput();
  const answer = await next(call);
  return guardrail && !call.request.body.counting ? refusing(call, guardrail.checkOutput(answer)) : answer;
}

async function underPolicy(services: Services, original: ModelCall, session: Session, next: Handler): Promise<Answer> {
  const call = await redacted(original, session);
  session.request = call.request;
  const answering = guarded(services, call, session, next);
  const isKept = session.policy.retention?.content && !call.request.body.counting;
  return restored(call, await (isKept ? captured(services, call, session.policy, answering) : answering), session);
}

/** Redacts a request, has it and its answer judged, keeps a copy if the tenant wants one, and restores the answer. */
export const dataPolicy: Stage = (services, next) => (call) => {
  const session = sessionFor(services, call);
  return session === undefined ? next(call) : underPolicy(services, call, session, next);
};

async function cleared(services: Services, original: ModelCall, session: Session): Promise<ModelCall> {
  const call = await redacted(original, session);
  // Before the first model call, nothing but the operator's own tool definitions has been added.
  if (call.tally.modelCalls > 0) await guardrailFor(services, call, session)?.checkInput();
  return call;
}

/** Beneath the tool loop: what a tool has added to the request gets the same treatment as the caller's own text. */
export const toolResultPolicy: Stage = (services, next) => (call) => {
  const session = sessions.get(call.tally);
  if (session === undefined || session.request === call.request) return next(call);
  return refusing(call, cleared(services, call, session)).then(next);
};
