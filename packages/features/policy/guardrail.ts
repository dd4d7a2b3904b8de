import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { boundedRequest } from '../../base/bounded-request.ts';
import { CallError, gatewayError, messageOf } from '../../base/errors.ts';
import { JsonNode } from '../../base/json/node.ts';
import { signatureHeaders } from '../../base/signatures.ts';
import { cleanLabel } from '../../base/text.ts';
import type { GuardrailConfig, GuardrailUse } from '../../config/schema/policy.ts';
import type { Output } from '../../dialects/shared/outputs.ts';
import { type Bytes, type CallerRequest, MAX_BODY_BYTES } from '../../dialects/wire.ts';
import type { Incoming, ModelCall, Services } from '../../pipeline/call.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { type Answer, streamOf } from '../../pipeline/outcome.ts';
import { outputsOfBody, redactOutputs, StreamOutputs } from './answers/outputs.ts';
import { Redactor } from './redaction/redactor.ts';
import { masking, type Rule } from './redaction/rules.ts';
import { inSlices } from './redaction/work.ts';

const MAX_VERDICT_BYTES = 64 * 1024;

const verdictSchema = z.object({ allow: z.boolean(), reason: z.string().nullish() });

type Verdict = z.infer<typeof verdictSchema>;

/** What a guardrail needs of a call, which an upload has too. */
interface Judged extends Pick<ModelCall, 'routes' | 'labels'> {
  incoming: Pick<Incoming, 'cancellation'>;
  request: Pick<CallerRequest, 'dialect' | 'form'> & { body: { bytes: Buffer } };
}

/** Asks a tenant's webhook about one call, whose request is already redacted. */
export class Guardrail {
  readonly #services: Services;
  readonly #call: Judged;
  readonly #use: GuardrailUse;
  readonly #rules: Rule[];
  readonly #onSkipped: () => void;

  /** `onSkipped` hears that the webhook gave no verdict, and that the call goes on without one. */
  constructor(services: Services, call: Judged, use: GuardrailUse, rules: Rule[], onSkipped: () => void) {
    this.#onSkipped = onSkipped;
    this.#services = services;
    this.#call = call;
    this.#use = use;
    this.#rules = rules;
  }

  async checkInput(): Promise<void> {
    if (this.#use.check.includes('input')) await this.#judge();
  }

  /** Nothing can be taken back once sent, so a stream is read to its end, checked, and only then passed on. */
  async checkOutput(answer: Answer): Promise<Answer> {
    const { dialect } = this.#call.request;
    if (!this.#use.check.includes('output')) return answer;
    if ('body' in answer) {
      await this.#judge(outputsOfBody(dialect, answer.body));
      return answer;
    }
    const collector = new StreamOutputs(dialect);
    const chunks: Bytes[] = [];
    let size = 0;
    for await (const chunk of answer.stream) {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) throw this.#unavailable(`the answer is larger than ${MAX_BODY_BYTES} bytes`, true);
      chunks.push(chunk);
      collector.push(chunk);
    }
    await this.#judge(collector.outputs);
    return { stream: streamOf(chunks, answer.stream) };
  }

  async #judge(outputs?: Output[]): Promise<void> {
    const verdict = await this.#ask(outputs).catch((error) => this.#failed(error, outputs !== undefined));
    if (verdict.allow) return;
    const reason = verdict.reason ? `: ${cleanLabel(verdict.reason)}` : '.';
    const message = `The guardrail "${this.#use.name}" blocked the ${outputs ? 'answer' : 'request'}${reason}`;
    throw gatewayError('blocked_by_policy', message);
  }

  async #ask(outputs: Output[] | undefined): Promise<Verdict> {
    const { url, secret, timeout } = this.#webhook();
    const body = await this.#question(outputs);
    const answer = await boundedRequest({
      url,
      body,
      headers: secret && signatureHeaders(secret, `msg_${randomUUID()}`, body),
      timeoutMs: timeout,
      maxBytes: MAX_VERDICT_BYTES,
      dispatcher: this.#services.dispatcher,
      signal: this.#call.incoming.cancellation.signal(),
    });
    if (answer.status >= 300) throw new Error(`it answered ${answer.status}`);
    const verdict = verdictSchema.safeParse(JsonNode.tryParse(answer.body.toString())?.value);
    if (!verdict.success) throw new Error('its answer is not JSON with "allow": true or false');
    return verdict.data;
  }

  #webhook(): GuardrailConfig {
    const { guardrails } = this.#call.routes.config;
    if (!Object.hasOwn(guardrails, this.#use.name)) throw new Error("this replica's configuration does not define it");
    return guardrails[this.#use.name] as GuardrailConfig;
  }

  async #question(outputs: Output[] | undefined): Promise<string> {
    const { request, labels, incoming } = this.#call;
    const { requestId, tenant, key, user, model } = labels;
    const redactor = new Redactor(masking(this.#rules));
    const facts = JSON.stringify({
      check: outputs ? 'output' : 'input',
      requestId,
      tenant,
      key,
      user: user && (await inSlices(redactor.redact(user))),
      model,
      dialect: request.dialect,
      files: request.form?.files.map(({ field, filename, contentType, size }) => ({
        field,
        filename,
        contentType,
        size,
      })),
      outputs: outputs && (await inSlices(redactOutputs(outputs, redactor), incoming.cancellation)),
    });
    return `${facts.slice(0, -1)},"request":${request.body.bytes}}`;
  }

  #failed(error: unknown, isBilled: boolean): Verdict {
    const { incoming, labels } = this.#call;
    if (incoming.cancellation.isCancelled) throw new CancelledError();
    const { name: guardrail, fail } = this.#use;
    const cause = error instanceof CallError ? 'the answer has too many values to redact' : messageOf(error);
    this.#services.logger.warn({ requestId: labels.requestId, guardrail, fail, cause }, 'a guardrail gave no verdict');
    // The cause may name an address inside the operator's network.
    if (fail === 'closed') throw this.#unavailable("the gateway's log says why", isBilled);
    this.#onSkipped();
    return { allow: true };
  }

  /** An SDK's retry of a billed answer would pay for it again. */
  #unavailable(cause: string, isBilled: boolean): CallError {
    const message = `The guardrail "${this.#use.name}" gave no verdict: ${cause}.`;
    return gatewayError('guardrail_unavailable', message, { retried: isBilled });
  }
}
