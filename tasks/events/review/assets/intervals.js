// Edits of a list of intervals. Each returns a new list, so that undo is a stack of lists.

export const STATES = ["absent", "present", "uncertain", "not observable"];
export const [ABSENT, PRESENT] = [0, 1];

export const isSingle = (row) => row.single === true;

const inOrder = (rows) => rows.sort((a, b) => a.start - b.start || isSingle(a) - isSingle(b));

/** Adds a label. A stretch takes its time from other stretches; unless present, it clears single events too. */
export function paint(rows, added) {
  const kept = rows.flatMap((row) => {
    if (isSingle(added)) return [row];
    if (isSingle(row)) return added.state !== PRESENT && row.start >= added.start && row.start < added.end ? [] : [row];
    const parts = [{ ...row, end: Math.min(row.end, added.start) }, { ...row, start: Math.max(row.start, added.end) }];
    return parts.filter((part) => part.start < part.end);
  });
  return inOrder([...kept, added]);
}

/** Labels as absent whatever no stretch covers in the window. */
export function fillAbsent(rows, [start, end]) {
  const gaps = rows.filter((row) => !isSingle(row)).reduce(
    (left, row) => paint(left, row).filter((part) => part !== row),
    [{ start, end, state: ABSENT, category: "", iscrowd: null, attrs: {} }],
  );
  return inOrder([...rows, ...gaps]);
}
