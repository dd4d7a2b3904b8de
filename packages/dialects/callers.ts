import { JsonNode } from '../base/json/node.ts';
import type { AnswerContext } from './dialect.ts';
import { betasOf } from './messages/inspect.ts';
import type { Emit, NeutralAnswer, StreamDecoder } from './neutral/answer.ts';
import { markLastPart } from './neutral/reading.ts';
import type { NeutralRequest } from './neutral/request.ts';
import { tidy } from './neutral/sequencer.ts';
import { StreamWriter } from './neutral/stream-writer.ts';
import { pairResults } from './neutral/tool-turns.ts';
import type { Adjust } from './provider.ts';
import { chatDialect } from './registry.ts';
import { blamingCaller } from './request/read.ts';
import type { Bytes, CallerRequest, DialectName } from './wire.ts';

/* Between a caller's dialect and the neutral form, for translation and for the stages above one call. */

export function contextOf({ body, model }: CallerRequest, servedBy = model): AnswerContext {
  return { fields: body.decoded, model: servedBy };
}

/** Throws `UnsupportedError` for what the neutral form cannot hold, and `CallError` for a malformed request. */
export function neutralRequest(request: CallerRequest, adjust: Adjust = () => {}): NeutralRequest {
  const dialect = chatDialect(request.dialect);
  const fields = request.body.decoded;
  const neutral = blamingCaller(() => dialect.readRequest(fields, adjust));
  pairResults(neutral.messages);
  markLastPart(neutral.messages.at(-1)?.parts ?? [], fields);
  neutral.betas = betasOf(request.headers);
  return neutral;
}

/** Reads a whole answer that an exchange gave. Of several choices it reads the first. */
export function neutralAnswer(dialect: DialectName, body: Bytes): NeutralAnswer {
  return tidy(chatDialect(dialect).readAnswer(JsonNode.parse(body.toString())));
}

/** Reads a stream that a relay gave. */
export function streamDecoder(dialect: DialectName, emit: Emit): StreamDecoder {
  return chatDialect(dialect).decoder(emit);
}

/** `model` is named if the answer's facts name none. The default is the alias. */
export function writeAnswer(request: CallerRequest, answer: NeutralAnswer, model?: string): string {
  return chatDialect(request.dialect).writeAnswer(tidy(answer), contextOf(request, model));
}

export function streamWriter(request: CallerRequest, model?: string): StreamWriter {
  return new StreamWriter(chatDialect(request.dialect).partWriter(contextOf(request, model)));
}
