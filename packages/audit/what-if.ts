import { systemClock } from '../base/clock.ts';
import { zoneFor } from '../cell-client/zones.ts';
import { demandOfOneLine } from '../cells/jobs/admission.ts';
import { handleCommand } from '../cells/partition.ts';
import { initialState } from '../cells/state.ts';
import type { Config } from '../config/schema/config.ts';
import { keySettingsOf, tenantSettingsOf } from '../config/schema/tenants.ts';
import type { CallLabels } from '../contracts/calls.ts';
import { isTenantCell, nameOfCell, ORGANISATION_CELL } from '../contracts/cell-ids.ts';
import { type Change, COMMAND_VERSION, type Command, type CommandOf, TOKEN_PROOF } from '../contracts/commands.ts';
import { type EventRecord, timeOf } from '../contracts/events.ts';
import { currentForm } from '../contracts/read-command.ts';
import type { Reply } from '../contracts/replies.ts';
import { RULES_VERSION } from '../contracts/rules.ts';
import { sliceAt } from '../pipeline/meter/stream-guard.ts';
import { type Routes, routesOf, type Target } from '../pipeline/resolve/routes.ts';
import type { Catalogue } from '../pricing/catalogue.ts';
import { repriced } from './reprice.ts';
import { hasUnitLine, repricedCeiling, repricedTask } from './reprice-task.ts';

type Reserve = CommandOf<'Reserve'>;

/** A count of calls that the other configuration would have decided differently. */
export interface Difference {
  tenant: string;
  /** The limit that decides it, or the error code where no limit does. */
  limit: string;
  calls: number;
}

function countDifference(table: Map<string, Difference>, { labels, demand }: Reserve, limit: string): void {
  const { tenant } = labels;
  const key = JSON.stringify([tenant, limit]);
  table.set(key, { tenant, limit, calls: (table.get(key)?.calls ?? 0) + (demand.calls ?? 1) });
}

/** Sends history's calls through fresh cells that have the newest rules and another configuration's limits and prices. */
export class WhatIf {
  readonly #wouldRefuse = new Map<string, Difference>();
  readonly #wouldAdmit = new Map<string, Difference>();
  readonly #routes: Routes;
  readonly #onRecord: (record: EventRecord) => void;
  readonly #state = initialState(0, RULES_VERSION);
  /** A time zone's table of offsets runs out, so each cell is configured again in every year of the history. */
  readonly #configuredYears = new Map<string, number>();
  #now = 0;
  #offset = 0;

  constructor(config: Config, onRecord: (record: EventRecord) => void, catalogue?: Catalogue) {
    this.#routes = routesOf(config, systemClock, catalogue);
    this.#onRecord = onRecord;
  }

