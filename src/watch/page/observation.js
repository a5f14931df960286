// What the network sees: a stack of frames, the console's RAM, or a list of numbers.

import { observationNames } from "./scenes.js";
import { element, figure, fromTemplate, setText } from "./text.js";

const FRAME_SIDE = 84;
const FRAME_GAP = 4;
const RAM_START = 0x80;
const RAM_ROW = 16;
const MOST_NUMBERS_IN_ONE_COLUMN = 8;
// A longer list does not fit beside the game, and takes the page's whole width.
const MOST_NUMBERS_BESIDE = 40;

const hex = (number, digits) => number.toString(16).toUpperCase().padStart(digits, "0");

// Gives the function that shows each snapshot of the agent that `first` is of.
export function observationPanel(first) {
  const { frameStack, is_ram, observation, observation_size: size } = first;
  const kind = frameStack ? "stack" : is_ram ? "ram" : "numbers";
  for (const id of ["stack", "ram", "numbers"]) element(id).hidden = id !== kind;
  document.body.classList.toggle("many-numbers", kind === "numbers" && size > MOST_NUMBERS_BESIDE);
  const part = observation.length < size && !frameStack;
  const counts = [observation.length, size].map((count) => count.toLocaleString("en"));
  setText(element("part-shown"), part ? `: the first ${counts.join(" of ")} numbers` : "");
  return { stack: () => showFrames, ram: ramTable, numbers: numberList }[kind](first);
}

function showFrames({ frameStack }) {
  const [pen, side] = [element("frames").getContext("2d"), FRAME_SIDE];
  for (let at = 0; at < frameStack.height / side; at++) {
    pen.drawImage(frameStack, 0, at * side, side, side, at * (side + FRAME_GAP), 0, side, side);
  }
}

function ramTable({ observation: bytes }) {
  const table = element("ram");
  const heading = (textContent) => Object.assign(document.createElement("th"), { textContent });
  table.replaceChildren();
  table.insertRow().append(heading("RAM"), ...Array.from({ length: RAM_ROW }, (_, at) => heading(`+${hex(at, 1)}`)));
  const cells = bytes.map((_, at) => {
    if (at % RAM_ROW === 0) table.insertRow().append(heading(`0x${hex(RAM_START + at, 2)}`));
    return table.rows[table.rows.length - 1].insertCell();
  });
  return ({ observation }) => cells.forEach((cell, at) => setText(cell, hex(observation[at], 2)));
}

function numberList({ env, observation: numbers }) {
  const names = observationNames(env);
  const rows = numbers.map(() => fromTemplate("number"));
  rows.forEach((row, at) => setText(row.firstElementChild, names[at] ?? at));
  element("numbers").replaceChildren(...rows);
  element("numbers").classList.toggle("few", rows.length <= MOST_NUMBERS_IN_ONE_COLUMN);
  return ({ observation }) => rows.forEach((row, at) => setText(row.lastElementChild, figure(observation[at])));
}
