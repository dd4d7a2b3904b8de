import { box, fill, h } from '../dom.ts';
import { ticksBetween } from './axis.ts';

const MAX_AXIS_LABELS = 8;

export interface Series {
  name: string;
  /** A CSS colour. */
  colour: string;
  /** The series has one value for each period. */
  values: number[];
}

export interface Chart {
  title: string;
  periods: string[];
  series: Series[];
  format(value: number): string;
  formatTick(value: number): string;
}

export function swatch(colour: string): HTMLElement {
  return h('i', { class: 'swatch', '--colour': colour });
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function valuesAt(series: Series[], period: number): number[] {
  return series.map(({ values }) => values[period] ?? 0);
}

/** Spend stacks upwards from zero, and a credit downwards. `heightOf` is a share of the plot. */
function segments(series: Series[], period: number, heightOf: (value: number) => number): HTMLElement[] {
  const ends = { up: 0, down: 0 };
  return series.flatMap(({ colour, values }) => {
    const value = values[period] ?? 0;
    if (value === 0) return [];
    const side = value > 0 ? 'up' : 'down';
    const start = heightOf(ends[side]);
    const end = heightOf(ends[side] + value);
    ends[side] += value;
    return h('i', { '--colour': colour, '--at': Math.min(start, end), '--size': Math.abs(end - start) });
  });
}

function tooltipLines({ periods, series, format }: Chart, period: number): HTMLElement[] {
  const lines = series
    .filter(({ values }) => values[period])
    .map(({ name, colour, values }) =>
      box('line', swatch(colour), h('span', {}, name), h('b', {}, format(values[period] ?? 0))),
    );
  const total = format(sum(valuesAt(series, period)));
  return [box('line total', h('span', {}, periods[period]), h('b', {}, total)), ...lines];
}

/** The pointer or the arrow keys pick a bar, and the tooltip reads it out. */
function addTooltip(plot: HTMLElement, bars: HTMLElement[], chart: Chart): void {
  const tooltip = h('div', { class: 'tooltip', role: 'status' });
  const last = bars.length - 1;
  let shown: number | undefined;
  function show(period?: number): void {
    shown = period;
    for (const [index, bar] of bars.entries()) bar.classList.toggle('picked', index === period);
    fill(tooltip, period !== undefined && tooltipLines(chart, period));
    if (period === undefined) return;
    const isOnLeft = period > last / 2;
    tooltip.classList.toggle('left', isOnLeft);
    tooltip.style.setProperty('--at', String((isOnLeft ? period : period + 1) / bars.length));
  }
  for (const [index, bar] of bars.entries()) bar.addEventListener('pointerenter', () => show(index));
  plot.addEventListener('pointerleave', ({ pointerType }) => pointerType === 'mouse' && show());
  plot.addEventListener('focus', () => show(shown ?? last));
  plot.addEventListener('blur', () => show());
  plot.addEventListener('keydown', (event) => {
    const from = shown ?? last;
    if (event.key === 'Escape') show();
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    show(Math.min(Math.max(to, 0), last));
  });
  plot.append(tooltip);
}

function plotOf(chart: Chart): HTMLElement {
  const { title, periods, series, formatTick } = chart;
  const stacks = (sign: number): number[] =>
    periods.map((_, period) => sum(valuesAt(series, period).filter((value) => value * sign > 0)));
  const ticks = ticksBetween(Math.min(...stacks(-1)), Math.max(...stacks(1)));
  const low = Math.min(...ticks);
  const high = Math.max(...ticks);
  const heightOf = (value: number): number => (value - low) / (high - low);
  const labelEvery = Math.ceil(periods.length / MAX_AXIS_LABELS);
  const bars = periods.map((label, period) => {
    const turn = period / labelEvery;
    const axisLabel = Number.isInteger(turn) && h('span', { class: turn % 2 === 1 && 'minor' }, label);
    return box('bar', segments(series, period, heightOf), axisLabel);
  });
  const plot = h(
    'div',
    { class: 'plot', tabindex: 0, role: 'group', 'aria-label': `${title}. Read it with the arrow keys.` },
    ticks.map((tick) => h('div', { class: 'tick', '--at': heightOf(tick) }, h('span', {}, formatTick(tick)))),
    bars,
  );
  addTooltip(plot, bars, chart);
  return plot;
}

/** Stacked bars, laid out by CSS so that they fit any width. The legend hides and shows each series. */
export function barChart(chart: Chart): HTMLElement {
  const hidden = new Set<Series>();
  const frame = box('frame', plotOf(chart));
  const legend = chart.series.map((series) => {
    const button = h('button', { 'aria-pressed': 'true' }, swatch(series.colour), h('span', {}, series.name));
    button.addEventListener('click', () => {
      if (!hidden.delete(series)) hidden.add(series);
      button.setAttribute('aria-pressed', String(!hidden.has(series)));
      fill(frame, plotOf({ ...chart, series: chart.series.filter((each) => !hidden.has(each)) }));
    });
    return button;
  });
  return box('chart', frame, h('div', { class: 'legend', role: 'group', 'aria-label': 'Legend' }, legend));
}
