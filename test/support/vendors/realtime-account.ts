import type { WebSocket } from 'ws';
import type { Json } from '../json.ts';

export interface Size {
  text: number;
  audio: number;
  image: number;
}

/** OpenAI's prices for gpt-realtime, in hundredths of a micro-dollar for each token. */
const FRESH: Size = { text: 400, audio: 3_200, image: 500 };
const CACHED: Size = { text: 40, audio: 40, image: 50 };
const WRITTEN: Size = { text: 1_600, audio: 6_400, image: 0 };

const MICROS_PER_MINUTE: Record<string, number> = { 'gpt-realtime-whisper': 17_000, 'whisper-1': 6_000 };

export const REALTIME_TRANSCRIBERS = [...Object.keys(MICROS_PER_MINUTE), 'gpt-4o-transcribe'];

export function total({ text, audio, image }: Size): number {
  return text + audio + image;
}

function costOf(size: Size, rates: Size): number {
  return size.text * rates.text + size.audio * rates.audio + size.image * rates.image;
}

function details({ text, audio, image }: Size): Json {
  return { text_tokens: text, audio_tokens: audio, image_tokens: image };
}

/** What one account of the mock has been sent and has billed, and how it is to behave. */
export class RealtimeAccount {
  readonly sessions: { socket: WebSocket; startUnasked(): void; isRunning: boolean }[] = [];
  /** Every event of every session, as the vendor parsed it. */
  readonly received: Json[] = [];
  /** Why each refused event was refused. */
  readonly rejections: string[] = [];
  readonly bill: { id: string; micros: number }[] = [];
  /** How many responses it has started by itself. */
  unaskedResponses = 0;
  /** The length of an answer that no limit cuts short. */
  replyTokens = 60;
  /** While this is pending, a response stops after its first piece. */
  stall: Promise<void> | undefined;
  /** The same for a transcript, before it is finished. */
  stallTranscripts: Promise<void> | undefined;
  /** While this is pending, a response that was asked for does not begin. */
  stallStart: Promise<void> | undefined;
  handshakeError: { status: number; message: string } | undefined;
  /** The next response begins, and then fails with this. */
  nextFailure: Json;
  /** The next transcript fails with this. */
  nextTranscriptFailure: Json;
  /** As a compatible server might, it keeps `create_response` on whatever it is told. */
  ignoresCreateResponse = false;
  /** As a compatible server might, it puts turn detection back to its default at an update that does not name it. */
  forgetsTurnDetection = false;
  /** It sends the words of a turn before the turn has ended, as gpt-realtime-whisper does in the recordings. */
  streamsTranscripts = false;
  /** It also transcribes sound that comes in an item, which OpenAI neither promises nor rules out. */
  transcribesItems = false;
  /** Serves a connection in place of a session. */
  script: ((socket: WebSocket) => void) | undefined;

  get billedMicros(): number {
    return this.bill.reduce((sum, { micros }) => sum + micros, 0);
  }

  ofType(type: string): Json[] {
    return this.received.filter((event) => event.type === type);
  }

  /** Gives the response's `usage`. */
  billResponse(id: string, input: Size, cached: Size, output: Size): Json {
    const hundredths = costOf(input, FRESH) - costOf(cached, FRESH) + costOf(cached, CACHED) + costOf(output, WRITTEN);
    this.bill.push({ id, micros: Math.ceil(hundredths / 100) });
    return {
      total_tokens: total(input) + total(output),
      input_tokens: total(input),
      output_tokens: total(output),
      input_token_details: { ...details(input), cached_tokens: total(cached), cached_tokens_details: details(cached) },
      output_token_details: { text_tokens: output.text, audio_tokens: output.audio },
    };
  }

  /** Gives the transcript's `usage`. */
  billTranscript(id: string, model: string, ms: number): Json {
    const perMinute = MICROS_PER_MINUTE[model];
    if (perMinute !== undefined) {
      const seconds = Math.ceil(ms / 1_000);
      this.bill.push({ id, micros: Math.ceil((seconds * perMinute) / 60) });
      return { type: 'duration', seconds };
    }
    const heard = Math.ceil(ms / 100);
    const written = Math.ceil(ms / 300) + 2;
    this.bill.push({ id, micros: heard * 6 + written * 10 });
    const input_token_details = { text_tokens: 0, audio_tokens: heard };
    return {
      type: 'tokens',
      input_tokens: heard,
      output_tokens: written,
      total_tokens: heard + written,
      input_token_details,
    };
  }
}
