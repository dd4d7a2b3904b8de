/** Makes a batch's holds smaller where its budgets call for that: by a close count, and then by lower output limits. */
import { gatewayError } from '../../../base/errors.ts';
import { type CallerRequest, type Exchange, UnsupportedError } from '../../../dialects/wire.ts';
import { OPERATIONS } from '../../../pipeline/operations/index.ts';
import { errorOfRefusal } from '../../../pipeline/refusals.ts';
import { planExchange } from '../../../providers/plan.ts';
import type { PlannedLine } from '../batch.ts';
import type { Draft } from './draft.ts';
import type { Planned } from './planning.ts';
import { hasRoom, lackOfRoom, totalMicrosOf } from './room.ts';
import { countedInput } from './sizing.ts';
import { type HoldGroup, outputUnder, Sum } from './tally.ts';
import { onOneLine } from './vendor-fit.ts';

/** A batch is refused rather than have its answers cut shorter than this. */
const LOWEST_CHOSEN_LIMIT = 256;

/** Output whose size the gateway chooses takes half of what is left, since the batch may hold it for a day. */
const TIMES_CHOSEN_OUTPUT = 2;

const LINES_AT_ONCE = 32;
const UNCHANGED = Buffer.alloc(0);

/** Gives the line with its new sizes, and with a new body or `UNCHANGED`. */
type Resize = (line: PlannedLine, group: HoldGroup) => Promise<PlannedLine>;

/** Undefined for a line that was erased, or that only the pipeline's stages make fit for its target. */
function readAgain(
  { endpoint, headers }: Draft,
  { body }: PlannedLine,
  { target }: HoldGroup,
): { request: CallerRequest; exchange: Exchange } | undefined {
  if (body.length === 0) return undefined;
  try {
    const request = OPERATIONS[endpoint].read(body, headers);
    return { request, exchange: planExchange(request, target) };
  } catch (error) {
    if (error instanceof UnsupportedError) return undefined;
    throw error;
  }
}

function counting(draft: Draft): Resize {
  return async (line, group) => {
    const { request, exchange } = readAgain(draft, line, group) ?? {};
    // A count of the body would leave out what its provider has stored.
    const isCountable = exchange && exchange.ceiling === undefined && request?.providerState === undefined;
    if (!isCountable) return { ...line, body: UNCHANGED };
    const counted = await countedInput(draft.call.caller.tenant, group.target, exchange);
    const inputTokens = Math.min(counted, line.inputTokens);
    return { ...line, inputTokens, held: { ...line.held, inputTokens }, body: UNCHANGED };
  };
}

function limiting(draft: Draft, { runner }: Planned, outputLimit: number): Resize {
  return async (line, group) => {
    if (!line.isLimitChosen || line.outputLimit <= outputLimit) return { ...line, body: UNCHANGED };
    const request =
      runner === 'vendor' ? await readAgain(draft, line, group)?.exchange.request(outputLimit) : undefined;
    if (runner === 'vendor' && request === undefined) return { ...line, body: UNCHANGED };
    const held = { ...line.held, outputTokens: outputUnder(line, outputLimit) };
    return { ...line, outputLimit, held, body: request ? onOneLine(request.body) : UNCHANGED };
  };
}

async function resized({ store, id, pacer }: Draft, planned: Planned, resize: Resize): Promise<Planned> {
  const groups = planned.groups.map((group) => ({ ...group, sum: new Sum(group.sum) }));
  const groupOf = ({ hold }: PlannedLine): HoldGroup => groups[hold] as HoldGroup;
  for await (const page of store.lines.pages(id)) {
    const lines: PlannedLine[] = [];
    while (lines.length < page.length) {
      await pacer.rest();
      const some = page.slice(lines.length, lines.length + LINES_AT_ONCE);
      lines.push(...(await Promise.all(some.map((line) => resize(line, groupOf(line))))));
    }
    for (const line of lines) groupOf(line).sum.add(line);
    await store.lines.resize(id, lines);
  }
  return { ...planned, groups };
}

/** The highest output limit that the gateway has chosen for a line, or 0. */
export function chosenLimitOf({ groups }: Planned): number {
  return groups.reduce((limit, { sum }) => Math.max(limit, sum.chosen.highestLimit), 0);
}

async function fittedLimit(draft: Draft, planned: Planned): Promise<number> {
  let limit = chosenLimitOf(planned);
  while (limit > LOWEST_CHOSEN_LIMIT && !(await hasRoom(draft, planned, { limit, times: TIMES_CHOSEN_OUTPUT })))
    limit = 2 ** (Math.ceil(Math.log2(limit)) - 1);
  return limit;
}

export async function fitToBudgets(draft: Draft, planned: Planned): Promise<Planned> {
  if (await hasRoom(draft, planned, { limit: chosenLimitOf(planned), times: TIMES_CHOSEN_OUTPUT })) return planned;
  // A count can take a minute, so a batch that cannot fit anyway is spared it.
  if (!(await hasRoom(draft, planned, { limit: LOWEST_CHOSEN_LIMIT, times: 1, isInputFree: true }))) return planned;
  const counted = await resized(draft, planned, counting(draft));
  const limit = await fittedLimit(draft, counted);
  return limit === chosenLimitOf(counted) ? counted : resized(draft, counted, limiting(draft, counted, limit));
}

/**
 * Throws for a batch that passes its caller's cap, or whose holds pass a limit together. A cell would take the earlier
 * holds for other calls', and tell the caller to wait for them.
 */
export async function refuseAsWhole(draft: Draft, planned: Planned): Promise<void> {
  const { groups, maxMicros = Infinity } = planned;
  const micros = totalMicrosOf(groups);
  if (micros > maxMicros) {
    const message = `This batch may cost $${micros / 1_000_000}, which is more than its x-tollgate-max-cost-usd.`;
    throw gatewayError('budget_exceeded', message, { needed: micros });
  }
  const refusal = groups.length > 1 && (await lackOfRoom(draft, groups, { limit: chosenLimitOf(planned), times: 1 }));
  if (refusal) throw errorOfRefusal(refusal);
}
