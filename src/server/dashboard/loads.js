// Recent loads, from the cumulative counts of /eplb/loads.

// Loads fade with tokens and not with time, so an idle server keeps its picture.
const REMEMBERED_TOKENS_PER_EXPERT = 256;

class RecentLoads {
  // For each layer: its number, and for each expert its total, its faded count and that over the layer's mean.
  layers = [];

  add({ layers, loads: [totalsByLayer] }) {
    this.layers = totalsByLayer.map((totals, row) => {
      const old = this.layers[row];
      const continues = old?.totals.length === totals.length && totals.every((n, e) => n >= old.totals[e]);
      const fresh = continues ? totals.map((total, expert) => total - old.totals[expert]) : totals;
      const memory = REMEMBERED_TOKENS_PER_EXPERT * totals.length;
      const count = sum(fresh);
      // The first counts may span days, and must not outweigh what follows.
      const weight = Math.min(1, memory / count);
      const fade = Math.exp(-count / memory);
      const recent = fresh.map((tokens, expert) => weight * tokens + (continues ? fade * old.recent[expert] : 0));
      const mean = sum(recent) / recent.length;
      return { number: layers[row], totals, recent, relative: recent.map((load) => load / mean || 0) };
    });
  }
}
