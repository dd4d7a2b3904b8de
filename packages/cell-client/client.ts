import { randomBytes } from 'node:crypto';
import { ClockWatch } from '../base/clock.ts';
import { gatewayError } from '../base/errors.ts';
import { sleep } from '../base/waiting.ts';
import { LEAP_MS } from '../cells/bounds.ts';
import { PARTITION_CELL, partitionOf } from '../contracts/cell-ids.ts';
import {
  type Command,
  type CommandType,
  type Draft,
  MAX_COMMAND_BYTES,
  type Query,
  type StoredCommand,
  SWITCH_COMMAND_VERSION,
} from '../contracts/commands.ts';
import type { DueJob } from '../contracts/jobs.ts';
import { storedForm } from '../contracts/read-command.ts';
import type { Done, Figures, PartitionHead, Refused, Replies, Reply } from '../contracts/replies.ts';
import { FIRST_RULES, RULES_VERSION, type Rules, rulesOf } from '../contracts/rules.ts';
import { type Log, type LogRecord, LogUnavailableError } from '../log/log.ts';
import type { Directory } from './directory.ts';
import { PartitionClock } from './partition-clock.ts';
import { followReplies, type ReplyFeed, type ReplyReceiver } from './reply-feed.ts';

const WATCH_EVERY_MS = 50;

/** A reply can be lost with its decider, and a repeat gets it again. */
const REPEAT_AFTER_MS = 1_000;

const PROBE_WAIT_MS = 1_000;
const RETRY_MS = 200;

/** Midnight in every time zone falls on a quarter of an hour. */
const QUARTER_HOUR_MS = 900_000;

/** The most settlements and records that may wait for the log to return. */
const MAX_UNDELIVERED = 100_000;

type AppendListener = (partition: number, record: LogRecord, command: StoredCommand) => void;

/** `byMs` is less than 0 for a jump back. */
type JumpListener = (byMs: number) => void;

/** What a decider in the same process uses to skip the hops through the log. */
export interface LocalSender extends ReplyReceiver {
  onAppended(listener: AppendListener): void;
}

/** A command that waits for its reply. */
interface PendingRequest {
  partition: number;
  command: StoredCommand;
  text: string;
  clockTerm: number;
  /** These two are times of the monotonic clock. */
  giveUpAt: number;
  repeatAt: number;
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

export interface CellClientOptions {
  log: Log;
  /** How long a request waits out an election or a takeover. */
  waitMs: number;
  processId?: string;
  now?: () => number;
  /** Tells which rules each partition has. Without it, commands have the first version, which all rules accept. */
  directory?: Pick<Directory, 'rules' | 'clockTerm'>;
}

/** Sends commands to cells, and brings back their replies. */
export class CellClient implements LocalSender {
  readonly processId: string;
  waitMs: number;
  readonly #log: Log;
  readonly #now: () => number;
  readonly #directory: CellClientOptions['directory'];
  readonly #pending = new Map<string, PendingRequest>();
  readonly #down = new Set<number>();
  readonly #probing = new Set<number>();
  readonly #clocks: PartitionClock[];
  readonly #clockWatch: ClockWatch;
  readonly #jumpListeners = new Set<JumpListener>();
  readonly #timer: NodeJS.Timeout;
  #feed: ReplyFeed | undefined;
  #appendListener: AppendListener | undefined;
  #lastId = 0;
  #undelivered = 0;
  #isClosed = false;

  constructor({
    log,
    waitMs,
    processId = randomBytes(9).toString('base64url'),
    now = () => Date.now(),
    directory,
  }: CellClientOptions) {
    this.processId = processId;
    this.waitMs = waitMs;
    this.#log = log;
    this.#now = now;
    this.#directory = directory;
    this.#clocks = this.#allPartitions().map(() => new PartitionClock());
    this.#clockWatch = new ClockWatch(now());
    this.#timer = setInterval(() => this.#watch(), WATCH_EVERY_MS);
  }

  static async connect(options: CellClientOptions): Promise<CellClient> {
    const client = new CellClient(options);
    client.#feed = await followReplies(options.log, client);
    return client;
  }

  /** Some partition is known not to answer. */
  get isDegraded(): boolean {
    return this.#down.size > 0;
  }

  /** There is no room to keep another call's record until the log returns. */
  get isBacklogFull(): boolean {
    return this.#undelivered >= MAX_UNDELIVERED;
  }

  get undelivered(): number {
    return this.#undelivered;
  }

  newId(): string {
    this.#lastId += 1;
    return `${this.processId}-${this.#lastId.toString(36).padStart(6, '0')}`;
  }

  isDown(cell: string): boolean {
    return this.#down.size > 0 && this.#down.has(this.#partitionOf(cell));
  }

