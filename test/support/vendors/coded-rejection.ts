import { Rejection } from './vendor.ts';

/** A 400 whose body has one of OpenAI's error codes. */
export class CodedRejection extends Rejection {
  readonly code: string;

  constructor(message: string, code: string) {
    super(400, message);
    this.code = code;
  }
}

export function demandCoded(condition: unknown, message: string, code: string): asserts condition {
  if (!condition) throw new CodedRejection(message, code);
}
