import type { Answer, ModelCall, Stage } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import { streamedAnswer, wholeAnswer } from './answer.ts';
import { converse } from './loop.ts';
import { McpServers } from './mcp.ts';
import { TOOLS_HEADER, toolsToOffer } from './offer.ts';

/** Offers the model the tools that `x-tollgate-tools` names, and runs them. Failover and metering sit beneath. */
export const toolLoop: Stage = (services, next) => {
  const servers = new McpServers(services);

  async function answer(call: ModelCall, names: string[]): Promise<Answer> {
    const conversation = converse(services, next, call, await toolsToOffer(services, servers, call, names));
    return (call.request.stream ? streamedAnswer : wholeAnswer)(call.request, conversation);
  }

  return (call) => {
    const names = headerText(call.incoming.headers, TOOLS_HEADER)?.match(/[^,\s]+/g);
    return names ? answer(call, names) : next(call);
  };
};
