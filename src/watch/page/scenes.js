// The control tasks have no screen, so they are drawn from their observations. Each scene is a list
// of lines in a square from -1 to 1, with y upwards: first the scenery, then what moves.

const hill = (x) => [(x + 0.3) / 0.95, 0.4 * Math.sin(3 * x)];

const scenes = {
  "CartPole-v1": ([position, , angle]) => {
    const x = position / 2.8;
    const tip = [x + 0.4 * Math.sin(angle), 0.4 * Math.cos(angle)];
    return [[[-1, -0.03], [1, -0.03]], [[x - 0.08, 0], [x + 0.08, 0]], [[x, 0], tip]];
  },
  "MountainCar-v0": ([position]) => [
    Array.from({ length: 61 }, (_, at) => hill(-1.2 + 0.03 * at)),
    [hill(position - 0.03), hill(position + 0.03)],
  ],
  "Acrobot-v1": ([cos1, sin1, cos2, sin2]) => {
    const [upper, bend] = [Math.atan2(sin1, cos1), Math.atan2(sin2, cos2)];
    const swing = ([x, y], angle) => [x + 0.45 * Math.sin(angle), y - 0.45 * Math.cos(angle)];
    const joint = swing([0, 0], upper);
    return [[[-1, 0.45], [1, 0.45]], [[0, 0], joint, swing(joint, upper + bend)]];
  },
};

// The numbers of each observation, in Gymnasium's order.
const names = {
  "CartPole-v1": ["Cart position", "Cart velocity", "Pole angle", "Pole angular velocity"],
  "MountainCar-v0": ["Position", "Velocity"],
  "Acrobot-v1": ["cos θ₁", "sin θ₁", "cos θ₂", "sin θ₂", "Angular velocity of θ₁", "Angular velocity of θ₂"],
};

export const observationNames = (env) => (Object.hasOwn(names, env) ? names[env] : []);

export const hasScene = (env) => Object.hasOwn(scenes, env);

export function drawScene(canvas, env, observation) {
  canvas.width = canvas.height = 480;
  canvas.classList.add("smooth");
  const pen = canvas.getContext("2d");
  pen.fillRect(0, 0, 480, 480);
  pen.setTransform(240, 0, 0, -240, 240, 240);
  pen.lineCap = pen.lineJoin = "round";
  scenes[env](observation).forEach((line, index) => {
    [pen.strokeStyle, pen.lineWidth] = index === 0 ? ["#5b6675", 0.01] : ["#56b4e9", 0.04];
    pen.beginPath();
    line.forEach((point) => pen.lineTo(...point));
    pen.stroke();
  });
}