  /** The rules that a sender to this cell can count on. A feature that needs newer ones asks for `tollgate upgrade`. */
  rulesOf(cell: string): Rules {
    return this.rulesAt(this.#partitionOf(cell));
  }

  /** A partition may have rules that this build does not know, and those still accept what it writes. */
  rulesAt(partition: number): Rules {
    return rulesOf(Math.min(this.#directory?.rules(partition) ?? FIRST_RULES.version, RULES_VERSION));
  }

  /** Switches one partition, whatever its decider knows. `upgradeRules` checks that first. */
  switchRules(partition: number, rules: number): Promise<Done> {
    return this.#askPartition<'SwitchRules'>(partition, PARTITION_CELL, { type: 'SwitchRules', rules }, this.waitMs);
  }

  /** Sets a partition's time back to this process's clock, whether or not that undoes a leap. */
  setClock(partition: number, actor: string): Promise<Done> {
    return this.#askPartition<'SetClock'>(partition, PARTITION_CELL, { type: 'SetClock', actor }, this.waitMs);
  }

  /** The listener hears of a jump of this process's clock before any command bears the new time. */
  onClockJump(listener: JumpListener): void {
    this.#jumpListeners.add(listener);
  }

  offClockJump(listener: JumpListener): void {
    this.#jumpListeners.delete(listener);
  }

  /** The cell's reply. Rejects with `LogUnavailableError` after the wait, or at once if it is known to be down. */
  ask<Type extends CommandType>(cell: string, draft: Draft<Type>, waitMs = this.waitMs): Promise<Replies[Type]> {
    if (this.isDown(cell)) return Promise.reject(new LogUnavailableError('the log is down'));
    return this.#askPartition(this.#partitionOf(cell), cell, draft, waitMs);
  }

  read<Kind extends Query['kind']>(cell: string, query: Query & { kind: Kind }): Promise<Figures<Kind> | Refused> {
    return this.ask<'Read'>(cell, { type: 'Read', query }) as Promise<Figures<Kind> | Refused>;
  }

  /** Asks a question that is never refused, of one of a partition's cells or of `PARTITION_CELL`. */
  async readAt<Kind extends 'head' | 'jobs' | 'objects'>(
    partition: number,
    cell: string,
    query: Query & { kind: Kind },
  ): Promise<Figures<Kind>['figures']> {
    if (this.#down.has(partition)) throw new LogUnavailableError('the log is down');
    const reply = await this.#askPartition<'Read'>(partition, cell, { type: 'Read', query }, this.waitMs);
    return (reply as Figures<Kind>).figures;
  }

  /** A partition's jobs that wait for a claim. The directory's `jobs` entries say which partitions can have any. */
  dueJobs(partition: number, max: number, kinds?: string[]): Promise<DueJob[]> {
    return this.listJobs(partition, { max, kinds });
  }

  listJobs(partition: number, query: Omit<Extract<Query, { kind: 'jobs' }>, 'kind'>): Promise<DueJob[]> {
    return this.readAt<'jobs'>(partition, PARTITION_CELL, { kind: 'jobs', ...query });
  }

  /** Every partition's head, after all commands that are durable now. */
  heads(): Promise<PartitionHead[]> {
    if (this.isDegraded) return Promise.reject(new LogUnavailableError('the log is down'));
    return Promise.all(this.#allPartitions().map((partition) => this.#headOf(partition, this.waitMs)));
  }

  /** As `heads`, once no call can still be admitted to a day that has ended, in any time zone. */
  async closedHeads(): Promise<PartitionHead[]> {
    const closing = (await this.heads()).map(async (head, partition) => {
      if ((head.recordedAt ?? 0) >= head.now - (head.now % QUARTER_HOUR_MS)) return head;
      await this.#askPartition<'Tick'>(partition, PARTITION_CELL, { type: 'Tick' }, this.waitMs);
      return this.#headOf(partition, this.waitMs);
    });
    return Promise.all(closing);
  }

  /** Resolves once the command is durable, however long that takes, and wants no reply. */
  async tell<Type extends CommandType>(cell: string, draft: Draft<Type>): Promise<void> {
    const partition = this.#partitionOf(cell);
    const command = this.#commandOf(partition, cell, draft, undefined);
    const text = JSON.stringify(command);
    this.#undelivered += 1;
    try {
      for (;;) {
        try {
          return await this.#append(partition, command, text, undefined);
        } catch (error) {
          if (this.#isClosed || !(error instanceof LogUnavailableError)) throw error;
          await sleep(RETRY_MS);
        }
      }
    } finally {
      this.#undelivered -= 1;
    }
  }

  /** As `tell`, for a sender that does not wait. It is dropped when the backlog is full. */
  post<Type extends CommandType>(cell: string, draft: Draft<Type>): void {
    if (!this.isBacklogFull) this.tell(cell, draft).catch(() => {});
  }

  receive(type: string, id: string, reply: Reply): void {
    const request = this.#pending.get(type + id);
    if (request === undefined) return;
    this.#pending.delete(type + id);
    this.#down.delete(request.partition);
    if (reply.outcome === 'refused' && reply.refusal.now)
      this.#clocks[request.partition]?.noteTime(reply.refusal.now, request.clockTerm);
    if (reply.outcome === 'rejected') request.reject(new Error(`a ${type} command was rejected: ${reply.reason}`));
    else request.resolve(reply);
  }

  onAppended(listener: AppendListener): void {
    this.#appendListener = listener;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    for (const { reject } of this.#pending.values()) reject(new LogUnavailableError('the gateway is stopping'));
    this.#pending.clear();
    await this.#feed?.close();
  }

  #partitionOf(cell: string): number {
    return partitionOf(cell, this.#log.installation.partitions);
  }

  #allPartitions(): number[] {
    return Array.from({ length: this.#log.installation.partitions }, (_, partition) => partition);
  }

  #clockTerm(partition: number): number {
    return this.#directory?.clockTerm(partition) ?? 0;
  }

  #readClock(): number {
    const time = this.#now();
    const jumpMs = this.#clockWatch.jumpTo(time);
    if (jumpMs === 0) return time;
    if (jumpMs < 0) for (const clock of this.#clocks) clock.noteClockWentBack();
    // A decider would ask for this too, but only after the next calls had been dated.
    for (const partition of jumpMs < -LEAP_MS ? this.#allPartitions() : []) {
      if (!this.rulesAt(partition).correctsTime) continue;
      const command = this.#commandOf<'SetClock'>(partition, PARTITION_CELL, { type: 'SetClock' });
      this.#append(partition, command, JSON.stringify(command), PROBE_WAIT_MS).catch(() => {});
    }
    for (const listener of this.#jumpListeners) listener(jumpMs);
    return time;
  }

  #commandOf<Type extends CommandType>(
    partition: number,
    cell: string,
    draft: Draft<Type>,
    replyTo?: string,
  ): StoredCommand {
    const v = draft.type === 'SwitchRules' ? SWITCH_COMMAND_VERSION : this.rulesAt(partition).commandVersion;
    const time = this.#readClock();
    const clock = this.#clocks[partition] as PartitionClock;
    const sentAt = draft.type === 'SetClock' ? time : clock.sentAt(time, this.#clockTerm(partition));
    const envelope = { v, cell, id: draft.id ?? this.newId(), sentAt, replyTo };
    return storedForm(Object.assign(envelope, draft, { id: envelope.id }) as unknown as Command);
  }

  async #append(partition: number, command: StoredCommand, value: string, waitMs: number | undefined): Promise<void> {
    const key = command.cell;
    const term = this.#clockTerm(partition);
    const { offset, appendTime } = await this.#log.append('commands', partition, [{ key, value }], waitMs);
    this.#clocks[partition]?.noteStored(command.sentAt, appendTime, term);
    this.#appendListener?.(partition, { key, value, offset, appendTime }, command);
  }

  #askPartition<Type extends CommandType>(
    partition: number,
    cell: string,
    draft: Draft<Type>,
    waitMs: number,
  ): Promise<Replies[Type]> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new LogUnavailableError('the gateway is stopping');
      const command = this.#commandOf(partition, cell, draft, this.processId);
      const text = JSON.stringify(command);
      if (command.type === 'Configure' && Buffer.byteLength(text) > MAX_COMMAND_BYTES) {
        throw gatewayError('request_too_large', `The settings of ${cell} are over ${MAX_COMMAND_BYTES} bytes.`);
      }
      const giveUpAt = performance.now() + waitMs;
      const clockTerm = this.#clockTerm(partition);
      const request = {
        partition,
        command,
        text,
        clockTerm,
        giveUpAt,
        repeatAt: Infinity,
        resolve,
        reject,
      } as PendingRequest;
      this.#pending.set(command.type + command.id, request);
      this.#send(request, waitMs);
    });
  }

  #send(request: PendingRequest, waitMs: number): void {
    request.repeatAt = Infinity;
    const repeatIn = (ms: number) => (): void => {
      request.repeatAt = performance.now() + ms;
    };
    this.#append(request.partition, request.command, request.text, waitMs).then(
      repeatIn(REPEAT_AFTER_MS),
      repeatIn(RETRY_MS),
    );
  }

