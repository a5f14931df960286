// The agent's value: the present one, and a chart of the episode's last steps.

import { element, figure, scaleOf, setText } from "./text.js";

const STEPS_CHARTED = 200;

// Gives the function that shows each snapshot of one agent.
export function chartPanel() {
  let points = [];
  return ({ step, value, episode }) => {
    const isKept = (point) => point.episode === episode && point.step > step - STEPS_CHARTED;
    points = [...points.filter(isKept), ...(value === null ? [] : [{ episode, step, value }])];
    element("value-tile").hidden = element("chart").hidden = points.length === 0;
    const scale = scaleOf(points.map((point) => point.value));
    setText(element("value"), figure(value, scale));
    if (value !== null) draw(points, scale);
  };
}

function draw(points, scale) {
  const [values, start] = [points.map((point) => point.value), points[0].step];
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const depth = (value) => (highest > lowest ? (highest - value) / (highest - lowest) : 0.5);
  element("values").setAttribute("points", points.map((it) => `${it.step - start},${depth(it.value)}`).join(" "));
  const crossesZero = lowest < 0 && highest > 0;
  element("zero-value").setAttribute("d", crossesZero ? `M 0,${depth(0)} H ${STEPS_CHARTED - 1}` : "");
  setText(element("highest"), figure(highest, scale));
  setText(element("lowest"), figure(lowest, scale));
  setText(element("first-step"), `step ${start}`);
  setText(element("last-step"), `step ${start + STEPS_CHARTED - 1}`);
}
