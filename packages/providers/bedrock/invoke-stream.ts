import { JsonNode } from '../../base/json/node.ts';
import type { Reframer } from '../../dialects/passthrough/reframed-relay.ts';
import { streamError } from './failures.ts';
import { type Frame, FrameReader } from './frames.ts';

/** Claude writes an event's type first, which saves parsing it. */
const LEADING_TYPE = /^\{"type":"(\w+)"/;

/** A frame holds one Messages event, in base64. One with no type keeps the connection open, and says nothing. */
function eventOf({ payload }: Frame): Buffer | undefined {
  const data = Buffer.from(JsonNode.parse(payload).get('bytes').string(), 'base64').toString();
  const type = LEADING_TYPE.exec(data)?.[1] ?? JsonNode.parse(data).get('type').asString();
  if (type === undefined || !/^\w+$/.test(type)) return undefined;
  // In JSON a line can end only between values.
  return Buffer.from(`event: ${type}\ndata: ${data.replace(/[\r\n]/g, '')}\n\n`);
}

/** Turns the stream of InvokeModel into Anthropic's. */
export function invokeReframer(): Reframer {
  const frames = new FrameReader();
  return function* reframe(chunk) {
    for (const frame of frames.push(chunk)) {
      const type = frame.header(':event-type');
      if (type === undefined) throw streamError(frame);
      const event = type === 'chunk' ? eventOf(frame) : undefined;
      if (event !== undefined) yield event;
    }
  };
}
