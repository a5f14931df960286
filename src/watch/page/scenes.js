// The control tasks have no screen, so paac sends a scene: lines in a square from -1 to 1, with y upwards.

// The numbers of each observation, in Gymnasium's order.
const names = {
  "CartPole-v1": ["Cart position", "Cart velocity", "Pole angle", "Pole angular velocity"],
  "MountainCar-v0": ["Position", "Velocity"],
  "Acrobot-v1": ["cos θ₁", "sin θ₁", "cos θ₂", "sin θ₂", "Angular velocity of θ₁", "Angular velocity of θ₂"],
};

export const observationNames = (env) => (Object.hasOwn(names, env) ? names[env] : []);

export function drawScene(canvas, lines) {
  canvas.width = canvas.height = 480;
  canvas.classList.add("smooth");
  const pen = canvas.getContext("2d");
  pen.fillRect(0, 0, 480, 480);
  pen.setTransform(240, 0, 0, -240, 240, 240);
  pen.lineCap = pen.lineJoin = "round";
  for (const { points, width, colour } of lines) {
    [pen.strokeStyle, pen.lineWidth] = [`rgb(${colour.join()})`, width];
    pen.beginPath();
    points.forEach((point) => pen.lineTo(...point));
    pen.stroke();
  }
}
