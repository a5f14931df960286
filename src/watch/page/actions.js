// The agent's decision: a bar for each choice, or a track for each real number of an action.
// An episode's last snapshot has no decision, and so no numbers.

import { element, figure, fromTemplate, percent, scaleOf, setText, shortFigure } from "./text.js";

// Gives the function that shows each snapshot of the agent that `first` is of.
export function actionsPanel(first) {
  const isContinuous = first.action_space.type === "Box";
  const title = first.has_action_values ? "Action values" : "Action probabilities";
  setText(element("actions-title"), isContinuous ? "Action, in the environment's units" : title);
  element("actions").className = isContinuous ? "reals" : first.has_action_values ? "choices values" : "choices";
  return isContinuous ? realsPanel(first.action_space) : choicesPanel(first);
}

function choicesPanel({ action_space: space, action_names: names, has_action_values }) {
  const rows = names.map((name) => {
    const row = fromTemplate("choice");
    setText(row.firstElementChild, name);
    return row;
  });
  const unplaced = [...rows];
  const factor = (size) => {
    const list = document.createElement("ul");
    list.append(...unplaced.splice(0, size));
    return list;
  };
  element("actions").replaceChildren(...(space.nvec ?? [space.n]).map(factor));
  element("actions").classList.toggle("long", rows.length >= 10);

  return ({ logits, probabilities, action }) => {
    const numbers = (has_action_values ? logits : probabilities) ?? [];
    // Bars start at zero, so that nearly tied actions look it.
    const [lowest, highest] = has_action_values ? [Math.min(0, ...numbers), Math.max(0, ...numbers)] : [0, 1];
    const [share, scale] = [(length) => percent(length / (highest - lowest || 1)), scaleOf(numbers)];
    const format = (number) => (has_action_values ? figure(number, scale) : `${(100 * number).toFixed(1)}%`);
    const chosen = new Set([action].flat());
    if (numbers.length > 0) element("actions").style.setProperty("--zero", share(-lowest));
    rows.forEach((row, index) => {
      const [[, track, text], number] = [row.children, numbers[index] ?? 0];
      setText(text, index in numbers ? format(number) : "–");
      Object.assign(track.firstElementChild.style, { left: share(Math.min(number, 0) - lowest), width: share(Math.abs(number)) });
      row.classList.toggle("chosen", chosen.has(index));
      row.classList.toggle("negative", number < 0);
    });
  };
}

function realsPanel({ low, high }) {
  const tracks = low.map((_, at) => new Track(at, low[at], high[at]));
  const list = document.createElement("ul");
  list.append(...tracks.map((track) => track.row));
  element("actions").replaceChildren(fromTemplate("legend"), list);
  const arrow = [...low, ...high].includes(null) ? 2 : 0;
  let [widestEnd, widestFigure] = [0, 0];

  return ({ spread, action }) => {
    for (const [at, track] of tracks.entries()) {
      const [mean, below, above, taken] = [spread?.mean, spread?.below, spread?.above, action].map((it) => it?.[at]);
      track.show({ mean, below, above, taken });
    }
    if (spread) element("actions").classList.toggle("certain", !spread.below);
    // The columns only ever widen, so that the tracks line up and keep still.
    const lengths = (format) => tracks.flatMap((track) => (track.ends ?? []).map((end) => format(end, track.scale).length));
    widestEnd = Math.max(widestEnd, ...lengths(shortFigure));
    widestFigure = Math.max(widestFigure, ...lengths(figure));
    element("actions").style.setProperty("--end", `${widestEnd + arrow + 0.5}ch`);
    element("actions").style.setProperty("--figure", `${widestFigure + 1.5}ch`);
  };
}

// One real number's row. Its track runs between the bounds. Where a bound is null the end is open,
// and moves outwards to a round number whenever the agent goes past it.
class Track {
  constructor(index, low, high) {
    this.row = fromTemplate("real");
    this.bounds = [low, high];
    this.parts = Object.fromEntries([...this.row.querySelectorAll("[class]")].map((it) => [it.classList[0], it]));
    setText(this.parts.name, `[${index}]`);
    this.row.classList.toggle("open-low", low === null);
    this.row.classList.toggle("open-high", high === null);
    if (this.bounds.includes(null)) this.parts.track.title = "An end with an arrow has no bound";
  }

  show({ mean, below, above, taken }) {
    this.fit([mean, below, above, taken].filter((number) => typeof number === "number"));
    const { parts, scale, ends: [low, high] = [] } = this;
    const place = (number) => (high > low ? (number - low) / (high - low) : 0.5);
    for (const [name, end] of Object.entries({ low, high })) setText(parts[name], shortFigure(end, scale));
    for (const [name, number] of Object.entries({ mean, below, above, taken })) setText(parts[name], figure(number, scale));
    this.row.classList.toggle("undecided", taken === undefined);
    parts["mean-mark"].style.left = percent(place(mean));
    parts["taken-mark"].style.left = percent(place(taken));
    Object.assign(parts.band.style, { left: percent(place(below)), right: percent(1 - place(above)) });
  }

  fit(numbers) {
    const known = [...numbers, ...(this.ends ?? this.bounds)].filter((number) => number !== null);
    if (known.length === 0) return;
    const [least, most, [low, high]] = [Math.min(...known), Math.max(...known), this.bounds];
    const unit = 10 ** Math.floor(Math.log10(most - least || Math.abs(most) || 1));
    const [lowEnd, highEnd] = this.ends ?? [];
    this.ends = [
      low ?? (least === lowEnd ? least : unit * (Math.ceil(least / unit) - 1)),
      high ?? (most === highEnd ? most : unit * (Math.floor(most / unit) + 1)),
    ];
    this.scale = this.ends[1] - this.ends[0] || most;
  }
}
