// Elements. Strings only ever become text nodes.

const RANK_COLOURS = 8;

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Rewriting the same text would drop the user's selection, and make a screen reader say it again.
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

function setNote(target, text) {
  setText(target, text);
  target.hidden = !text;
}

const rankVariable = (rank) => `--rank-${rank % RANK_COLOURS}`;

function inRankColour(target, rank) {
  target.style.setProperty("--rank", `var(${rankVariable(rank)})`);
  return target;
}

const rankChip = (rank) => inRankColour(element("span", "chip", `${rank}`), rank);
