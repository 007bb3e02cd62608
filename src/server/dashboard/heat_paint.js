// Draws a grid of heat_grid.js on a canvas.

const HOTTEST = 3; // times the layer's mean
const HEAT_SHADES = 64;
const MAP_MARGIN = { left: 32, top: 22 };

// The size of a cell. Where the columns cannot fit, the canvas grows and its frame scrolls.
function cellSize(grid, frameWidth) {
  return {
    width: Math.max(2.5, (frameWidth - MAP_MARGIN.left) / grid.columns),
    height: Math.max(7, Math.min(32, Math.floor(390 / grid.rows.length))),
  };
}

function readTheme() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name).trim();
  const channels = (hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const stops = [0, 1, 2, 3, 4].map((stop) => channels(colour(`--heat-${stop}`)));
  const heat = Array.from({ length: HEAT_SHADES + 1 }, (_, shade) => {
    const position = (shade / HEAT_SHADES) * (stops.length - 1);
    const stop = Math.min(Math.floor(position), stops.length - 2);
    const blend = (from, channel) => from + (stops[stop + 1][channel] - from) * (position - stop);
    return `rgb(${stops[stop].map(blend)})`;
  });
  const ranks = Array.from({ length: RANK_COLOURS }, (_, rank) => colour(rankVariable(rank)));
  return {
    heat: (load) => heat[Math.round(HEAT_SHADES * Math.min(1, load / HOTTEST))],
    rank: (rank) => ranks[rank % RANK_COLOURS],
    font: `10px ${style.fontFamily}`,
    panel: colour("--panel"),
    text: colour("--text"),
    quiet: colour("--quiet"),
  };
}

class HeatPainter {
  #pen;
  #size;
  #theme = readTheme();

  constructor(canvas, grid, size) {
    const width = Math.round(MAP_MARGIN.left + grid.columns * size.width);
    const height = MAP_MARGIN.top + grid.rows.length * size.height;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    this.#size = size;
    this.#pen = canvas.getContext("2d");
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#pen.font = this.#theme.font;
    this.#pen.textBaseline = "middle";
  }

  // On whole device pixels, or narrow cells would blur into each other.
  #box(row, column, span = 1) {
    const { width, height } = this.#size;
    const snap = (length) => Math.round(length * devicePixelRatio) / devicePixelRatio;
    const gap = width >= 12 ? 1.5 : width >= 6 ? 1 : 0;
    const [x, y] = [snap(MAP_MARGIN.left + column * width), snap(MAP_MARGIN.top + row * height)];
    return [x, y, snap(MAP_MARGIN.left + (column + span) * width - gap) - x, snap(height - Math.max(gap, 1))];
  }

  #fill(colour, box, radius) {
    this.#pen.fillStyle = colour;
    if (this.#size.width < 6) return this.#pen.fillRect(...box);
    this.#pen.beginPath();
    this.#pen.roundRect(...box, radius);
    this.#pen.fill();
  }

  axes(labels, layers) {
    const pen = this.#pen;
    const every = (room, pitch) => 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));
    const columnStep = every(labels.length > 100 ? 30 : 20, labels[0].span * this.#size.width);
    pen.textAlign = "center";
    labels.forEach(({ text, rank, column, span }, at) => {
      const [x, y, width] = this.#box(0, column, span);
      if (rank !== undefined) this.#fill(this.#theme.rank(rank), [x, y - 6, width, 3], 1.5);
      pen.fillStyle = this.#theme.quiet;
      if (at % columnStep === 0) pen.fillText(text, x + width / 2, y - (rank === undefined ? 8 : 14));
    });
    pen.textAlign = "right";
    pen.fillText("Layer", MAP_MARGIN.left - 5, MAP_MARGIN.top - 8);
    layers.forEach(({ number }, row) => {
      const [x, y, , height] = this.#box(row, 0);
      if (row % every(14, this.#size.height) === 0) pen.fillText(number, x - 7, y + height / 2 + 0.5);
    });
  }

  // `marks` are the ranks whose colours it carries.
  cell(row, column, load, marks) {
    const box = this.#box(row, column);
    this.#fill(this.#theme.heat(load), box, 2.5);
    if (!marks.length) return;
    const [x, y, width, height] = box;
    const dot = Math.min(6, height - 4, (width - 4) / marks.length - 0.5);
    if (dot < 3) {
      // No room for dots: the colours are stripes, which leave the top of the cell to its load.
      const stripe = (0.6 * height) / marks.length;
      marks.forEach((rank, at) => {
        this.#fill(this.#theme.rank(rank), [x, y + 0.4 * height + at * stripe, width, stripe], 0);
      });
      return;
    }
    const length = marks.length * (dot + 1) - 1;
    const [left, top] = [x + (width - length) / 2, y + (height - dot) / 2];
    this.#fill(this.#theme.panel, [left - 1.25, top - 1.25, length + 2.5, dot + 2.5], dot);
    marks.forEach((rank, at) => this.#fill(this.#theme.rank(rank), [left + at * (dot + 1), top, dot, dot], dot));
  }

  outline(row, column) {
    this.#pen.strokeStyle = this.#theme.text;
    this.#pen.lineWidth = 1.5;
    this.#pen.strokeRect(...this.#box(row, column));
  }
}