  /** The calls that were admitted and would have been refused. */
  get wouldRefuse(): Difference[] {
    return [...this.#wouldRefuse.values()];
  }

  /** The calls that were refused and would have been admitted. What they would have cost cannot be known. */
  get wouldAdmit(): Difference[] {
    return [...this.#wouldAdmit.values()];
  }

  add(record: EventRecord): void {
    const { cell, command: stored, events } = record;
    if (!isTenantCell(cell) || stored.type === 'Malformed') return;
    const command = currentForm(stored);
    this.#now = timeOf(record);
    this.#configure(ORGANISATION_CELL);
    this.#configure(cell);
    if (command.type === 'Reserve') this.#reserve(command, events);
    else if (command.type === 'Configure') this.#applyUnlessOverridden(command);
    else if (command.type === 'Settle' || command.type === 'Record')
      this.#sendToTenantAndOrganisation(this.#repriced(command, events));
    else if (command.type === 'Extend') this.#sendToTenantAndOrganisation(this.#repricedExtend(command));
    else if (command.type === 'SettleLines') this.#sendUntilDone(this.#repricedLines(command));
    else if (command.type === 'Job') this.#replayJob(command);
    else if (command.type !== 'Note') this.#sendToTenantAndOrganisation(command);
  }

  #send(command: Command): Reply {
    const position = { epoch: 0, offset: this.#offset++, appendTime: this.#now };
    const { reply, sealed } = handleCommand(
      this.#state,
      { command: { ...command, v: COMMAND_VERSION, sentAt: this.#now } },
      position,
    );
    if (sealed !== undefined) this.#onRecord(JSON.parse(sealed.line));
    return reply;
  }

  get #hasOrganisationLimits(): boolean {
    return this.#routes.config.limits.length > 0;
  }

  #sendToTenantAndOrganisation(command: Command): void {
    this.#send(command);
    if (this.#hasOrganisationLimits) this.#send({ ...command, cell: ORGANISATION_CELL });
  }

  /** Other prices make rows of another size, so a record may have room for fewer than it had. */
  #sendUntilDone(command: Command): void {
    for (const cell of this.#hasOrganisationLimits ? [command.cell, ORGANISATION_CELL] : [command.cell]) {
      let reply = this.#send({ ...command, cell });
      while (reply.outcome === 'unfinished') reply = this.#send({ ...command, cell });
    }
  }

  /** Claims and moves shift no money, so only a job's beginning and its end are replayed. */
  #replayJob(command: CommandOf<'Job'>): void {
    const { action } = command;
    if (action.kind === 'open') this.#send({ ...command, action: { ...action, caller: undefined } });
    else if (action.kind === 'close') this.#send({ ...command, action: { ...action, version: 1 } });
    else if (action.kind === 'adopt' || action.kind === 'finish') this.#sendUntilDone(command);
  }

  #change(cell: string, change: Change): void {
    const envelope = { v: COMMAND_VERSION, cell, id: `what-if-${this.#offset}`, sentAt: this.#now } as const;
    this.#send({ ...envelope, type: 'Configure', actor: 'what-if', source: 'file', change });
  }

  #tenantNamed(cell: string): Config['tenants'][string] | undefined {
    const { tenants } = this.#routes.config;
    return Object.hasOwn(tenants, nameOfCell(cell)) ? tenants[nameOfCell(cell)] : undefined;
  }

  #configure(cell: string): void {
    const year = new Date(this.#now).getUTCFullYear();
    if (this.#configuredYears.get(cell) === year) return;
    this.#configuredYears.set(cell, year);
    const { timezone, limits } = this.#routes.config;
    const tenant = this.#tenantNamed(cell);
    if (cell === ORGANISATION_CELL) {
      this.#change(cell, { kind: 'organisation', settings: { timezone, limits }, zone: zoneFor(timezone, this.#now) });
    } else if (tenant !== undefined) {
      this.#change(cell, {
        kind: 'tenant',
        settings: tenantSettingsOf(tenant),
        zone: zoneFor(tenant.timezone, this.#now),
      });
      for (const [name, key] of Object.entries(tenant.keys))
        this.#change(cell, { kind: 'key', name, settings: keySettingsOf(key, []) });
    }
  }

