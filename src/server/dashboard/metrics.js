// The last minute of /metrics, and the rates that follow from it.

const HISTORY_SECONDS = 60;
const RATE_SECONDS = 5; // tokens arrive a step at a time, so a shorter span would jump about
const GAP_SECONDS = 10; // samples further apart have a hidden tab or an outage between them

const sum = (values) => values.reduce((total, value) => total + value, 0);

// From "name" to the sum of its series, and from "name/3" to rank 3's. Names lose their "ballast_".
function parseMetrics(text) {
  const values = new Map();
  const add = (key, value) => values.set(key, (values.get(key) ?? 0) + Number(value));
  for (const [, name, labels, value] of text.matchAll(/^ballast_(\w+)(\{.*\})? (\S+)$/gm)) {
    add(name, value);
    const rank = labels?.match(/[{,]rank="(\d+)"/);
    if (rank) add(`${name}/${rank[1]}`, value);
  }
  return values;
}

class Metrics {
  // Each has its time, its values, and the seconds since the one before, which are 0 after a gap.
  samples = [];

  add(text, time) {
    const elapsed = time - this.samples.at(-1)?.time;
    this.samples.push({ time, seconds: elapsed < GAP_SECONDS ? elapsed : 0, values: parseMetrics(text) });
    this.samples = this.samples.filter((sample) => time - sample.time < HISTORY_SECONDS + GAP_SECONDS);
  }

  value(key, at = this.samples.length - 1) {
    return this.samples[at]?.values.get(key) ?? NaN;
  }

  // A counter's growth per second, over the span that ends at a sample.
  rate(key, at = this.samples.length - 1, span = RATE_SECONDS) {
    let growth = 0;
    let seconds = 0;
    for (; at > 0 && this.samples[at].seconds > 0 && seconds < span; at--) {
      const [before, after] = [this.value(key, at - 1), this.value(key, at)];
      growth += after < before ? after : after - before; // a restart counts from zero again
      seconds += this.samples[at].seconds;
    }
    return growth / seconds;
  }

  // Of two counters' growth in the last minute.
  ratio(above, below) {
    const last = this.samples.length - 1;
    return this.rate(above, last, HISTORY_SECONDS) / this.rate(below, last, HISTORY_SECONDS);
  }

  mean(histogram) {
    return this.ratio(`${histogram}_sum`, `${histogram}_count`);
  }
}
