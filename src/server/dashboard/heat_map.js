// The panel of experts: the heat map, its legend and its readout.

class HeatMap {
  #loads = new RecentLoads();
  #placement = null;
  #byRank = false;
  #grid = null;
  #pointer = null;
  #isDue = false;

  constructor() {
    for (const id of ["by-expert", "by-rank"]) {
      byId(id).addEventListener("click", () => {
        this.#byRank = id === "by-rank";
        for (const button of byId("views").children) button.setAttribute("aria-pressed", button.id === id);
        this.#arrange();
      });
    }
    const point = (event) => {
      this.#pointer = event;
      this.#paintSoon();
    };
    byId("heat").addEventListener("pointermove", point);
    byId("heat").addEventListener("pointerdown", point);
    // A finger leaves as soon as it lifts, so its readout stays until the page scrolls.
    byId("heat").addEventListener("pointerleave", (event) => event.pointerType !== "touch" && point(null));
    addEventListener("scroll", () => this.#pointer && point(null), true);
    new ResizeObserver(() => this.#paintSoon()).observe(byId("map-frame"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#paintSoon());
    setText(byId("hottest"), `${HOTTEST}× the layer's mean`);
  }

  show(balancer, loads) {
    this.#placement = balancer.placement.layers;
    this.#loads.add(loads);
    const { layers } = this.#loads;
    const experts = layers[0].totals.length;
    const replicas = Object.values(this.#placement).flat(2).length - layers.length * experts;
    const shape = `${counted(layers.length, "layer")} × ${counted(experts, "expert")}`;
    setText(byId("experts-summary"), `${shape}, ${counted(replicas, "replica")}`);
    this.#setNote("");
    this.#arrange();
  }

  showAbsent(reason) {
    this.#grid = null;
    setText(byId("experts-summary"), "");
    this.#setNote(reason);
    byId("readout").hidden = true;
  }

  #setNote(text) {
    setNote(byId("experts-note"), text);
    byId("map").hidden = byId("views").hidden = Boolean(text);
  }

  #arrange() {
    this.#grid = (this.#byRank ? gridByRank : gridByExpert)(this.#loads.layers, this.#placement);
    const ranks = Object.values(this.#placement)[0].map((_, rank) => rank);
    let legend = ["Replicated on ranks", ...ranks.map(rankChip)];
    if (ranks.length > RANK_COLOURS) legend = ["Marked: replicated. Point at one for its ranks."];
    if (this.#byRank) legend = ["Marked: a replica, drawn with an even share of the load"];
    const hasReplicas = this.#grid.rows.some((cells) => cells.some((cell) => cell.ranks.length > 1));
    byId("replica-legend").replaceChildren(...(hasReplicas ? legend : []));
    this.#paintSoon();
  }

  #paintSoon() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (this.#grid) this.#paint();
    });
  }

  #paint() {
    const { layers } = this.#loads;
    const { rows, labels } = this.#grid;
    const size = cellSize(this.#grid, Math.floor(byId("map-frame").getBoundingClientRect().width));
    const painter = new HeatPainter(byId("heat"), this.#grid, size);
    painter.axes(labels, layers);
    rows.forEach((cells, row) => {
      for (const { expert, rank, ranks, column } of cells) {
        const load = layers[row].relative[expert] / (this.#byRank ? ranks.length : 1);
        painter.cell(row, column, load, ranks.length < 2 ? [] : this.#byRank ? [rank] : ranks);
      }
    });

    const { row, cell } = this.#pointedAt(size);
    byId("readout").hidden = !cell;
    if (!cell) return;
    for (const other of rows[row]) if (other.expert === cell.expert) painter.outline(row, other.column);
    this.#showReadout(layers[row], cell);
  }

  #pointedAt(size) {
    if (!this.#pointer) return {};
    const canvas = byId("heat").getBoundingClientRect();
    const row = Math.floor((this.#pointer.clientY - canvas.top - MAP_MARGIN.top) / size.height);
    const at = (this.#pointer.clientX - canvas.left - MAP_MARGIN.left) / size.width;
    return { row, cell: this.#grid.rows[row]?.find(({ column }) => column <= at && at < column + 1) };
  }

  #showReadout(layer, { expert, ranks }) {
    const readout = byId("readout");
    readout.replaceChildren(
      element("b", "", `Layer ${layer.number}, expert ${expert}`),
      element("p", "", `${layer.relative[expert].toFixed(2)}× the layer's mean`),
      element("p", "quiet", `${counted(layer.totals[expert], "token")} in all`),
      element("p", "", ranks.length > 1 ? "On ranks" : "On rank", ...ranks.flatMap((rank) => [" ", rankChip(rank)])),
    );
    const beside = (at, length, room) => Math.max(0, at + 14 + length < room ? at + 14 : at - 14 - length);
    const x = beside(this.#pointer.clientX, readout.offsetWidth, document.documentElement.clientWidth);
    const y = beside(this.#pointer.clientY, readout.offsetHeight, innerHeight);
    readout.style.translate = `${x}px ${y}px`;
  }
}
