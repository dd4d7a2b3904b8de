import type { JsonNode } from '../../base/json/node.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { Usage } from '../../contracts/usage.ts';
import { transcriptRatesOf } from '../../dialects/audio/transcript-quantities.ts';
import { transcriptUsageOf } from '../../dialects/realtime/usage.ts';
import type { Caller } from '../../pipeline/callers/caller.ts';
import { ceilingDemand } from '../../pipeline/meter/demand.ts';
import { boundedUsage } from '../../pipeline/meter/price.ts';
import { checkAllowed } from '../../pipeline/resolve/routes.ts';
import type { TaskCall, TaskUse } from '../../pricing/price-sheet.ts';
import type { Quantities } from '../../pricing/quantities.ts';
import { Booking, labelOf, type Order } from './booking.ts';
import type { TranscriptionModel } from './models.ts';
import { type SessionParts, sideCall, type Unfinished } from './parts.ts';

const TRANSCRIPTION: TaskCall = { task: 'transcription', factors: {} };

/** A cover is taken for this much more than it needs, so that most frames of sound wait for nothing. */
const SPARE_SECONDS = 20;
const GROWTH_FACTOR = 1.25;
/** A cover that is this many times too large, as after a long silence, is replaced. */
const MAX_EXCESS_FACTOR = 4;
/** A begun second is billed whole, which at most doubles a turn of half a second or more. A shorter one costs a second. */
const MIN_ROUNDING_FACTOR = 2;
/** A refusal ends the session, so sound waits at least this long for other calls' holds to end. */
const MIN_WAIT_FOR_ROOM_MS = 5_000;
const FRAMING_TOKENS = 16;

/** A committed turn, and how its transcript ended. Without an event, the vendor never said. */
export interface Transcript {
  itemId: string;
  seconds: number;
  event?: JsonNode;
  errorCode?: string;
}

/** A hold for sound that the vendor has, and may commit at any moment without asking. */
interface Cover {
  booking: Booking;
  seconds: number;
  /** What committed turns take of it, until they have holds of their own. */
  takenSeconds: number;
  /** Each ends when its turn no longer depends on the cover. */
  turns: Set<Promise<void>>;
  /** The turns that found no room for a hold of their own, and share the cover's row. */
  riders: Transcript[];
}

function sumOfUses(uses: Pick<TaskUse, 'usage' | 'units'>[]): Pick<TaskUse, 'usage' | 'units'> {
  const tokens = (name: keyof Usage): number => uses.reduce((sum, { usage }) => sum + (usage?.[name] ?? 0), 0);
  const usage = {
    inputTokens: tokens('inputTokens'),
    audioInputTokens: tokens('audioInputTokens'),
    outputTokens: tokens('outputTokens'),
  };
  const seconds = uses.reduce((sum, { units }) => sum + (units.seconds ?? 0), 0);
  return {
    usage: uses.every((use) => use.usage) ? usage : undefined,
    units: uses.every(({ units }) => units.seconds) ? { seconds } : {},
  };
}

/** Keeps the books of one transcription model in one session. */
export class Transcriber {
  readonly model: TranscriptionModel;
  readonly promptBytes: number;
  readonly #parts: SessionParts;
  readonly #unfinished: Unfinished;
  #caller: Caller;
  #cover: Cover | undefined;
  /** The key's list of models may change, so it is read again before each turn's sound. */
  #isChecked = false;

  constructor(parts: SessionParts, unfinished: Unfinished, model: TranscriptionModel, promptBytes: number) {
    this.#parts = parts;
    this.#unfinished = unfinished;
    this.model = model;
    this.promptBytes = promptBytes;
    this.#caller = parts.opening.incoming.caller;
  }

