export interface MemberPartitions {
  memberId: string;
  partitions: number[];
}

/**
 * Shares the partitions evenly and moves as few as it can, because a new owner must first recover their state.
 * `claims` say what each member believes that it owns, and can overlap.
 */
export function sharePartitions(claims: MemberPartitions[], partitionCount: number): MemberPartitions[] {
  const unowned = new Set(Array.from({ length: partitionCount }, (_, partition) => partition));
  const largestFirst = claims.toSorted((a, b) => b.partitions.length - a.partitions.length);
  const quotaOf = (rank: number): number => Math.ceil((partitionCount - rank) / claims.length);
  const shares = largestFirst.map(({ memberId }): MemberPartitions => ({ memberId, partitions: [] }));
  const fill = (offered: (rank: number) => Iterable<number>): void => {
    for (const [rank, share] of shares.entries()) {
      for (const partition of offered(rank)) {
        if (share.partitions.length < quotaOf(rank) && unowned.delete(partition)) share.partitions.push(partition);
      }
    }
  };
  fill((rank) => largestFirst[rank]?.partitions ?? []);
  fill(() => unowned);
  for (const share of shares) share.partitions.sort((a, b) => a - b);
  return shares;
}
