import { type CallError, gatewayError } from '../../base/errors.ts';
import { FaultLog } from '../../pipeline/attempt/fault-log.ts';
import type { Handler, ModelCall } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import type { FeatureContext } from '../feature.ts';
import type { CallerSocket, SocketRequest, SocketRoute, SocketSession } from '../socket-api.ts';
import { handleCall, SessionCalls } from './calls.ts';
import { Connector } from './connector.ts';
import { Conversation } from './conversation.ts';
import { errorFrame } from './error-frame.ts';
import { InputAudio } from './input-audio.ts';
import { Outbox } from './outbox.ts';
import { pastTheBooks } from './refused-routes.ts';
import { Session } from './session.ts';
import { Settings } from './settings.ts';
import { VendorErrors } from './vendor-errors.ts';
import type { VendorSocket } from './vendor-socket.ts';

/** OpenAI takes 15 MiB of sound in one event, which is 20 MiB in base64. */
const MAX_FRAME_BYTES = 21 * 1024 * 1024;

const BETA = 'realtime=v1';
const BETA_PROTOCOL = 'openai-beta.realtime-v1';

interface Opened {
  opening: ModelCall;
  vendor: VendorSocket;
  calls: SessionCalls;
}

function aliasIn({ query }: SocketRequest): string | CallError {
  if (query.has('call_id')) return pastTheBooks('A call that is joined by `call_id`');
  if (query.has('intent')) {
    const message = 'The gateway serves no sessions that only transcribe. Use /v1/audio/transcriptions.';
    return gatewayError('invalid_request', message, { param: 'intent' });
  }
  const [model, ...others] = query.getAll('model');
  if (model && others.length === 0) return model;
  return gatewayError('invalid_request', 'Name one model in the address: /v1/realtime?model=NAME.', { param: 'model' });
}

function vendorHeadersOf({ headers, protocols }: SocketRequest): Record<string, string | undefined> {
  const isBeta = headerText(headers, 'openai-beta')?.includes(BETA) || protocols.includes(BETA_PROTOCOL);
  return { 'openai-beta': isBeta ? BETA : undefined };
}

/** Neither the SDK nor a browser shows the body of a refused handshake, so the error goes in an event, as OpenAI's does. */
function refused(error: CallError): SocketSession {
  return { start: (socket) => socket.end(error), receive() {}, errorFrame, async finish() {}, async close() {} };
}

export class RealtimeRoute implements SocketRoute {
  readonly path = '/v1/realtime';
  readonly maxFrameBytes = MAX_FRAME_BYTES;
  readonly #context: FeatureContext;
  readonly #connector: Connector;
  readonly #faults: FaultLog;

  constructor(context: FeatureContext) {
    this.#context = context;
    this.#faults = new FaultLog(context.services.logger);
    this.#connector = new Connector(context.services, this.#faults);
  }

  async open(request: SocketRequest): Promise<SocketSession> {
    const model = aliasIn(request);
    const opened = typeof model === 'string' ? await this.#connect(request, model) : model;
    if (opened instanceof Error) return refused(opened);
    let session: Session | undefined;
    request.cancellation.onCutOff(() => opened.vendor.close());
    return {
      start: (socket) => {
        session = this.#start(opened, socket);
        request.cancellation.onCancel(() => void session?.close());
      },
      receive: (frame) => session?.receive(frame),
      errorFrame,
      finish: async () => session?.finish(),
      close: async () => (session === undefined ? opened.vendor.close() : session.close()),
    };
  }

  async #connect(request: SocketRequest, model: string): Promise<Opened | CallError> {
    const { requestId, caller, headers, cancellation } = request;
    const context = this.#context;
    let opened: Opened | undefined;
    const connect: Handler = (opening) =>
      this.#connector.connect(opening, vendorHeadersOf(request), (vendor) => {
        opened = { opening, vendor, calls: new SessionCalls(context, request, model, vendor.target) };
      });
    const body = Buffer.from(JSON.stringify({ type: 'session.create', model }));
    const outcome = await handleCall(context, { requestId, caller, headers, cancellation, body }, connect);
    if ('error' in outcome.answer) {
      opened?.vendor.close();
      return outcome.answer.error;
    }
    opened?.calls.note(outcome);
    return opened as Opened;
  }

  #start({ opening, vendor, calls }: Opened, socket: CallerSocket): Session {
    const session = new Session({
      services: this.#context.services,
      opening,
      socket,
      vendor,
      calls,
      outbox: new Outbox(socket, vendor),
      errors: new VendorErrors(this.#faults, opening, vendor.target),
      settings: new Settings(),
      conversation: new Conversation(vendor.target),
      audio: new InputAudio(),
    });
    vendor.listen(session);
    return session;
  }
}
