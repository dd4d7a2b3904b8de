export { neutralAnswer, neutralRequest, streamDecoder, streamWriter, writeAnswer } from './callers.ts';
export { errorBody, errorEvent, failedStream } from './errors.ts';
export { heartbeat } from './heartbeat.ts';
export { eventsOf, partCollector } from './neutral/sequencer.ts';
export { chatDialect, DIALECTS } from './registry.ts';
export { readRequest } from './request/read.ts';
