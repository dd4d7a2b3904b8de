import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs, { type GroupMemberAssignment, type GroupMember as JoinedMember } from 'kafkajs';
import { OperatorError } from '../../base/errors.ts';
import type { Membership } from '../log.ts';
import { Outage } from '../outage.ts';
import { sharePartitions } from './assignment.ts';
import type { Cluster } from './cluster.ts';
import { protocolErrorOf } from './internals.ts';
import type { Link, Links } from './link.ts';

/** The least that a broker allows by default. */
const SESSION_TIMEOUT_MS = 6000;
const REBALANCE_TIMEOUT_MS = 8000;
const HEARTBEAT_INTERVAL_MS = 500;
const QUICK_ANSWER_MS = 2000;
const FIRST_SHARE_WAIT_MS = 15_000;
const REJOIN_ERRORS = ['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID'];
/** Every retry would fail the same way. */
const SETUP_ERRORS = ['GROUP_AUTHORIZATION_FAILED', 'INVALID_SESSION_TIMEOUT', 'INCONSISTENT_GROUP_PROTOCOL'];
const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;

export interface GroupOptions {
  groupId: string;
  /** Only shown by Kafka's tools: a share is a set of partition numbers in every topic. */
  topicName: string;
  partitionCount: number;
  onAssigned(partitions: number[]): void;
}

/**
 * A member of a consumer group that reads nothing through it. It speaks the group protocol itself, since kafkajs's
 * consumer can stop for good while the process lives. Out of contact, it keeps its share and keeps trying.
 */
export class GroupMember implements Membership {
  readonly #cluster: Cluster;
  readonly #group: GroupOptions;
  readonly #links: Links;
  readonly #outage: Outage;
  readonly #left = new AbortController();
  #running: Promise<void> | undefined;
  #leaving: Promise<void> | undefined;
  #coordinator: Link | undefined;
  #memberId = '';
  #generationId: number | undefined;
  #share: number[] | undefined;

  constructor(cluster: Cluster, group: GroupOptions) {
    this.#cluster = cluster;
    this.#group = group;
    this.#links = cluster.newLinks();
    this.#outage = new Outage(cluster.logger, `Keeping in touch with the group ${group.groupId}`);
  }

  /** Resolves after the first share has been reported, or after a wait if the group is out of reach. */
  start(): Promise<void> {
    return new Promise((resolve, reject) => {
      sleep(FIRST_SHARE_WAIT_MS, undefined, { ref: false }).then(resolve);
      this.#running = this.#run(resolve, reject).then(resolve);
    });
  }

  leave(): Promise<void> {
    this.#leaving ??= this.#leave();
    return this.#leaving;
  }

  async #leave(): Promise<void> {
    this.#left.abort();
    this.#links.drop(new Error('The member is leaving'));
    await this.#running;
    const giveUp = setTimeout(() => this.#links.close(), QUICK_ANSWER_MS);
    const member = { groupId: this.#group.groupId, memberId: this.#memberId };
    // If this fails, the session's timeout hands the share over.
    await this.#coordinator?.call((broker) => broker.leaveGroup(member)).catch(() => {});
    clearTimeout(giveUp);
    this.#links.close();
  }

  async #run(onShare: () => void, onRefused: (error: Error) => void): Promise<void> {
    const { signal } = this.#left;
    while (!signal.aborted) {
      try {
        await this.#keepInTouch();
        this.#outage.ended();
        onShare();
        await sleep(HEARTBEAT_INTERVAL_MS, undefined, { signal });
      } catch (error) {
        if (!signal.aborted) await this.#handleFailure(error as Error, onRefused);
      }
    }
  }

  async #keepInTouch(): Promise<void> {
    const { groupId } = this.#group;
    this.#coordinator ??= await this.#findCoordinator();
    const groupGenerationId = this.#generationId;
    if (groupGenerationId === undefined) return this.#join(this.#coordinator);
    const beat = { groupId, groupGenerationId, memberId: this.#memberId };
    await this.#coordinator.call((broker) => broker.heartbeat(beat), QUICK_ANSWER_MS);
  }

  async #handleFailure(error: Error, onRefused: (error: Error) => void): Promise<void> {
    const type = protocolErrorOf(error) ?? '';
    if (type === 'UNKNOWN_MEMBER_ID') this.#memberId = '';
    if (REJOIN_ERRORS.includes(type)) {
      this.#generationId = undefined;
      return;
    }
    if (SETUP_ERRORS.includes(type)) {
      onRefused(new OperatorError(`Kafka refused the group ${this.#group.groupId}: ${error.message}`));
    }
    // A new cluster makes its coordinator on first use, which is no outage.
    if (this.#share !== undefined || !/COORDINATOR|LOAD_IN_PROGRESS/.test(type)) this.#outage.failed(error);
    this.#coordinator = undefined;
    await this.#cluster.recover();
  }

  async #findCoordinator(): Promise<Link> {
    const request = { groupId: this.#group.groupId, coordinatorType: 0 } as const;
    const link = this.#links.to(this.#cluster.candidates()[0] as string);
    const { coordinator } = await link.call((broker) => broker.findGroupCoordinator(request), QUICK_ANSWER_MS);
    return this.#links.to(`${coordinator.host}:${coordinator.port}`);
  }

  async #join(coordinator: Link): Promise<void> {
    const { groupId, topicName } = this.#group;
    const userData = Buffer.from((this.#share ?? []).join(' '));
    const request = {
      groupId,
      memberId: this.#memberId,
      sessionTimeout: SESSION_TIMEOUT_MS,
      rebalanceTimeout: REBALANCE_TIMEOUT_MS,
      groupProtocols: [
        { name: 'tollgate', metadata: MemberMetadata.encode({ version: 0, topics: [topicName], userData }) },
      ],
    };
    const { generationId, memberId, members } = await coordinator.call((broker) => broker.joinGroup(request));
    this.#memberId = memberId;
    // Only the group's leader is told the members.
    const sync = { groupId, generationId, memberId, groupAssignment: this.#assign(members) };
    const { memberAssignment } = await coordinator.call((broker) => broker.syncGroup(sync));
    this.#generationId = generationId;
    const share = MemberAssignment.decode(memberAssignment)?.assignment[topicName] ?? [];
    if (share.join() === this.#share?.join()) return;
    this.#share = share;
    this.#group.onAssigned([...share]);
  }

  #assign(members: JoinedMember[]): GroupMemberAssignment[] {
    const claims = members.map(({ memberId, memberMetadata }) => {
      const owned = MemberMetadata.decode(memberMetadata)?.userData.toString().match(/\d+/g) ?? [];
      return { memberId, partitions: owned.map(Number) };
    });
    return sharePartitions(claims, this.#group.partitionCount).map(({ memberId, partitions }) => {
      const assignment = { [this.#group.topicName]: partitions };
      return {
        memberId,
        memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData: Buffer.alloc(0) }),
      };
    });
  }
}