  async #headOf(partition: number, waitMs: number): Promise<PartitionHead> {
    const reply = await this.#askPartition<'Read'>(
      partition,
      PARTITION_CELL,
      { type: 'Read', query: { kind: 'head' } },
      waitMs,
    );
    return (reply as Figures<'head'>).figures;
  }

  #watch(): void {
    this.#readClock();
    const now = performance.now();
    for (const [name, request] of this.#pending) {
      if (now >= request.giveUpAt) this.#giveUp(name, request);
      else if (now >= request.repeatAt) this.#send(request, Math.ceil(request.giveUpAt - now));
    }
    for (const partition of this.#down) this.#probe(partition);
  }

  #giveUp(name: string, { partition, reject }: PendingRequest): void {
    this.#pending.delete(name);
    reject(new LogUnavailableError(`partition ${partition} of the log did not answer in time`));
    const isFirstDown = this.#down.size === 0;
    this.#down.add(partition);
    // The others are probably down too, and their callers should not each wait to find out.
    if (isFirstDown) for (const other of this.#allPartitions()) this.#probe(other);
  }

  #probe(partition: number): void {
    if (this.#probing.has(partition)) return;
    this.#probing.add(partition);
    const finish = (): boolean => this.#probing.delete(partition);
    this.#headOf(partition, PROBE_WAIT_MS).then(finish, finish);
  }
}