  /** Makes sure that money is held for this much uncommitted sound, and for the sound in items. Throws `CallError`. */
  async cover(uncommittedSeconds: number): Promise<void> {
    const { settings, audio } = this.#parts;
    if (uncommittedSeconds + audio.itemSeconds === 0) return;
    if (!this.#isChecked) await this.#checkCaller();
    const roundingFactor = Math.max(settings.turnsPerSecond, MIN_ROUNDING_FACTOR);
    const needed = Math.ceil(uncommittedSeconds * roundingFactor) + 1 + audio.itemSeconds;
    const seconds = Math.ceil(needed * GROWTH_FACTOR) + SPARE_SECONDS;
    const old = this.#cover;
    const isEnough = old !== undefined && old.takenSeconds + needed <= old.seconds;
    if (isEnough && old.seconds <= seconds * MAX_EXCESS_FACTOR) return;
    const order = this.#order(seconds, seconds);
    const waitMs = Math.max(order.call.patience?.maxWaitMs ?? 0, MIN_WAIT_FOR_ROOM_MS);
    const booking = await (isEnough ? Booking.tryReserve(order) : Booking.reserve(order, waitMs));
    if (booking !== undefined) {
      this.uncover();
      this.#cover = { booking, seconds, takenSeconds: 0, turns: new Set(), riders: [] };
    } else if (old !== undefined) {
      // Otherwise every frame would ask for the smaller cover again.
      old.seconds = Math.min(old.seconds, old.takenSeconds + seconds);
    }
  }

  /** Ends the cover, once no turn depends on it. */
  uncover(): void {
    const cover = this.#cover;
    this.#cover = undefined;
    if (cover === undefined) return;
    const { booking, turns, riders } = cover;
    const end = (): Promise<unknown> => (riders.length > 0 ? this.#settle(booking, riders) : booking.withdraw());
    this.#unfinished.add(Promise.all(turns).then(end));
  }

  /** Moves a committed turn from the cover to a hold of its own, which gives it a row of its own. */
  committed(seconds: number, ended: Promise<Transcript>): void {
    const cover = this.#cover;
    this.#isChecked = false;
    const wholeSeconds = Math.max(Math.ceil(seconds), 1);
    const reserved = Booking.tryReserve(this.#order(wholeSeconds, 1));
    const settled = Promise.all([reserved, ended]).then(([booking, transcript]) => {
      if (booking !== undefined) return this.#settle(booking, [transcript]);
      return cover === undefined ? this.chargeUnheld(transcript) : void cover.riders.push(transcript);
    });
    this.#unfinished.add(settled);
    if (cover === undefined) return;
    cover.takenSeconds += wholeSeconds;
    const turn = reserved.then(async (booking) => {
      if (booking === undefined) await settled;
      else cover.takenSeconds -= wholeSeconds;
      cover.turns.delete(turn);
    });
    cover.turns.add(turn);
  }

  chargeUnheld(transcript: Transcript): Promise<void> {
    return this.#settle(Booking.unheld(this.#order(transcript.seconds, 1)), [transcript]);
  }

  async #checkCaller(): Promise<void> {
    this.#caller = await this.#parts.socket.caller();
    checkAllowed(this.#parts.opening.routes, this.#caller, this.model.alias);
    this.#isChecked = true;
  }

  #quantities(seconds: number, turns: number): Quantities {
    const { heard, written } = transcriptRatesOf(this.model.target.profile);
    const audioInputTokens = Math.ceil(seconds * heard);
    const inputTokens = audioInputTokens + turns * (this.promptBytes + FRAMING_TOKENS);
    const outputTokens = Math.ceil(seconds * written) + turns * FRAMING_TOKENS;
    return { usage: { inputTokens, audioInputTokens, outputTokens }, units: { seconds } };
  }

  #order(seconds: number, turns: number): Order {
    const { alias, target } = this.model;
    const call = sideCall(this.#parts, this.#caller, { model: alias.name, step: 'transcription' });
    const demand = ceilingDemand(target.prices.priceCeiling(TRANSCRIPTION, this.#quantities(seconds, turns)));
    return { services: this.#parts.services, call: { ...call, alias }, target, demand };
  }

  #used(transcripts: Transcript[]): MeteredUsage {
    const seconds = transcripts.reduce((sum, each) => sum + Math.ceil(each.seconds), 0);
    const uses = transcripts.map(({ event }) => (event ? transcriptUsageOf(event) : { usage: undefined, units: {} }));
    const use = { ...sumOfUses(uses), likely: this.#quantities(seconds, transcripts.length) };
    const used = this.model.target.prices.priceTask(TRANSCRIPTION, use);
    return { ...used, usage: boundedUsage(used.usage) };
  }

  /** A transcript that failed costs nothing. */
  async #settle(booking: Booking, transcripts: Transcript[]): Promise<void> {
    const billed = transcripts.filter(({ errorCode }) => errorCode === undefined);
    const providerRequestId = labelOf(transcripts[0]?.itemId);
    if (billed.length === 0)
      return booking.release({ status: 'failed', errorCode: labelOf(transcripts[0]?.errorCode), providerRequestId });
    const status: Ending['status'] = billed.every(({ event }) => event) ? 'ok' : 'unconfirmed';
    await booking.settle({ status, providerRequestId }, this.#used(billed));
  }
}
