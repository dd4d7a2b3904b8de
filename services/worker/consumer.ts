import type { Logger } from '../../packages/base/logger.ts';
import { type MemberPartitions, sharePartitions } from '../../packages/kafka/assignment.ts';
import { GroupMember } from '../../packages/kafka/group-member.ts';
import { persist } from '../../packages/kafka/persist.ts';
import { TopicWriter } from '../../packages/kafka/topic-writer.ts';
import { AutoCreatingCluster } from '../../packages/kafka/topics.ts';
import type { KafkaOptions } from '../../packages/log/kafka/options.ts';
import { PartitionAssignment, type RecordHandler } from './partition-assignment.ts';

const HEARTBEAT_INTERVAL_MS = 300;

/**
 * A partition moves in two rebalances: its holder first finishes its calls and commits, and only then is it given to
 * another member. So a partition that another member still holds goes to nobody in this round.
 */
function assignCooperatively(
  members: { memberId: string; userData: string }[],
  partitionCount: number,
): MemberPartitions[] {
  const claims = members.map(({ memberId, userData }) => {
    const [_generation, ...partitions] = userData.split(',').map(Number);
    return { memberId, partitions };
  });
  return sharePartitions(claims, partitionCount).map(({ memberId, partitions }) => {
    const heldByOthers = new Set(claims.flatMap((claim) => (claim.memberId === memberId ? [] : claim.partitions)));
    return { memberId, partitions: partitions.filter((partition) => !heldByOthers.has(partition)) };
  });
}

/** An intake's side of Kafka: its partitions of the topic of requests, and the writer of its results. */
export class IntakeConsumer {
  readonly results: TopicWriter;
  readonly #cluster: AutoCreatingCluster;
  readonly #topic: string;
  readonly #resultsTopic: string;
  readonly #handler: RecordHandler;
  /** The partitions that it works on, or is still letting go of. */
  readonly #held = new Map<number, PartitionAssignment>();
  #member: GroupMember | undefined;
  /** What the group last assigned. It is undefined before the first rebalance. */
  #assigned: number[] | undefined;
  #atLastJoin = { held: [] as number[], partitionCount: 0 };
  #isReleased = false;

  constructor(
    kafka: KafkaOptions,
    { topic, results }: { topic: string; results: string },
    handler: RecordHandler,
    logger: Logger,
  ) {
    const cluster = new AutoCreatingCluster(kafka, [topic, results], logger);
    this.results = new TopicWriter(cluster, results);
    this.#cluster = cluster;
    this.#topic = topic;
    this.#resultsTopic = results;
    this.#handler = handler;
    persist(cluster, `Finding ${topic} and ${results}`, cluster.closed, () => cluster.refresh()).then(
      () => this.#join(`${kafka.prefix}.intake.${topic}`),
      () => {},
    );
  }

  /** It has joined its group, though it may have no partitions. */
  get isReady(): boolean {
    return this.#assigned !== undefined;
  }

  /** The lag summed over its partitions. It waits while Kafka is away. */
  async lag(): Promise<number> {
    const lags = await Promise.all(Array.from(this.#held.values(), (assignment) => assignment.lag()));
    return lags.reduce((sum, lag) => sum + lag, 0);
  }

  /** Starts no more records. Resolves when the running ones are published and committed. */
  async release(): Promise<void> {
    this.#isReleased = true;
    for (const assignment of this.#held.values()) assignment.release();
    await Promise.all(Array.from(this.#held.values(), ({ ended }) => ended));
  }

  async close(): Promise<void> {
    this.#isReleased = true;
    this.#loseAll();
    await this.#member?.leave();
    this.#cluster.close();
  }

  #join(groupId: string): void {
    if (this.#isReleased) return;
    const member: GroupMember = new GroupMember(this.#cluster, {
      groupId,
      topic: this.#topic,
      protocol: 'tollgate-intake',
      heartbeatIntervalMs: HEARTBEAT_INTERVAL_MS,
      userData: (generationId) => {
        this.#atLastJoin = { held: [...this.#held.keys()], partitionCount: this.#cluster.partitionCount(this.#topic) };
        // The generation is included because a join that says nothing new starts no rebalance.
        return [generationId, ...this.#atLastJoin.held].join();
      },
      assign: (members) => assignCooperatively(members, this.#atLastJoin.partitionCount),
      wantsRebalance: () => this.#wantsRebalance(),
      onAssignment: (partitions) => this.#apply(member, partitions),
      onLost: () => this.#loseAll(),
    });
    this.#member = member;
  }

  /** The topic has gained partitions, or a partition that was taken from this member is now free for another. */
  #wantsRebalance(): boolean {
    const { held, partitionCount } = this.#atLastJoin;
    if (partitionCount !== this.#cluster.partitionCount(this.#topic)) return true;
    return held.some((partition) => !this.#assigned?.includes(partition) && !this.#held.has(partition));
  }

  #apply(member: GroupMember, assigned: number[]): void {
    this.#assigned = assigned;
    for (const [partition, assignment] of this.#held) if (!assigned.includes(partition)) assignment.release();
    for (const partition of assigned) {
      if (this.#isReleased || this.#held.has(partition)) continue;
      const parts = { cluster: this.#cluster, member, resultsTopic: this.#resultsTopic, handler: this.#handler };
      const assignment = new PartitionAssignment(parts, { topic: this.#topic, partition });
      this.#held.set(partition, assignment);
      void assignment.ended.then(() => this.#held.delete(partition));
    }
  }

  #loseAll(): void {
    for (const assignment of this.#held.values()) assignment.lose();
  }
}
