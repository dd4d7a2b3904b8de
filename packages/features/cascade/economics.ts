/** What a cascade's calls cost. */
export interface CascadeTotals {
  drafts: number;
  escalations: number;
  /** Each cost is the average of one call, and undefined if there was none to measure. */
  draftMicros: number | undefined;
  strongMicros: number | undefined;
}

export interface CascadeEconomics {
  escalationRate: number | null;
  /** Above this escalation rate, asking the strong target every time is cheaper. */
  breakEvenRate: number | null;
}

function shareOf(part: number | undefined, whole: number | undefined): number | null {
  return part === undefined || !whole ? null : part / whole;
}

/** A cascade costs `draft + rate × strong` a request, against `strong` without it. */
export function economicsOf({ drafts, escalations, draftMicros, strongMicros }: CascadeTotals): CascadeEconomics {
  const saving = draftMicros === undefined || strongMicros === undefined ? undefined : strongMicros - draftMicros;
  return { escalationRate: shareOf(escalations, drafts), breakEvenRate: shareOf(saving, strongMicros) };
}
