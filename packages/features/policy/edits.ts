import type { Span } from '../../base/json/scan.ts';

export interface Edit extends Span {
  text: string;
}

/** The edits are in order, and do not overlap. With none, the result is the same string. */
export function edited(text: string, edits: Edit[]): string {
  let result = '';
  let copied = 0;
  for (const edit of edits) {
    result += text.slice(copied, edit.start) + edit.text;
    copied = edit.end;
  }
  return result + text.slice(copied);
}
