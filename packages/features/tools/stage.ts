import { gatewayError } from '../../base/errors.ts';
import { growsAtProvider } from '../../dialects/conversation.ts';
import type { Handler, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import { newOutcome, type Outcome, type ServedBy } from '../../pipeline/outcome.ts';
import { errorAnswer } from '../../pipeline/refusals.ts';
import { TOOLS_RUN_HEADER } from '../outcomes.ts';
import { streamedAnswer, wholeAnswer } from './answer.ts';
import { converse } from './loop.ts';
import type { McpServers } from './mcp.ts';
import { TOOLS_HEADER, toolsToOffer } from './offer.ts';
import { ToolRunner } from './runner.ts';

/** An earlier turn's adjustments or output limit shaped the answer too, so they stand until a later turn has its own. */
function afterTurn(earlier: ServedBy | undefined, { target, adjustments, outputLimit }: ServedBy): ServedBy {
  return {
    target,
    adjustments: adjustments?.length ? adjustments : earlier?.adjustments,
    outputLimit: outputLimit ?? earlier?.outputLimit,
  };
}

/** Offers the model the tools that `x-tollgate-tools` names, and runs them. Failover and metering sit beneath. */
export function toolLoop(services: Services, servers: McpServers): Stage {
  async function run(call: ModelCall, next: Handler, names: string[]): Promise<Outcome> {
    const runner = new ToolRunner(services, call, await toolsToOffer(services, servers, call, names));
    const trail: string[] = [];
    const notes: Record<string, string> = {};
    let servedBy: ServedBy | undefined;
    const takeTurn: Handler = async (turn) => {
      const outcome = await next(turn);
      trail.push(...outcome.trail);
      Object.assign(notes, outcome.notes);
      if (outcome.servedBy !== undefined) servedBy = afterTurn(servedBy, outcome.servedBy);
      return outcome;
    };
    const conversation = converse(services, takeTurn, call, runner);
    const answering = (call.request.stream ? streamedAnswer : wholeAnswer)(call.request, conversation);
    const answer = await answering.catch((thrown) => errorAnswer(services, call, thrown));
    if (runner.ran.length > 0) notes[TOOLS_RUN_HEADER] = runner.ran.join(',');
    return { ...newOutcome(call.meter, answer, trail, servedBy), notes };
  }

  return (call, next) => {
    const names = headerText(call.incoming.headers, TOOLS_HEADER)?.match(/[^,\s]+/g);
    if (!names) return next(call);
    if (!growsAtProvider(call.request)) return run(call, next, names);
    const param = call.request.providerState;
    const message = `${TOOLS_HEADER} cannot be used with \`${param}\`, since the provider would keep every hidden turn. Send the whole conversation instead.`;
    throw gatewayError('invalid_request', message, { param });
  };
}
