import kafkajs, { type GroupMemberAssignment, type GroupMember as JoinedMember } from 'kafkajs';
import { OperatorError } from '../base/errors.ts';
import { Outage } from '../base/outage.ts';
import { pause, succeedsWithin } from '../base/waiting.ts';
import type { MemberPartitions } from './assignment.ts';
import { protocolErrorOf } from './client.ts';
import type { Cluster } from './cluster.ts';
import type { Connection, ConnectionPool } from './connection.ts';

/** The least that a broker allows by default. */
const SESSION_TIMEOUT_MS = 6000;
const REBALANCE_TIMEOUT_MS = 8000;
const QUICK_ANSWER_MS = 2000;
/** Every retry would fail the same way. */
const SETUP_ERRORS = ['GROUP_AUTHORIZATION_FAILED', 'INVALID_SESSION_TIMEOUT', 'INCONSISTENT_GROUP_PROTOCOL'];
const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;

export interface CommittedOffset {
  offset: number;
  metadata: string;
}

/** Old and new builds share groups, so `protocol` and the format of `userData` must not change. */
export interface GroupOptions {
  groupId: string;
  topic: string;
  protocol: string;
  heartbeatIntervalMs: number;
  /** What this member tells the group's leader at each join. It is given the generation of its last join, or -1. */
  userData(generationId: number): string;
  /** Shares out the partitions, when this member is the leader. */
  assign(members: { memberId: string; userData: string }[]): MemberPartitions[];
  /** Asked before each heartbeat. */
  wantsRebalance?(): boolean;
  /** Called after each rebalance, and again after each heartbeat. */
  onAssignment(partitions: number[]): void;
  /** The group may have given this member's partitions to others. */
  onLost?(): void;
  /** Kafka's ACLs or settings keep this member out. It keeps trying all the same. */
  onRefused?(error: OperatorError): void;
}

/**
 * A member of a consumer group, from its construction until `leave`. It speaks the group protocol itself, since
 * kafkajs's consumer can stop for good while the process lives.
 */
export class GroupMember {
  /** Resolves once `leave` has ended the heartbeats. */
  readonly stopped: Promise<void>;
  readonly #cluster: Cluster;
  readonly #group: GroupOptions;
  readonly #outage: Outage;
  readonly #stopping = new AbortController();
  readonly #left = new AbortController();
  readonly #membershipPool: ConnectionPool;
  /** A join can take seconds, and commits must not wait behind it. */
  readonly #offsetsPool: ConnectionPool;
  #leaving: Promise<void> | undefined;
  #coordinator: string | undefined;
  #lookUpCount = 0;
  #memberId = '';
  #generationId = -1;
  #mustJoin = true;
  #lastContactAt = 0;
  #assignment: number[] | undefined;

  constructor(cluster: Cluster, group: GroupOptions) {
    this.#cluster = cluster;
    this.#group = group;
    this.#outage = new Outage(cluster.logger, `Keeping in touch with the group ${group.groupId}`);
    this.#membershipPool = cluster.openPool(this.#stopping.signal);
    this.#offsetsPool = cluster.openPool(this.#left.signal);
    this.stopped = this.#run();
  }

  /** Hands this member's partitions over at once. If that fails, the session's timeout does. */
  leave(): Promise<void> {
    this.#leaving ??= this.#leave();
    return this.#leaving;
  }

