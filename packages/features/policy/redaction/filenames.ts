import { extname } from 'node:path';
import type { Form, FormFile } from '../../../dialects/form/form.ts';
import type { Redactor } from './redactor.ts';
import type { Work } from './work.ts';

/** Vendors tell a file's format by its extension, which an address before it would otherwise swallow. */
const EXTENSION =
  /^\.(?:png|jpe?g|webp|gif|flac|mp[34]|mpeg|mpga|m4a|og[ag]|opus|wav|webm|pdf|txt|md|csv|jsonl?|html|xml|docx?|xlsx?|pptx?|zip)$/i;

/** The names of a form's files are the caller's text too. */
export function* redactFilenames(form: Form, redactor: Redactor): Work<Form> {
  const files: FormFile[] = [];
  for (const file of form.files) {
    const extension = EXTENSION.exec(extname(file.filename))?.[0] ?? '';
    const stem = file.filename.slice(0, file.filename.length - extension.length);
    files.push({ ...file, filename: (yield* redactor.redact(stem, () => 'filename')) + extension });
  }
  return { ...form, files };
}
