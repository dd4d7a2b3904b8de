import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { AnswerStream } from '../../packages/pipeline/outcome.ts';
import type { Outgoing } from '../../packages/pipeline/outgoing.ts';

/** A caller that takes nothing for this long is dropped, or its hold would be renewed for ever. */
const MAX_STALL_MS = 300_000;

const MAX_HEADER_LENGTH = 4_096;
const SAFE_HEADER = /^[\x20-\x7e]*$/;
const UNSAFE_IN_HEADER = /[^\x20-\x7e]/gu;

function headerValue(text: string): string {
  if (SAFE_HEADER.test(text)) return text.slice(0, MAX_HEADER_LENGTH);
  const escaped = text.replace(UNSAFE_IN_HEADER, (character) =>
    Buffer.from(character).toString('hex').replace(/../g, '%$&'),
  );
  return escaped.slice(0, MAX_HEADER_LENGTH);
}

export function requestIdHeaders(requestId: string): OutgoingHttpHeaders {
  return { 'x-tollgate-request-id': requestId, 'x-request-id': requestId, 'request-id': requestId };
}

function drained(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => response.destroy(), MAX_STALL_MS);
    const finish = (): void => {
      clearTimeout(timer);
      response.off('drain', finish).off('close', finish);
      resolve();
    };
    response.on('drain', finish).on('close', finish);
  });
}

async function sendStream(response: ServerResponse, stream: AnswerStream, isCutOff: () => boolean): Promise<void> {
  for await (const bytes of stream) {
    if (response.destroyed) return;
    // Not reading the next piece is what holds the provider back.
    if (!response.write(bytes)) await drained(response);
  }
  // A stream that was cut off at this end must not look whole.
  if (isCutOff()) response.destroy();
  else response.end();
}

export function respond(
  response: ServerResponse,
  requestId: string,
  outgoing: Outgoing,
  isCutOff: () => boolean,
): Promise<void> | undefined {
  const headers = requestIdHeaders(requestId);
  for (const name in outgoing.headers) headers[name] = headerValue(outgoing.headers[name] ?? '');
  if ('body' in outgoing) {
    headers['content-type'] = outgoing.contentType;
    headers['content-length'] = Buffer.byteLength(outgoing.body);
    response.writeHead(outgoing.status, headers).end(outgoing.body);
    return undefined;
  }
  headers['content-type'] = 'text/event-stream; charset=utf-8';
  headers['cache-control'] = 'no-cache';
  headers['x-accel-buffering'] = 'no';
  response.writeHead(outgoing.status, headers);
  return sendStream(response, outgoing.stream, isCutOff);
}
