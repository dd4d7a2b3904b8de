import { hash } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { succeedsWithin } from '../../base/waiting.ts';
import { tenantCell } from '../../contracts/cell-ids.ts';
import type { ToolCallPart } from '../../dialects/neutral/request.ts';
import { isJsonObject } from '../../dialects/shared/tools.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { logUnavailable } from '../../pipeline/refusals.ts';
import { restoreArguments } from '../policy/session.ts';
import { checkSchema } from './check-schema.ts';
import type { GatewayTool, Invocation, ToolOutput } from './tool.ts';

/** They run at once. */
const MAX_RUNS_PER_TURN = 16;
const KEY_LENGTH = 32;

const NO_ANSWER: ToolOutput = { text: 'The tool did not answer. It may or may not have run.', isError: true };

export interface ToolResult extends ToolOutput {
  call: ToolCallPart;
}

/** Vendors refuse an empty result, and a model should know of a cut one. */
function fitted({ text, isError, isCut }: ToolOutput, maxBytes: number): ToolOutput {
  const bytes = Buffer.from(text);
  if (!isCut && bytes.length <= maxBytes) return { text: text.trim() === '' ? '(no output)' : text, isError };
  return { text: `${bytes.toString('utf8', 0, maxBytes)}\n[cut at ${maxBytes} bytes]`, isError, isCut: true };
}

/** An MCP server checks its own arguments, so a schema of its that cannot be used here is no obstacle. */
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
  readonly #tools: Map<string, GatewayTool>;
  readonly #repeats = new Map<string, number>();

  constructor(services: Services, call: ModelCall, tools: Map<string, GatewayTool>) {
    this.#services = services;
    this.#call = call;
    this.#tools = tools;
  }

  /** Ends only when every run has, so that `ran` is whole even if it rejects. */
  async runAll(calls: ToolCallPart[]): Promise<ToolResult[]> {
    const runs = calls.map(async (call, index) => ({ call, ...(await this.#checkAndRun(call, index)) }));
    await Promise.allSettled(runs);
    return Promise.all(runs);
  }

  async #checkAndRun(asked: ToolCallPart, index: number): Promise<ToolOutput> {
    const call = { ...asked, arguments: restoreArguments(this.#call, asked.arguments) };
    const tool = this.#tools.get(call.name) as GatewayTool;
    const invocation = { arguments: call.arguments, idempotencyKey: this.#keyOf(asked) };
    const fault =
      index < MAX_RUNS_PER_TURN ? await faultOf(tool, call) : `at most ${MAX_RUNS_PER_TURN} tools run in one turn`;
    if (fault !== undefined) return { text: `The tool was not run: ${fault}.`, isError: true };
    if (this.#call.incoming.cancellation.isCancelled) throw new CancelledError();
    return this.#run(tool, invocation);
  }

  /** A run is not cancelled with its request: its outcome would then be unknown. */
  async #run(tool: GatewayTool, invocation: Invocation): Promise<ToolOutput> {
    const { tally, labels } = this.#call;
    const run = { tool: tool.name, idempotencyKey: invocation.idempotencyKey };
    if (!(await this.#note('tool_started', run))) {
      void this.#note('tool_run', { ...run, outcome: 'not_run' });
      throw logUnavailable();
    }
    this.ran.push(tool.name);
    tally.headers['x-tollgate-tools-run'] = this.ran.join(',');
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
  async #note(kind: string, run: Record<string, string | number>): Promise<boolean> {
    const { client } = this.#services;
    const { requestId, tenant, key, model = '' } = this.#call.labels;
    const cell = tenantCell(tenant);
    const noted = client.tell<'Note'>(cell, { type: 'Note', kind, details: { requestId, key, model, ...run } });
    const isDurable = await succeedsWithin(noted, client.isDown(cell) ? 0 : client.waitMs);
    return isDurable || this.#call.incoming.caller.tenantSettings.onLogDown === 'allow';
  }
}