  /** A tenant or key that the configuration does not name keeps the settings that it had. */
  #applyUnlessOverridden({ cell, change }: CommandOf<'Configure'>): void {
    const tenant = this.#tenantNamed(cell);
    if (change.kind === 'revoke') return;
    if (tenant === undefined || (change.kind === 'key' && !Object.hasOwn(tenant.keys, change.name)))
      this.#change(cell, change);
  }

  #targetOf({ model = '', provider, providerModel }: CallLabels): Target | undefined {
    const targets = this.#routes.aliases.get(model)?.targets;
    return targets?.find(({ providerName, target }) => providerName === provider && target.model === providerModel);
  }

  #repriced(command: CommandOf<'Settle' | 'Record'>, events: EventRecord['events']): Command {
    const call = events.flatMap((event) => ('call' in event && event.call) || []).at(-1);
    const target = call && this.#targetOf(call.labels);
    const proven =
      command.type === 'Record' && command.proof !== undefined ? { ...command, proof: TOKEN_PROOF } : command;
    if (command.meter === undefined || target === undefined) return proven;
    const cell = this.#state.cells.get(command.cell);
    const hold = cell?.holds.get(command.id) ?? cell?.expired.get(command.id)?.hold;
    if (hold === undefined ? hasUnitLine(command.meter) : hold.demand.ceiling !== undefined)
      return { ...proven, meter: repricedTask(command.meter, target.prices) };
    const tier = command.ending.serviceTier ?? call?.labels.serviceTierAsked;
    return { ...proven, meter: repriced(command.meter, target, tier) };
  }

  #repricedLines(command: CommandOf<'SettleLines'>): Command {
    const hold = this.#state.cells.get(command.cell)?.holds.get(command.hold);
    const target = hold && this.#targetOf(hold.labels);
    if (hold === undefined || target === undefined) return command;
    const lines = command.lines.map((line) => {
      const { meter, ending, labels } = line;
      // A batch's pictures keep their recorded price, as further lines do.
      if (meter === undefined || hasUnitLine(meter)) return line;
      const tier = ending.serviceTier ?? labels?.serviceTierAsked ?? hold.labels.serviceTierAsked;
      return { ...line, meter: repriced(meter, target, tier, hold.demand.processing) };
    });
    return { ...command, lines };
  }

  /** If a stream's hold expires, it is charged at the rates of its last Extend. */
  #repricedExtend(command: CommandOf<'Extend'>): Command {
    const labels = this.#state.cells.get(command.cell)?.holds.get(command.id)?.labels;
    const target = labels && this.#targetOf(labels);
    if (command.meter === undefined || target === undefined) return command;
    return { ...command, meter: repriced(command.meter, target, labels?.serviceTierAsked) };
  }

  #demandOf({ cell, labels, demand, job }: Reserve): Reserve['demand'] {
    const prices = this.#targetOf(labels)?.prices;
    if (demand.ceiling !== undefined) return prices ? repricedCeiling(demand, demand.ceiling, prices) : demand;
    // A long prompt can cost more for each token, and a batch's sum is no prompt.
    const { inputTokens } = demandOfOneLine(demand, job?.largestLine);
    const rates = prices?.holdRates(inputTokens, {
      serviceTier: labels.serviceTierAsked,
      processing: demand.processing,
    });
    const reserve = this.#tenantNamed(cell)?.reserve;
    const { tokensPerSecond } = demand;
    let { slice } = demand;
    if (reserve === 'rolling' && tokensPerSecond !== undefined) slice ??= sliceAt(tokensPerSecond);
    else if (reserve !== undefined) slice = undefined;
    const feeMicros = demand.calls === undefined ? (rates?.feeMicros ?? demand.feeMicros) : demand.feeMicros;
    return { ...demand, ...rates, feeMicros, slice, canRecount: false };
  }

  #reserve(original: Reserve, events: EventRecord['events']): void {
    const outcome = events.find((event) => event.type === 'Reserved' || event.type === 'Refused');
    if (outcome === undefined || (outcome.type === 'Refused' && outcome.refusal.limit === undefined)) return;
    // A call that waited is replayed by its last try, and cannot be made to wait longer.
    const command: Reserve = { ...original, proof: TOKEN_PROOF, demand: this.#demandOf(original), mayWait: undefined };
    let reply = this.#send(command);
    if (reply.outcome === 'granted' && this.#hasOrganisationLimits)
      reply = this.#send({ ...command, cell: ORGANISATION_CELL, caps: undefined });
    if (reply.outcome === 'granted' && outcome.type === 'Reserved') return;
    if (reply.outcome === 'refused' && outcome.type === 'Reserved')
      countDifference(this.#wouldRefuse, original, reply.refusal.limit?.id ?? reply.refusal.code);
    if (reply.outcome === 'granted' && outcome.type === 'Refused')
      countDifference(this.#wouldAdmit, original, outcome.refusal.limit?.id ?? '');
    const { v, cell, id, sentAt } = command;
    this.#sendToTenantAndOrganisation({ v, cell, id, sentAt, type: 'Release', ending: { status: 'refused' } });
  }
}
