export { neutralAnswer, neutralRequest, streamDecoder, streamWriter, writeAnswer } from './callers.ts';
export { errorBody, errorEvent } from './errors.ts';
export { eventsOf, partCollector } from './neutral/sequencer.ts';
export { readRequest } from './request/read.ts';