  async fetchCommitted(partition: number): Promise<CommittedOffset | undefined> {
    const request = {
      groupId: this.#group.groupId,
      topics: [{ topic: this.#group.topic, partitions: [{ partition }] }],
    };
    const { responses } = await this.#toCoordinator(this.#offsetsPool).call((broker) => broker.offsetFetch(request));
    const found = responses[0]?.partitions[0];
    return found && Number(found.offset) >= 0
      ? { offset: Number(found.offset), metadata: found.metadata ?? '' }
      : undefined;
  }

  /** The commit is not sent after the signal, since a later generation of this member might have it accepted. */
  async commit(partition: number, { offset, metadata }: CommittedOffset, lost: AbortSignal): Promise<void> {
    const topics = [{ topic: this.#group.topic, partitions: [{ partition, offset: String(offset), metadata }] }];
    await this.#toCoordinator(this.#offsetsPool).call((broker) => {
      lost.throwIfAborted();
      return broker.offsetCommit({ ...this.#identity, topics });
    });
  }

  get #identity(): { groupId: string; groupGenerationId: number; memberId: string } {
    return { groupId: this.#group.groupId, groupGenerationId: this.#generationId, memberId: this.#memberId };
  }

  #toCoordinator(pool: ConnectionPool): Connection {
    if (this.#coordinator === undefined) throw new Error(`The coordinator of ${this.#group.groupId} is not known`);
    return pool.to(this.#coordinator);
  }

  async #leave(): Promise<void> {
    this.#stopping.abort();
    await this.stopped;
    if (this.#coordinator !== undefined && this.#memberId !== '') {
      const connection = this.#offsetsPool.to(this.#coordinator);
      await succeedsWithin(
        connection.call((broker) => broker.leaveGroup(this.#identity)),
        QUICK_ANSWER_MS,
      );
    }
    this.#left.abort();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        this.#coordinator ??= await this.#findCoordinator();
        await (this.#mustJoin || this.#group.wantsRebalance?.() ? this.#join() : this.#sendHeartbeat());
        this.#lastContactAt = performance.now();
        this.#outage.ended();
        this.#group.onAssignment(this.#assignment ?? []);
        await pause(this.#group.heartbeatIntervalMs, signal);
      } catch (error) {
        if (!signal.aborted) await this.#handleFailure(error as Error);
      }
    }
  }

  async #findCoordinator(): Promise<string> {
    const request = { groupId: this.#group.groupId, coordinatorType: 0 } as const;
    const connection = this.#membershipPool.to(this.#cluster.brokerAddresses(this.#lookUpCount++)[0] as string);
    const { coordinator } = await connection.call((broker) => broker.findGroupCoordinator(request), QUICK_ANSWER_MS);
    return `${coordinator.host}:${coordinator.port}`;
  }

  async #sendHeartbeat(): Promise<void> {
    await this.#toCoordinator(this.#membershipPool).call((broker) => broker.heartbeat(this.#identity), QUICK_ANSWER_MS);
  }

  async #join(): Promise<void> {
    const { groupId, topic, protocol } = this.#group;
    const coordinator = this.#toCoordinator(this.#membershipPool);
    this.#mustJoin = true;
    const userData = Buffer.from(this.#group.userData(this.#generationId));
    const request = {
      groupId,
      memberId: this.#memberId,
      sessionTimeout: SESSION_TIMEOUT_MS,
      rebalanceTimeout: REBALANCE_TIMEOUT_MS,
      groupProtocols: [{ name: protocol, metadata: MemberMetadata.encode({ version: 0, topics: [topic], userData }) }],
    };
    const { generationId, memberId, members } = await coordinator.call((broker) => broker.joinGroup(request));
    this.#memberId = memberId;
    this.#generationId = generationId;
    const sync = { groupId, generationId, memberId, groupAssignment: this.#assign(members) };
    const { memberAssignment } = await coordinator.call((broker) => broker.syncGroup(sync));
    this.#assignment = MemberAssignment.decode(memberAssignment)?.assignment[topic] ?? [];
    this.#mustJoin = false;
  }

  /** Only the group's leader is told the members, so any other member assigns nothing. */
  #assign(members: JoinedMember[]): GroupMemberAssignment[] {
    const decoded = members.map(({ memberId, memberMetadata }) => ({
      memberId,
      userData: MemberMetadata.decode(memberMetadata)?.userData.toString() ?? '',
    }));
    return this.#group.assign(decoded).map(({ memberId, partitions }) => {
      const assignment = { [this.#group.topic]: partitions };
      return {
        memberId,
        memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData: Buffer.alloc(0) }),
      };
    });
  }

  async #handleFailure(error: Error): Promise<void> {
    const type = protocolErrorOf(error) ?? '';
    const isExpelled = type === 'UNKNOWN_MEMBER_ID' || type === 'ILLEGAL_GENERATION';
    if (type === 'UNKNOWN_MEMBER_ID') this.#memberId = '';
    if (isExpelled) this.#group.onLost?.();
    if (isExpelled || type === 'REBALANCE_IN_PROGRESS') {
      this.#mustJoin = true;
      return;
    }
    if (performance.now() - this.#lastContactAt > SESSION_TIMEOUT_MS) this.#group.onLost?.();
    if (SETUP_ERRORS.includes(type)) {
      this.#group.onRefused?.(new OperatorError(`Kafka refused the group ${this.#group.groupId}: ${error.message}`));
    }
    // A new cluster makes its coordinator on first use, which is no outage.
    if (this.#assignment !== undefined || !/COORDINATOR|LOAD_IN_PROGRESS/.test(type)) this.#outage.failed(error);
    this.#coordinator = undefined;
    await this.#cluster.backOff();
  }
}
