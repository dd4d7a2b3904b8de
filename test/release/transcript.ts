/** Records a gateway's answers by name, without the parts that differ from one run to the next. */
import type { Init, Reply } from '../support/gateway-client.ts';
import { type Json, parseIfJson } from '../support/json.ts';
import type { Server } from './builds.ts';
import { withoutAdvice, withoutCorrections } from './deliberate.ts';

/** Each keeps enough of the form for a change of format to show. */
const VARYING_TEXT: [RegExp, string][] = [
  // A time on the hour is the edge of a window, or was given by the test.
  [/\d{4}-\d\d-\d\dT\d\d:(?!00:00)\d\d:\d\d\.\d{3}Z/g, '<time>'],
  [/\d{4}-\d\d-\d\dT\d\d:00:00\.(?!000)\d{3}Z/g, '<time>'],
  [/\b(req|msg|resp|chatcmpl|call|fc|rs|toolu|gemini(?=-\d+$))([-_])[\w-]*[\dA-Z][\w-]*/g, '$1$2<id>'],
  [/\btg-[\w-]{20,}/g, 'tg-<secret>'],
  [/\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/g, '<uuid>'],
  [/\b(?:[0-9a-f]{8}:)?[0-9a-f]{32,}\b/g, '<hash>'],
  [/^[\w-]{12}-[0-9a-z]{6}$/, '<command id>'],
  [/^\d{13}(?:-\d+){3}$/, '<cursor>'],
  [/\[EMAIL_[0-9a-f]{10}\]/g, '[EMAIL_<digest>]'],
  [/\bhmac:[\w-]+/g, 'hmac:<digest>'],
  [/\b(in|for|after) \d+(?:\.\d+)? ?(s|seconds|ms)\b/g, '$1 <number> $2'],
];

/** Only the type of these fields is compared. */
const VARYING_FIELD = /^(?:latency\w*Ms|\w+TokenMs|durationMs|created|created_at|projected|runsOutAt|pin|version)$/;

/** Only the presence of these headers is compared. */
const VARYING_HEADER = /^(?:date|age|etag|content-length|x-tollgate-cache-entry|x-ratelimit-reset-.*)$/;

/** A longer `Retry-After` is the time to a reset, which shrinks as the test runs. */
const MAX_FIXED_RETRY_SECONDS = 60;

const HOUR_MS = 3_600_000;
const EARLIEST_TIME_MS = Date.UTC(2020, 0);
const ANSWER_LIMIT_MS = 30_000;

export function stable(value: Json, field = ''): Json {
  if (VARYING_FIELD.test(field) && value !== null && typeof value !== 'object') return `<${typeof value}>`;
  if (typeof value === 'string')
    return VARYING_TEXT.reduce((text, [from, to]) => text.replace(from, to), withoutAdvice(value));
  if (typeof value === 'number' && value > EARLIEST_TIME_MS && value % HOUR_MS !== 0) return '<time in ms>';
  if (typeof value !== 'object' || value === null) return value;
  const kept = withoutCorrections(value);
  if (Array.isArray(kept)) return kept.map((item) => stable(item));
  return Object.fromEntries(Object.entries(kept).map(([key, item]) => [key, stable(item, key)]));
}

function stableHeader(name: string, value: string): string {
  const varies = VARYING_HEADER.test(name) || (name === 'retry-after' && Number(value) > MAX_FIXED_RETRY_SECONDS);
  return varies ? '<present>' : stable(value);
}

/** Rows of different subjects may be recorded in the same millisecond, so only each subject's own order is compared. */
function groupedBySubject(rows: Json[]): Json[] {
  const subjectOf = ({ tenant, kind, name }: Json): string => JSON.stringify([tenant, kind, name]);
  return rows.toSorted((a, b) => subjectOf(a).localeCompare(subjectOf(b)));
}

/** JSON, or an event stream's lines with their JSON, or text. */
function contentOf({ headers, body, text }: Reply): Json {
  if (body?.data?.[0]?.at !== undefined) return { ...body, data: groupedBySubject(body.data) };
  if (!headers.get('content-type')?.startsWith('text/event-stream')) return body ?? text;
  return text.split('\n').map((line) => parseIfJson(line.replace(/^data: /, '')) ?? line);
}

export interface Answer {
  status: number;
  headers: Record<string, string | null>;
  body: Json;
}

export class Transcript {
  readonly server: Server;
  readonly answers: Record<string, Answer> = {};

  constructor(server: Server) {
    this.server = server;
  }

  /** `summarise` picks what is promised of a body that may otherwise change. */
  async send(name: string, path: string, init: Init = {}, summarise = contentOf): Promise<Reply> {
    if (name in this.answers) throw new Error(`Two requests are named "${name}"`);
    const reply = await this.server
      .send(path, { ...init, signal: AbortSignal.timeout(ANSWER_LIMIT_MS) })
      .catch((cause) => {
        throw new Error(`"${name}" got no answer from ${this.server.build.folder}`, { cause });
      });
    const headers = [...reply.headers].map(([header, value]) => [header, stableHeader(header, value)]);
    const body = stable(reply.status === 200 ? summarise(reply) : contentOf(reply));
    this.answers[name] = { status: reply.status, headers: Object.fromEntries(headers), body };
    return reply;
  }

  /** Sends a request such as `GET /admin/me` with the admin's key. */
  admin(request: string, body?: unknown): Promise<Reply> {
    const [method, path] = request.split(' ');
    const name = `#${Object.keys(this.answers).length} ${stable(request)} ${JSON.stringify(stable(body))?.slice(0, 120) ?? ''}`;
    return this.send(name.trim(), path, { method, body, key: this.server.adminKey });
  }

  get headerNames(): string[] {
    return [...new Set(Object.values(this.answers).flatMap(({ headers }) => Object.keys(headers)))];
  }

  /** Marks where these headers are absent, since a known header on a new kind of answer is a change too. */
  withAbsent(headerNames: string[]): Record<string, Answer> {
    const absent = Object.fromEntries(headerNames.map((name) => [name, null]));
    const answers = Object.entries(this.answers);
    return Object.fromEntries(
      answers.map(([name, answer]) => [name, { ...answer, headers: { ...absent, ...answer.headers } }]),
    );
  }
}
