import { detailsOfObjects, type NotedObject, type NotedSizes } from '../../contracts/objects.ts';

/** This many of the longest ids stay far below the size of a command. */
const OBJECTS_IN_A_NOTE = 100;

/** The details of the notes that put these objects on record. The sizes go in the first, so list a response first. */
export function notesOf(
  provider: string,
  objects: NotedObject[],
  sizes?: NotedSizes,
): ReturnType<typeof detailsOfObjects>[] {
  return Array.from({ length: Math.ceil(objects.length / OBJECTS_IN_A_NOTE) }, (_, index) => {
    const start = index * OBJECTS_IN_A_NOTE;
    return detailsOfObjects(provider, objects.slice(start, start + OBJECTS_IN_A_NOTE), index === 0 ? sizes : undefined);
  });
}
