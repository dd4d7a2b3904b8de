import { JsonNode } from '../base/json/node.ts';
import { chatDecoder, readChatAnswer } from './chat/read-answer.ts';
import { readChatRequest } from './chat/read-request.ts';
import { ChatPartWriter, writeChatAnswer } from './chat/write-answer.ts';
import type { AnswerContext, ChatDialect } from './dialect.ts';
import { betasOf } from './messages/inspect.ts';
import { messagesDecoder, readMessagesAnswer } from './messages/read-answer.ts';
import { readMessagesRequest } from './messages/read-request.ts';
import { MessagesPartWriter, writeMessagesAnswer } from './messages/write-answer.ts';
import type { Emit, NeutralAnswer, StreamDecoder } from './neutral/answer.ts';
import { markLastPart, putResultsFirst } from './neutral/reading.ts';
import type { AssistantPart, NeutralRequest } from './neutral/request.ts';
import { finishAfter } from './neutral/sequencer.ts';
import { StreamWriter } from './neutral/stream-writer.ts';
import type { Adjust } from './provider.ts';
import { blamingCaller } from './request/read.ts';
import { readResponsesAnswer, responsesDecoder } from './responses/read-answer.ts';
import { readResponsesRequest } from './responses/read-request.ts';
import { ResponsesPartWriter, writeResponsesAnswer } from './responses/write-answer.ts';
import { type Bytes, type CallerRequest, type DialectName, UnsupportedError } from './wire.ts';

/* Between a caller's dialect and the neutral form, for translation and for the stages above one call. */

const CHAT_DIALECTS: Partial<Record<DialectName, ChatDialect>> = {
  chat: {
    readRequest: readChatRequest,
    readAnswer: readChatAnswer,
    decoder: chatDecoder,
    writeAnswer: writeChatAnswer,
    partWriter: (context) => new ChatPartWriter(context),
  },
  messages: {
    readRequest: readMessagesRequest,
    readAnswer: readMessagesAnswer,
    decoder: messagesDecoder,
    writeAnswer: writeMessagesAnswer,
    partWriter: (context) => new MessagesPartWriter(context),
  },
  responses: {
    readRequest: readResponsesRequest,
    readAnswer: readResponsesAnswer,
    decoder: responsesDecoder,
    writeAnswer: writeResponsesAnswer,
    partWriter: (context) => new ResponsesPartWriter(context),
  },
};

function chatDialect(name: DialectName): ChatDialect {
  const dialect = CHAT_DIALECTS[name];
  if (dialect === undefined) throw new UnsupportedError(`this provider has no ${name} API`);
  return dialect;
}

function contextOf({ body, model }: CallerRequest, servedBy = model): AnswerContext {
  return { fields: body.decoded, model: servedBy };
}

/** No empty text, no empty arguments, and a finish reason that agrees with the parts. */
function tidy({ parts, finish, facts }: NeutralAnswer): NeutralAnswer {
  const kept = parts.flatMap((part): AssistantPart[] => {
    if (part.type === 'toolCall') return [part.arguments.trim() === '' ? { ...part, arguments: '{}' } : part];
    return part.text !== '' || (part.type === 'reasoning' && part.signature) ? [part] : [];
  });
  return {
    parts: kept,
    finish: finishAfter(
      finish,
      kept.some(({ type }) => type === 'toolCall'),
    ),
    facts,
  };
}

/** Throws `UnsupportedError` for what the neutral form cannot hold, and `CallError` for a malformed request. */
export function neutralRequest(request: CallerRequest, adjust: Adjust = () => {}): NeutralRequest {
  const dialect = chatDialect(request.dialect);
  const fields = request.body.decoded;
  const neutral = blamingCaller(() => dialect.readRequest(fields, adjust));
  putResultsFirst(neutral);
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
