// Numbers as text. What is not known is NaN, and reads as a dash.

const orDash = (format) => (value) => (Number.isFinite(value) ? format(value) : "–");

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const formatCount = orDash((value) => Math.round(value).toLocaleString("en"));
const formatCompact = orDash((value) => COMPACT.format(Math.round(value)));
const formatPercent = orDash((share) => `${Math.round(100 * share)}%`);
const formatBalance = orDash((value) => value.toFixed(3));

const formatSeconds = orDash((seconds) =>
  seconds >= 1 ? `${seconds.toFixed(1)} s` : `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`,
);

const formatBytes = orDash((bytes) => {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

function formatTime(unixSeconds) {
  const date = new Date(1000 * unixSeconds);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hour12: false });
}

const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
