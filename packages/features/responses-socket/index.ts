import { Turns } from '../../base/turns.ts';
import { MAX_BODY_BYTES } from '../../dialects/wire.ts';
import type { Feature } from '../feature.ts';
import { HistoryRoom } from './memory.ts';
import { ResponsesSession, type Shared } from './session.ts';

/** Responses over a WebSocket. The socket ends here: each response is a streamed call through the pipeline. */
export const responsesSocket: Feature = {
  start({ services, pipeline }) {
    const shared: Shared = { services, pipeline, room: new HistoryRoom(services.current), largeFrames: new Turns() };
    return {
      socketRoutes: [
        {
          path: '/v1/responses',
          maxFrameBytes: MAX_BODY_BYTES,
          open: (request) => new ResponsesSession(shared, request),
        },
      ],
    };
  },
};
