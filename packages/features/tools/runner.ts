import { hash } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { checkSchema } from '../../base/json-schema/check.ts';
import type { ToolResult } from '../../dialects/dialect.ts';
import type { ToolCallPart } from '../../dialects/neutral/request.ts';
import { isJsonObject } from '../../dialects/shared/tools.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { logUnavailable } from '../../pipeline/refusals.ts';
import type { GatewayTool, Invocation, ToolOutput } from './tool.ts';

/** A turn's tools all run at once. */
const MAX_RUNS_PER_TURN = 16;
const KEY_LENGTH = 32;

const NO_ANSWER: ToolOutput = { text: 'The tool did not answer. It may or may not have run.', isError: true };

/** Vendors refuse an empty result, and a model should know of a cut one. */
function fitted({ text, isError, isCut }: ToolOutput, maxBytes: number): ToolOutput {
  const bytes = Buffer.from(text);
  if (!isCut && bytes.length <= maxBytes) return { text: text.trim() === '' ? '(no output)' : text, isError };
  return { text: `${bytes.toString('utf8', 0, maxBytes)}\n[cut at ${maxBytes} bytes]`, isError, isCut: true };
}

/** An MCP server checks its own arguments, so a schema of its that cannot be used here is no reason to refuse. */
async function faultOf(
  { parameters, config }: GatewayTool,
  { arguments: text }: ToolCallPart,
): Promise<string | undefined> {
  if (!isJsonObject(text)) return 'its arguments are not a JSON object';
  if (config.parameters === undefined) return undefined;
  const verdict = await checkSchema(parameters, text);
  return verdict.is === 'valid' ? undefined : `its arguments are ${verdict.is}: ${verdict.problem}`;
}

/** Runs the tools of one request, each once, and puts every run on record. */
export class ToolRunner {
  /** The name of each run so far, in order. */
  readonly ran: string[] = [];
  readonly #services: Services;
  readonly #call: ModelCall;
  readonly tools: Map<string, GatewayTool>;
  readonly #repeats = new Map<string, number>();

  constructor(services: Services, call: ModelCall, tools: Map<string, GatewayTool>) {
    this.#services = services;
    this.#call = call;
    this.tools = tools;
  }

  /** Ends only when every run has, so that `ran` is whole even if it rejects. */
  async runAll(calls: ToolCallPart[]): Promise<ToolResult[]> {
    const runs = calls.map(async (call, index) => ({ call, ...(await this.#checkAndRun(call, index)) }));
    await Promise.allSettled(runs);
    return Promise.all(runs);
  }

  async #checkAndRun(asked: ToolCallPart, index: number): Promise<ToolOutput> {
    const call = { ...asked, arguments: this.#call.restoreArguments?.(asked.arguments) ?? asked.arguments };
    const tool = this.tools.get(call.name) as GatewayTool;
    const invocation = { arguments: call.arguments, idempotencyKey: this.#keyOf(asked) };
    const fault =
      index < MAX_RUNS_PER_TURN ? await faultOf(tool, call) : `at most ${MAX_RUNS_PER_TURN} tools run in one turn`;
    if (fault !== undefined) return { text: `The tool was not run: ${fault}.`, isError: true };
    if (this.#call.incoming.cancellation.isCancelled) throw new CancelledError();
    return this.#run(tool, invocation);
  }

  /** A run is not cancelled with its request: its outcome would then be unknown. */
  async #run(tool: GatewayTool, invocation: Invocation): Promise<ToolOutput> {
    const { labels } = this.#call;
    const run = { tool: tool.name, idempotencyKey: invocation.idempotencyKey };
    if (!(await this.#note('tool_started', run))) {
      void this.#note('tool_run', { ...run, outcome: 'not_run' });
      throw logUnavailable();
    }
    this.ran.push(tool.name);
    const startedAt = performance.now();
    const output = await tool.invoke(invocation).catch((error) => {
      this.#services.logger.warn(
        { requestId: labels.requestId, ...run, cause: messageOf(error) },
        'a tool did not answer',
      );
      return undefined;
    });
    const outcome = output === undefined ? 'no_answer' : output.isError ? 'error' : 'ok';
    await this.#note('tool_run', { ...run, outcome, latencyMs: Math.round(performance.now() - startedAt) });
    return output === undefined ? NO_ANSWER : fitted(output, tool.config.maxResultBytes);
  }

  /** A repeated request gets the same keys, though the model gives its calls new ids. */
  #keyOf({ name, arguments: text }: ToolCallPart): string {
    const { incoming, labels } = this.#call;
    const scope = headerText(incoming.headers, 'idempotency-key') ?? labels.requestId;
    const compact = text.replace(/("(?:[^"\\]|\\.)*"?)|\s+/gs, '$1');
    const action = hash('sha256', JSON.stringify([labels.tenant, labels.key, scope, name, compact]));
    const repeats = this.#repeats.get(action) ?? 0;
    this.#repeats.set(action, repeats + 1);
    return `${action.slice(0, KEY_LENGTH)}-${repeats}`;
  }

  /** Says whether the run may go on. */
  #note(kind: string, run: Record<string, string | number>): Promise<boolean> {
    const { requestId, key, model = '' } = this.#call.labels;
    return this.#call.meter.note(kind, { requestId, key, model, ...run });
  }
}
