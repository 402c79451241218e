// Turns a plane of marks into closed paths, by marching squares.

// A cell lies between four pixels. For each set of marked corners (1 upper left, 2 upper right, 4 lower right,
// 8 lower left), the sides that the line runs from and to. The mark is always on the same hand, so the lines join up.
const [TOP, RIGHT, BOTTOM, LEFT] = [[1, 0], [2, 1], [1, 2], [0, 1]];
const LINES = [
  [], [[TOP, LEFT]], [[RIGHT, TOP]], [[RIGHT, LEFT]],
  [[BOTTOM, RIGHT]], [[TOP, LEFT], [BOTTOM, RIGHT]], [[BOTTOM, TOP]], [[BOTTOM, LEFT]],
  [[LEFT, BOTTOM]], [[TOP, BOTTOM]], [[RIGHT, TOP], [LEFT, BOTTOM]], [[RIGHT, BOTTOM]],
  [[LEFT, RIGHT]], [[TOP, RIGHT]], [[LEFT, TOP]], [],
];
const LIVER = 1;

/** For each mark, its path and the column and row of its top. The liver takes in whatever is marked. */
export function trace(plane, rows, columns) {
  const width = 2 * columns + 4;
  const steps = new Map();
  const at = (row, column) => (row < 0 || column < 0 || row >= rows || column >= columns ? 0 : plane[row * columns + column]);
  for (let row = -1; row < rows; row++) {
    for (let column = -1, upperLeft = 0, lowerLeft = 0; column < columns; column++) {
      const upperRight = at(row, column + 1), lowerRight = at(row + 1, column + 1);
      if (upperLeft !== upperRight || upperLeft !== lowerLeft || upperLeft !== lowerRight) {
        const corners = [upperLeft, upperRight, lowerRight, lowerLeft];
        const place = ([x, y]) => (2 * row + 2 + y) * width + 2 * column + 2 + x;
        for (const mark of new Set([LIVER, ...corners.filter(Boolean)])) {
          const set = corners.reduce((bits, each, bit) => bits | ((mark === LIVER ? each > 0 : each === mark) << bit), 0);
          if (!steps.has(mark)) steps.set(mark, new Map());
          for (const [from, to] of LINES[set]) steps.get(mark).set(place(from), place(to));
        }
      }
      upperLeft = upperRight;
      lowerLeft = lowerRight;
    }
  }
  const point = (place) => [(place % width) / 2 - 1, Math.floor(place / width) / 2 - 1];
  return [...steps].map(([mark, next]) => ({ mark, top: point(next.keys().next().value), path: join(next, point) }));
}

/** Follows the steps round each loop, and rounds off its corners. */
function join(next, point) {
  const path = new Path2D();
  for (const start of next.keys()) {
    const loop = [];
    for (let place = start, following; (following = next.get(place)) !== undefined; place = following) {
      next.delete(place);
      loop.push(point(place));
    }
    const between = (index) => loop.at(index).map((value, axis) => (value + loop[(index + 1) % loop.length][axis]) / 2);
    path.moveTo(...between(-1));
    loop.forEach((corner, index) => path.quadraticCurveTo(...corner, ...between(index)));
    path.closePath();
  }
  return path;
}
