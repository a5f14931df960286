// Putting words and numbers on the page.

const DIGITS = 4;
const MOST_DECIMALS = 6;
const LARGEST_PLAIN = 1e9;

export const element = (id) => document.getElementById(id);
export const fromTemplate = (id) => element(id).content.firstElementChild.cloneNode(true);
export const percent = (share) => `${100 * share}%`;

// Rewriting the same text would clear the user's selection.
export function setText(node, text) {
  if (node.textContent !== `${text}`) node.textContent = text;
}

// Writes `number` down to the fourth significant digit of `scale`, so that any unit reads alike.
export function figure(number, scale = number) {
  if (typeof number !== "number") return "–";
  const order = (it) => Math.floor(Math.log10(Math.abs(it) || 1));
  const decimals = DIGITS - 1 - order(scale);
  if (decimals <= MOST_DECIMALS && Math.abs(number) < LARGEST_PLAIN) {
    return number.toFixed(Math.max(decimals, 0));
  }
  const digits = order(number) + decimals;
  return number === 0 || digits < 0 ? "0" : number.toExponential(Math.min(digits, 15));
}

// A figure without the zeros that end its decimals.
export const shortFigure = (number, scale) => figure(number, scale).replace(/(?:\.0*|(\.\d*?)0+)(?=e|$)/, "$1");

// The scale at which `numbers` can be told apart, as far as the seven digits of an f32 go.
export function scaleOf(numbers) {
  const [lowest, highest] = [Math.min(...numbers), Math.max(...numbers)];
  const size = Math.max(-lowest, highest);
  return lowest === highest ? size : Math.min(Math.max(100 * (highest - lowest), size / 1000), size);
}
