// Reads what a caller sends on a Responses WebSocket.
import { gatewayError } from '../../../base/errors.ts';
import { type Members, splitObject } from '../../../base/json/members.ts';
import { type JsonNode, ShapeError } from '../../../base/json/node.ts';
import type { RawJson } from '../../../base/json/write.ts';
import { decodedRaw, RequestBody } from '../../request/body.ts';
import { blamingCaller } from '../../request/read.ts';
import { inputItems } from '../references.ts';
import { type Items, itemsOf } from './items.ts';

const STREAM_ID = /^[\w.-]{1,256}$/;
const STEER_FIELDS = new Set(['type', 'previous_response_id', 'input']);

/** A request over HTTP must not have these. */
const SOCKET_FIELDS = ['type', 'stream_id', 'generate', 'background'];

export interface CreateFrame {
  type: 'response.create';
  /** The request's fields, as they were written. */
  fields: Members;
  input: Items;
  previousId: string | undefined;
  /** It only warms up: its input is kept, and no model is called. */
  isWarmUp: boolean;
  isStored: boolean;
  isInConversation: boolean;
}

export interface SteerFrame {
  type: 'response.steer';
  responseId: string;
  /** As it was written, since a failure returns it. */
  written: RawJson;
  /** Undefined if the frame holds anything but a user's messages. */
  input: Items | undefined;
}

export interface InterruptFrame {
  type: 'response.interrupt';
  responseId: string;
}

export type ClientFrame = CreateFrame | SteerFrame | InterruptFrame;

export interface OpenedFrame {
  streamId: string | undefined;
  /** Throws `CallError`, which belongs to the frame's stream. */
  read(): ClientFrame;
}

function readInput(fields: JsonNode): Items {
  const input = fields.get('input');
  if (input.present && input.asString() === undefined && !Array.isArray(input.value))
    input.expected('a string or an array');
  return itemsOf(inputItems(fields), 'latin1');
}

function readCreate(body: RequestBody): CreateFrame {
  const root = body.latin1View;
  if (root.get('background').optional()?.boolean()) throw new ShapeError('background', 'is not for a WebSocket');
  const previous = root.get('previous_response_id').optional();
  const isInConversation = root.get('conversation').present;
  if (previous && isInConversation) throw new ShapeError('previous_response_id', 'cannot go with `conversation`');
  const fields = splitObject(body.bytes);
  for (const name of SOCKET_FIELDS) fields.delete(name);
  return {
    type: 'response.create',
    fields,
    input: readInput(root),
    previousId: previous && body.text(previous),
    isWarmUp: root.get('generate').optional()?.boolean() === false,
    isStored: root.get('store').value !== false,
    isInConversation,
  };
}

function readSteer(body: RequestBody): SteerFrame {
  const root = body.latin1View;
  const items = inputItems(root);
  const isValid =
    root.keys().every((name) => STEER_FIELDS.has(name)) &&
    items.length > 0 &&
    items.every((item) => item.get('role').value === 'user' && item.get('content').present);
  return {
    type: 'response.steer',
    responseId: body.text(root.get('previous_response_id')),
    written: root.get('input').present ? decodedRaw(root.get('input')) : 'null',
    input: isValid ? itemsOf(items, 'latin1') : undefined,
  };
}

function readFrame(body: RequestBody): ClientFrame {
  const type = body.latin1View.get('type');
  switch (type.value) {
    case 'response.create':
      return readCreate(body);
    case 'response.steer':
      return readSteer(body);
    case 'response.interrupt':
      return { type: 'response.interrupt', responseId: body.text(body.latin1View.get('response_id')) };
    default:
      return type.expected('"response.create", "response.steer" or "response.interrupt"');
  }
}

/** Throws `CallError` for a frame that belongs to no stream. */
export function openFrame(bytes: Buffer): OpenedFrame {
  const body = blamingCaller(() => new RequestBody(bytes, false));
  const named = body.latin1View.get('stream_id');
  if (named.present && !STREAM_ID.test(named.asString() ?? '')) {
    const message = '`stream_id` must be 1 to 256 letters, digits, underscores, hyphens or periods.';
    throw gatewayError('invalid_stream_id', message, { param: 'stream_id' });
  }
  return { streamId: named.asString(), read: () => blamingCaller(() => readFrame(body)) };
}
