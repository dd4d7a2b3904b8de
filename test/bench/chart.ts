import { type ContestantKind, kindOf } from './contestants.ts';
import type { Summary } from './report.ts';

const LOOKS: Record<ContestantKind, { label: string; colour: string }> = {
  proxy: { label: 'Plain proxy', colour: '#b6bcc6' },
  embedded: { label: 'Tollgate, embedded', colour: '#1f6feb' },
  kafka: { label: 'Tollgate, Kafka', colour: '#4c9aff' },
  'kafka-apart': { label: 'The same, roles apart', colour: '#9ccaff' },
  portkey: { label: 'Portkey', colour: '#e08a2e' },
};
const WIDTH = 760;
const BAR_LEFT = 160;
const BAR_WIDTH = 430;
const ROW_HEIGHT = 20;

function row({ contestant, figures }: Summary, most: number, top: number): string {
  const kind = kindOf(contestant);
  const { label, colour } = LOOKS[kind];
  const name = `<text x="${BAR_LEFT - 8}" y="${top + 12}" text-anchor="end">${contestant === kind ? label : 'The same, as released'}</text>`;
  if (figures.callsPerSecond === undefined) return `${name}<text x="${BAR_LEFT}" y="${top + 12}">no valid round</text>`;
  const { median, min, max } = figures.callsPerSecond;
  const length = (value: number): number => Math.round((value / most) * BAR_WIDTH);
  const share = contestant === 'proxy' || !figures.ofProxy ? '' : `, ${Math.round(figures.ofProxy.median * 100)}%`;
  return [
    name,
    `<rect x="${BAR_LEFT}" y="${top}" width="${length(median)}" height="15" fill="${colour}"/>`,
    `<path d="M${BAR_LEFT + length(min)} ${top + 7.5}H${BAR_LEFT + length(max)}" stroke="#24292f"/>`,
    `<text x="${BAR_LEFT + length(max) + 8}" y="${top + 12}">${Math.round(median).toLocaleString('en')}/s${share}</text>`,
  ].join('');
}

/** Throughput as bars, each workload on its own scale. */
export function chartOf(workloads: { title: string; summaries: Summary[] }[]): string {
  const parts = [
    '<text x="16" y="24">Calls a second and share of the proxy: medians, with a line from the least to the most</text>',
  ];
  let top = 40;
  for (const { title, summaries } of workloads) {
    const most = Math.max(...summaries.map(({ figures }) => figures.callsPerSecond?.max ?? 0));
    parts.push(`<text x="16" y="${top + 14}" font-weight="bold">${title}</text>`);
    parts.push(...summaries.map((summary, index) => row(summary, most, top + (index + 1.2) * ROW_HEIGHT)));
    top += (summaries.length + 1.7) * ROW_HEIGHT;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${top}" font-family="sans-serif" font-size="13" fill="#24292f">`,
    '<title>Throughput by workload</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
