// The panels beside the game: the actions, the chart of the value, and the observation.

import { observationNames } from "./scenes.js";

const STEPS_CHARTED = 200;
const FRAME_SIDE = 84;
const FRAME_GAP = 4;
const RAM_START = 0x80;
const RAM_ROW = 16;

let charted = [];

export const element = (id) => document.getElementById(id);

// Rewriting the same text would clear the user's selection.
export function setText(node, text) {
  if (node.textContent !== `${text}`) node.textContent = text;
}

// An episode's last snapshot has no action, and so no numbers.
export function showActions({ action_names: names, has_action_values, is_continuous, logits, probabilities, action }) {
  const title = is_continuous ? "The Gaussian policy" : has_action_values ? "Action values" : null;
  const list = element("actions");
  if (list.children.length !== names.length) {
    list.replaceChildren(...names.map(() => element("action").content.cloneNode(true)));
  }
  setText(element("actions-title"), title ?? "Action probabilities");
  const numbers = (title ? logits : probabilities) ?? [];
  // Bars start at zero, so that nearly tied actions look it.
  const [lowest, highest] = title ? rangeWithZero(numbers) : [0, 1];
  const share = (length) => `${(100 * length) / (highest - lowest || 1)}%`;
  const format = (number) => (title ? number.toFixed(3) : `${(100 * number).toFixed(1)}%`);
  names.forEach((name, index) => {
    const [row, number] = [list.children[index], numbers[index] ?? 0];
    const [label, track, figure] = row.children;
    setText(label, name);
    setText(figure, index in numbers ? format(number) : "–");
    track.firstChild.style.marginLeft = share(Math.min(number, 0) - lowest);
    track.firstChild.style.width = share(Math.abs(number));
    row.classList.toggle("chosen", [action].flat().includes(index));
  });
}

export function showValue({ step, value, is_over }) {
  setText(element("value"), value?.toFixed(2) ?? "–");
  if (is_over && charted.length > 0) return;
  element("value-tile").hidden = element("chart").hidden = value === null;
  if (value === null || step <= charted.at(-1)?.step) charted = [];
  if (value === null) return;

  charted = [...charted.filter((point) => point.step > step - STEPS_CHARTED), { step, value }];
  const [first, [lowest, highest]] = [charted[0].step, rangeWithZero(charted.map((point) => point.value))];
  const place = (point) => `${point.step - first},${(highest - point.value) / (highest - lowest || 1)}`;
  element("values").setAttribute("points", charted.map(place).join(" "));
  setText(element("highest"), highest.toFixed(2));
  setText(element("lowest"), lowest.toFixed(2));
  setText(element("first-step"), `step ${first}`);
  setText(element("last-step"), `step ${first + STEPS_CHARTED - 1}`);
}

export function showObservation({ env, frameStack, observation, is_ram }) {
  element("stack").hidden = !frameStack;
  element("numbers").hidden = Boolean(frameStack);
  element("numbers").className = is_ram ? "ram" : "named";
  if (frameStack) showFrames(frameStack);
  else if (is_ram) showRam(observation);
  else showTable([], observation.map((number, at) => [observationNames(env)[at] ?? at, number.toFixed(3)]));
}

function showFrames(stack) {
  const [pen, side] = [element("frames").getContext("2d"), FRAME_SIDE];
  for (let at = 0; at < stack.height / side; at++) {
    pen.drawImage(stack, 0, at * side, side, side, at * (side + FRAME_GAP), 0, side, side);
  }
}

function showRam(bytes) {
  const hex = (number, digits) => number.toString(16).toUpperCase().padStart(digits, "0");
  const offsets = Array.from({ length: RAM_ROW }, (_, at) => `+${hex(at, 1)}`);
  const rows = Array.from({ length: bytes.length / RAM_ROW }, (_, row) => [
    `0x${hex(RAM_START + row * RAM_ROW, 2)}`,
    ...bytes.slice(row * RAM_ROW, (row + 1) * RAM_ROW).map((byte) => hex(byte, 2)),
  ]);
  showTable([["RAM", ...offsets]], rows);
}

// Each row of the body starts with its heading.
function showTable(head, body) {
  const [table, rows] = [element("numbers"), [...head, ...body]];
  if (table.rows.length !== rows.length) {
    table.replaceChildren();
    rows.forEach((texts, row) => {
      const cell = (_, column) => document.createElement(row < head.length || column === 0 ? "th" : "td");
      table.insertRow().append(...texts.map(cell));
    });
  }
  rows.forEach((texts, row) => texts.forEach((text, column) => setText(table.rows[row].cells[column], text)));
}

const rangeWithZero = (numbers) => [Math.min(0, ...numbers), Math.max(0, ...numbers)];
