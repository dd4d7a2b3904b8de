// Serves `/v1/responses/compact`: on the vendor's own route, or else by asking the target for a summary.
import { JsonNode } from '../../base/json/node.ts';
import { embed, writeJson } from '../../base/json/write.ts';
import { edited } from '../conversation.ts';
import { type Endpoint, passthroughExchange } from '../passthrough/exchange.ts';
import { readRequest } from '../request/read.ts';
import { outputsOfItem } from '../shared/outputs.ts';
import { freshId } from '../shared/tools.ts';
import type { AnswerFacts, CallerRequest, CountExchange, Exchange, WireTarget } from '../wire.ts';
import { readResponsesFacts } from './facts.ts';
import { nowInSeconds, writeUsage } from './heading.ts';
import { inputItems } from './references.ts';
import { repairEffort } from './repair-effort.ts';
import { repairHistory } from './repair-history.ts';
import { summaryItem } from './summaries.ts';

const ASK_FOR_SUMMARY = JSON.stringify({
  role: 'user',
  content:
    'The conversation above is about to be replaced by a summary, from which you will carry on. Write that summary ' +
    'now, and nothing else. Keep the goal, the constraints and preferences that were stated, what has been done and ' +
    'decided, the exact names, paths, figures and errors that still matter, and what remains to do. Call no tool.',
});

const KEPT_ROLES = new Set<unknown>(['user', 'system', 'developer']);

/** The vendor's route takes no output limit. */
export function compactionPassthrough(
  request: CallerRequest,
  target: WireTarget,
  { url, headers }: Endpoint,
  count: CountExchange | undefined,
): Exchange {
  const { body } = request;
  const exchange = passthroughExchange(request, target, {
    // Azure's address may end in a query.
    endpoint: { url: url.replace(/(?=\?)|$/, '/compact'), headers },
    edit(splice, _, adjust) {
      repairEffort(body.latin1View, splice, target.profile, adjust);
      repairHistory(body, splice, target);
    },
    readFacts: readResponsesFacts,
    count,
  });
  return { ...exchange, takesNoOutputLimit: true };
}

/** The tools stay, since some providers refuse a history of calls without them. */
function summaryRequest(request: CallerRequest): CallerRequest {
  const items = inputItems(request.body.decoded).map((item) => item.raw());
  const { bytes } = edited(request, (splice, fields) => {
    splice.set(fields, 'input', `[${[...items, ASK_FOR_SUMMARY]}]`);
    splice.set(fields, 'store', 'false');
    if (request.needs.tools) splice.set(fields, 'tool_choice', '"none"');
    if (fields.get('text').present) splice.replace(fields.get('text'), '{}');
  });
  const asking = readRequest(request.dialect, bytes, request.headers);
  for (const [index, readers] of request.body.readersOfItems) asking.body.readersOfItems.set(index, readers);
  return asking;
}

function keptMessage(item: JsonNode): object {
  const content = item.get('content');
  const text = content.asString();
  return {
    id: freshId('msg_tg'),
    type: 'message',
    status: 'completed',
    role: item.get('role').value,
    content: text === undefined ? embed(content.raw()) : [{ type: 'input_text', text }],
  };
}

/** As at OpenAI, the caller's own messages stay. Without a summary everything does, so that nothing is lost. */
function writeCompaction(request: CallerRequest, summary: string, { usage }: AnswerFacts): string {
  const items = inputItems(request.body.decoded);
  const output =
    summary === ''
      ? items.map((item) => embed(item.raw()))
      : [...items.filter((item) => KEPT_ROLES.has(item.get('role').value)).map(keptMessage), summaryItem(summary)];
  const heading = { id: freshId('resp_tg'), object: 'response.compaction', created_at: nowInSeconds() };
  return writeJson({ ...heading, output, usage: writeUsage(usage) });
}

function textOf(response: JsonNode): string {
  const outputs = response
    .get('output')
    .asArray()
    .flatMap((item) => outputsOfItem(item));
  return outputs
    .flatMap(({ type, text }) => (type === 'text' ? [text] : []))
    .join('')
    .trim();
}

/** Compacts at a target that has no route for it, by one ordinary call. `plan` prepares that call. */
export function compactionBySummary(request: CallerRequest, plan: (asking: CallerRequest) => Exchange): Exchange {
  const exchange = plan(summaryRequest(request));
  const adjustments = ['compaction.summary', ...(exchange.adjustments ?? [])];
  return {
    ...exchange,
    adjustments,
    async request(outputLimit) {
      const upstream = await exchange.request(outputLimit);
      adjustments.splice(1, Infinity, ...(exchange.adjustments ?? []));
      return upstream;
    },
    readAnswer(bytes, mediaType) {
      const { body, facts } = exchange.readAnswer(bytes, mediaType);
      const response = JsonNode.parse(body.toString());
      const summary = textOf(response);
      if (summary === '') adjustments[0] = 'compaction.none';
      else if (response.get('status').value === 'incomplete') adjustments.push('compaction.truncated');
      // The caller is not shown the provider's id, and cannot continue from it.
      return { body: writeCompaction(request, summary, facts), facts: { ...facts, id: undefined } };
    },
  };
}
