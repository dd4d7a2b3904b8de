/** Takes each line of a batch through the pipeline's checks, and stores it. Only a page of lines is in memory at a time. */
import { gatewayError } from '../../../base/errors.ts';
import { cleanLabel } from '../../../base/text.ts';
import { MAX_BODY_BYTES } from '../../../dialects/wire.ts';
import type { ModelCall } from '../../../pipeline/call.ts';
import { capsOf } from '../../../pipeline/callers/caps.ts';
import { OPERATIONS } from '../../../pipeline/operations/index.ts';
import type { Pipeline } from '../../../pipeline/pipeline.ts';
import type { PlannedLine, Runner } from '../batch.ts';
import { atBatchPrice } from '../batch-price.ts';
import { PAGE_BYTES, PAGE_LINES } from '../lines.ts';
import { swappedOf } from '../swapped.ts';
import type { Draft } from './draft.ts';
import { sizeLine } from './sizing.ts';
import { atPlace, type Entry, invalid, type LineRequest } from './source.ts';
import { type HoldGroup, Tally } from './tally.ts';
import { type LocalReason, onOneLine, VendorFit } from './vendor-fit.ts';

/** This many lines, or bytes of them, are checked at once, since a guardrail is asked about each. */
const WINDOW_LINES = 16;
const WINDOW_BYTES = 256 * 1024;

export interface Planned {
  runner: Runner;
  localReason: LocalReason | undefined;
  lineCount: number;
  groups: HoldGroup[];
  vendorHeaders: Record<string, string>;
  /** The caller's own cap on the cost of the whole batch. */
  maxMicros: number | undefined;
}

type CheckedLine = LineRequest & { call: ModelCall };

async function* windowsOf(entries: AsyncIterable<Entry>): AsyncIterable<Entry[]> {
  let window: Entry[] = [];
  let bytes = 0;
  for await (const entry of entries) {
    bytes += entry.bytes?.length ?? Infinity;
    if (window.push(entry) < WINDOW_LINES && bytes < WINDOW_BYTES) continue;
    yield window;
    window = [];
    bytes = 0;
  }
  yield window;
}

function refuseUnbatchable({ request }: ModelCall): void {
  if (request.stream) throw invalid("A batch's requests cannot be streamed. Leave `stream` out.", 'stream');
  if (request.body.latin1View.get('background').value === true)
    throw invalid("A batch's requests already run in the background. Leave `background` out.", 'background');
  // The lines would make it grow unseen, so neither their holds nor later ones would cover it.
  if (request.providerState === 'conversation')
    throw invalid("A batch's requests cannot add to a `conversation`. Send its items as input.", 'conversation');
}

/** One pass over a batch. */
class Planning {
  readonly #draft: Draft;
  readonly #plan: ReturnType<Pipeline['planner']>;
  readonly #tally: Tally;
  /** Undefined for a local batch. */
  readonly #vendor: VendorFit | undefined;
  #page: { line: PlannedLine; place: string }[] = [];
  #pageBytes = 0;
  #lineCount = 0;
  #maxMicros: number | undefined;

  constructor(draft: Draft, runner: Runner) {
    this.#draft = draft;
    this.#plan = draft.pipeline.planner(OPERATIONS[draft.endpoint]);
    this.#tally = new Tally(draft.limits);
    this.#vendor = runner === 'vendor' ? new VendorFit(draft.api, draft.endpoint) : undefined;
  }

