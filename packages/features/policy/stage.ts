import { type Policy, policyOf } from '../../config/schema/policy.ts';
import type { Form } from '../../dialects/form/form.ts';
import { outputReaderOf } from '../../dialects/registry.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { Handler, Incoming, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { totalsOf } from '../../pipeline/meter/hold.ts';
import { newOutcome, type Outcome, withNotes } from '../../pipeline/outcome.ts';
import { errorAnswer } from '../../pipeline/refusals.ts';
import { escapedForJson, Vault } from '../placeholders.ts';
import { restoredAnswer } from './answers/restored.ts';
import { Guardrail } from './guardrail.ts';
import { redactFilenames } from './redaction/filenames.ts';
import { redactBody } from './redaction/json.ts';
import { Redactor } from './redaction/redactor.ts';
import { maySwap, type Rule, rulesOf } from './redaction/rules.ts';
import { inSlices } from './redaction/work.ts';
import { captured } from './retention/capture.ts';
import type { ContentStore } from './retention/content.ts';
import { refuseUncheckable } from './uncheckable.ts';

function hasOutputs({ incoming: { operation } }: ModelCall): boolean {
  return operation.answerKind === 'text' && outputReaderOf(operation.dialect) !== undefined;
}

/** Applies a tenant's data policy to one request, across all its model calls. */
class RequestPolicy {
  readonly #services: Services;
  readonly #policy: Policy;
  /** Empty without redaction. */
  readonly #rules: Rule[];
  readonly #vault: Vault;
  /** The names of the rules that have found something. */
  readonly #matched = new Set<string>();
  /** The caller's request once redacted. */
  #request: CallerRequest | undefined;
  #wasGuardrailSkipped = false;

  constructor(services: Services, tenant: string, policy: Policy) {
    this.#services = services;
    this.#policy = policy;
    this.#rules = policy.redaction ? rulesOf(policy.redaction) : [];
    this.#vault = new Vault((value) => services.digests.of('placeholder', `${tenant}\n${value}`));
  }

  /** Redacts the request, has it and its answer judged, keeps a copy if the tenant wants one, and restores the answer. */
  async handle(original: ModelCall, next: Handler, contents: ContentStore): Promise<Outcome> {
    const restoreArguments = (json: string): string => this.#vault.restore(json, escapedForJson);
    const call = { ...(await this.#redact(original)), restoreArguments, swapped: this.#vault.values };
    refuseUncheckable(call.incoming.operation, this.#policy, this.#vault);
    this.#request = call.request;
    const answering = this.#checkWithGuardrail(call, next);
    const isKept = this.#policy.retention?.content && call.incoming.operation.isMetered && !call.incoming.isPlanned;
    const outcome = await (isKept ? captured(this.#services, contents, call, this.#policy, answering) : answering);
    return withNotes({ ...outcome, answer: this.#restore(call, outcome.answer) }, this.#notes());
  }

  /** Gives what a tool has added to the request the same treatment as the caller's own text. */
  async handleModelCall(original: ModelCall, next: Handler): Promise<Outcome> {
    if (original.request === this.#request) return next(original);
    let call: ModelCall;
    try {
      call = await this.#redact(original);
      // Before the first model call, nothing but the operator's own tool definitions has been added.
      if (totalsOf(call.meter.charges).modelCalls > 0) await this.#guardrailFor(call)?.checkInput();
    } catch (error) {
      original.meter.expectRefusal();
      throw error;
    }
    return next(call);
  }

  async #redact(call: ModelCall): Promise<ModelCall> {
    if (this.#rules.length === 0) return call;
    const { operation, cancellation } = call.incoming;
    const redactor = new Redactor(this.#rules, this.#vault);
    const written = operation.textsToRedact(call.request);
    const redacted = await inSlices(redactBody(written, redactor, { dialect: call.request.dialect }), cancellation);
    const edited = redacted === written ? call.request : operation.withRedactedTexts(call.request, redacted);
    const request = edited.form ? { ...edited, form: await this.#redactForm(edited.form) } : edited;
    for (const name of redactor.matched) this.#matched.add(name);
    return request === call.request ? call : { ...call, request };
  }

  /** A file's name never comes back in an answer, so it is masked where text would be swapped. */
  async #redactForm(form: Form): Promise<Form> {
    const redactor = new Redactor(this.#rules);
    const redacted = await inSlices(redactFilenames(form, redactor));
    for (const name of redactor.matched) this.#matched.add(name);
    return redacted;
  }

  #guardrailFor(call: ModelCall): Guardrail | undefined {
    const use = this.#policy.guardrail;
    const onSkipped = (): void => {
      this.#wasGuardrailSkipped = true;
    };
    return use && new Guardrail(this.#services, call, use, this.#rules, onSkipped);
  }

  async #checkWithGuardrail(call: ModelCall, next: Handler): Promise<Outcome> {
    const guardrail = this.#guardrailFor(call);
    if (guardrail === undefined) return next(call);
    try {
      await guardrail.checkInput();
    } catch (thrown) {
      return newOutcome(call.meter, errorAnswer(this.#services, call, thrown));
    }
    const outcome = await next(call);
    if ('error' in outcome.answer || !hasOutputs(call)) return outcome;
    const answer = await guardrail.checkOutput(outcome.answer).catch((thrown) => {
      call.meter.expectRefusal();
      return errorAnswer(this.#services, call, thrown);
    });
    return { ...outcome, answer };
  }

  #restore({ incoming, request: { dialect, body } }: ModelCall, answer: Outcome['answer']): Outcome['answer'] {
    if ('error' in answer || incoming.operation.answerKind !== 'text' || !maySwap(this.#rules)) return answer;
    return restoredAnswer(dialect, answer, this.#vault, body.contentSummary.structured);
  }

  #notes(): Record<string, string> {
    return {
      ...(this.#matched.size > 0 && { 'x-tollgate-redacted': [...this.#matched].sort().join(',') }),
      ...(this.#wasGuardrailSkipped && { 'x-tollgate-guardrail': 'skipped' }),
    };
  }
}

/** The stage around a whole request, and the stage before each of its model calls. */
export function policyStages(services: Services, contents: ContentStore): { content: Stage[]; modelCall: Stage[] } {
  const running = new WeakMap<Incoming, RequestPolicy>();
  const aroundRequest: Stage = (call, next) => {
    const { tenant, tenantSettings } = call.incoming.caller;
    const policy = policyOf(tenantSettings);
    if (!policy.redaction && !policy.guardrail && !policy.retention?.content) return next(call);
    const applied = new RequestPolicy(services, tenant, policy);
    running.set(call.incoming, applied);
    return applied.handle(call, next, contents);
  };
  const beforeModelCall: Stage = (call, next) => running.get(call.incoming)?.handleModelCall(call, next) ?? next(call);
  return { content: [aroundRequest], modelCall: [beforeModelCall] };
}
