import type { ProgressListener } from '../../../packages/audit/export-file.ts';

const REPORT_EVERY_MS = 2_000;

/** Prints the count of records on standard error, once the work has taken long enough to wonder about. */
export function progressPrinter(verb: string): ProgressListener {
  let reportAt = performance.now() + REPORT_EVERY_MS;
  return (records, total) => {
    if (performance.now() < reportAt) return;
    reportAt = performance.now() + REPORT_EVERY_MS;
    const of = total === undefined ? '' : ` of ${total.toLocaleString('en-US')}`;
    process.stderr.write(`${verb} ${records.toLocaleString('en-US')}${of} records\n`);
  };
}