  /** Stops with a reason at the first line that keeps a batch from its vendor. */
  async run(): Promise<LocalReason | undefined> {
    const { source, pacer } = this.#draft;
    for await (const window of windowsOf(source.entries())) {
      await pacer.rest();
      const checked = await Promise.allSettled(window.map((entry) => this.#check(entry)));
      for (const [index, result] of checked.entries()) {
        const reason = await this.#take(window[index] as Entry, result);
        if (reason !== undefined) return reason;
      }
      if (this.#page.length > PAGE_LINES - WINDOW_LINES || this.#pageBytes >= PAGE_BYTES) await this.#flush();
    }
    if (this.#lineCount === 0) throw invalid('The batch has no requests.', source.param);
    await this.#flush();
    return undefined;
  }

  result(localReason?: LocalReason): Planned {
    return {
      runner: this.#vendor ? 'vendor' : 'local',
      localReason,
      lineCount: this.#lineCount,
      groups: this.#tally.groups,
      vendorHeaders: this.#vendor?.headers ?? {},
      maxMicros: this.#maxMicros,
    };
  }

  async #check({ bytes }: Entry): Promise<CheckedLine> {
    const { source, headers, call: route } = this.#draft;
    const { requestId, caller, cancellation } = route;
    if (bytes === undefined)
      throw gatewayError('request_too_large', `It is larger than ${MAX_BODY_BYTES / 1024 / 1024} MB.`);
    const { customId, body } = source.read(bytes);
    const call = await this.#plan({ requestId, caller, headers, body, cancellation });
    refuseUnbatchable(call);
    return { customId, body, call };
  }

  async #take({ place }: Entry, result: PromiseSettledResult<CheckedLine>): Promise<LocalReason | undefined> {
    const { maxLines, param } = this.#draft.source;
    if (this.#lineCount === maxLines) throw invalid(`The batch has more than ${maxLines} requests. Split it.`, param);
    try {
      if (result.status === 'rejected') throw result.reason;
      const line = await this.#lineOf(result.value);
      if (typeof line === 'string') return line;
      this.#page.push({ line, place });
      this.#pageBytes += line.body.length + (line.swapped?.length ?? 0);
      this.#lineCount += 1;
      return undefined;
    } catch (error) {
      throw atPlace(place, error);
    }
  }

  async #lineOf({ customId, body, call }: CheckedLine): Promise<PlannedLine | LocalReason> {
    const { services, call: route } = this.#draft;
    const vendor = this.#vendor;
    if (this.#lineCount === 0)
      this.#maxMicros = capsOf({ ...call, incoming: { ...call.incoming, headers: route.headers } }).micros;
    const sized = await (vendor
      ? sizeLine(services, { ...call, request: atBatchPrice(call.request) }, vendor.targetsOf(call))
      : sizeLine(services, call, call.targets));
    const sent = vendor ? await vendor.take(sized) : onOneLine(body);
    if (typeof sent === 'string') return sent;
    const { inputTokens, outputTokens, choices, feeMicros, callerSetOutput } = sized.demand;
    const size = {
      held: { inputTokens, outputTokens: outputTokens * choices, feeMicros },
      outputLimit: sized.outputLimit,
      isLimitChosen: !callerSetOutput && sized.outputLimit > 0,
    };
    return {
      index: this.#lineCount,
      customId,
      user: call.labels.user,
      body: sent,
      inputTokens,
      swapped: vendor && swappedOf(call),
      ...size,
      ...this.#tally.add(sized, size),
    };
  }

  async #flush(): Promise<void> {
    const page = this.#page;
    if (page.length === 0) return;
    this.#page = [];
    this.#pageBytes = 0;
    const { store, id } = this.#draft;
    const repeated = await store.lines.add(
      id,
      page.map(({ line }) => line),
    );
    const repeat = page.find(({ line }) => line === repeated);
    if (repeat === undefined) return;
    const message = `An earlier request has the custom_id "${cleanLabel(repeat.line.customId)}". Each must have its own.`;
    throw atPlace(repeat.place, invalid(message, 'custom_id'));
  }
}

/** Plans for the vendor, and starts again if a line turns out to need the gateway. Throws `CallError`. */
export async function planLines(draft: Draft): Promise<Planned> {
  const forVendor = new Planning(draft, 'vendor');
  const reason = await forVendor.run();
  if (reason === undefined) return forVendor.result();
  await draft.store.lines.remove(draft.id);
  const local = new Planning(draft, 'local');
  await local.run();
  return local.result(reason);
}
