// Zooming into an overlay. The outlines are drawn anew at each zoom, so they stay thin.
const dialog = document.querySelector("dialog"), canvas = dialog.querySelector("canvas");
const channel = dialog.querySelector("select"), boxes = dialog.querySelector("fieldset");
const brightness = dialog.querySelector("[type=range]"), pen = canvas.getContext("2d");
const hidden = new Set();
const figures = [...document.querySelectorAll("figure.image")];
let shown = null, asked = 0, zoom = 1, left = 0, top_ = 0, due = false;

async function decoded(source) {
  const picture = new Image();
  picture.src = source;
  await picture.decode();
  return picture;
}

// A pixel of `edges` says whether an outline runs along its left side (1), its top (2) or both.
async function traced({ name, edges, colour }) {
  const picture = await decoded(`data:image/png;base64,${edges}`);
  const { width, height } = picture, path = new Path2D();
  const reader = new OffscreenCanvas(width, height).getContext("2d");
  reader.drawImage(picture, 0, 0);
  const { data } = reader.getImageData(0, 0, width, height);
  for (let at = 0; at < width * height; at++) {
    const sides = Math.round(data[4 * at] / 85), x = at % width, y = (at - x) / width;
    if (sides & 1) { path.moveTo(x, y); path.lineTo(x, y + 1); }
    if (sides & 2) { path.moveTo(x, y); path.lineTo(x + 1, y); }
  }
  return { name, path, colour };
}

function tickBox({ name, colour }) {
  const label = document.createElement("label"), box = document.createElement("input");
  Object.assign(box, { type: "checkbox", checked: !hidden.has(name) });
  box.style.accentColor = colour;
  box.onchange = () => { hidden[box.checked ? "delete" : "add"](name); redraw(); };
  label.append(box, name);
  return label;
}

async function show(index) {
  const own = asked = (index + figures.length) % figures.length, figure = figures[own];
  const stored = JSON.parse(figure.querySelector("script")?.textContent ?? "null");
  const sources = stored?.pictures.map(([, jpeg]) => `data:image/jpeg;base64,${jpeg}`);
  const pictures = await Promise.all((sources ?? [figure.querySelector("img").src]).map(decoded));
  const outlines = await Promise.all((stored?.outlines ?? []).map(traced));
  if (own !== asked) return;
  shown = { pictures, outlines };
  const chosen = Math.min(Math.max(channel.selectedIndex, 0), pictures.length - 1);
  const names = (stored?.pictures ?? [[""]]).map(([name]) => name || figure.dataset.channel);
  channel.replaceChildren(...names.map((name) => new Option(name)));
  channel.selectedIndex = chosen;
  channel.hidden = names.length < 2;
  boxes.replaceChildren(...outlines.map(tickBox));
  const part = stored ? stored.part : "reduced; Review in the Batch dock shows every pixel";
  dialog.querySelector("b").textContent = figure.querySelector("b").textContent;
  dialog.querySelector("span").textContent = part;
  if (!dialog.open) dialog.showModal();
  fit();
}

function fit() {
  if (!dialog.open) return;
  const { clientWidth: width, clientHeight: height } = canvas, [picture] = shown.pictures;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  zoom = Math.min(width / picture.width, height / picture.height);
  left = (width - zoom * picture.width) / 2;
  top_ = (height - zoom * picture.height) / 2;
  redraw();
}

function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const next = Math.min(Math.max(zoom * factor, 0.1), 64);
  left = x - (x - left) * next / zoom;
  top_ = y - (y - top_) * next / zoom;
  zoom = next;
  redraw();
}

function redraw() {
  if (!due) requestAnimationFrame(draw);
  due = true;
}

function draw() {
  due = false;
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.transform(zoom, 0, 0, zoom, left, top_);
  pen.imageSmoothingEnabled = zoom < 1;
  // Adding the picture to itself brightens it in every browser; a canvas's filters do not.
  pen.globalCompositeOperation = "lighter";
  for (let gain = 2 ** brightness.value; gain > 0; gain--) {
    pen.globalAlpha = Math.min(gain, 1);
    pen.drawImage(shown.pictures[channel.selectedIndex], 0, 0);
  }
  pen.globalCompositeOperation = "source-over";
  pen.globalAlpha = 1;
  pen.lineWidth = Math.min(1.5 / zoom, 0.6);
  pen.lineCap = "square";
  for (const { path, colour } of shown.outlines.filter(({ name }) => !hidden.has(name))) {
    pen.strokeStyle = colour;
    pen.stroke(path);
  }
  dialog.querySelector("output").textContent = `${zoom.toPrecision(2)}×`;
}

const actions = {
  "+": () => zoomBy(2), "-": () => zoomBy(0.5), "0": fit, Escape: () => dialog.close(),
  ArrowLeft: () => show(asked - 1), ArrowRight: () => show(asked + 1),
  o: () => boxes.querySelectorAll("input").forEach((box) => box.click()),
  c: () => { channel.selectedIndex = (channel.selectedIndex + 1) % channel.length; redraw(); },
};
figures.forEach((figure, index) => figure.querySelector("button").onclick = () => show(index));
dialog.querySelectorAll("button").forEach((button) => button.onclick = actions[button.value]);
onkeydown = (event) => {
  if (!dialog.open || event.ctrlKey || event.metaKey || !actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
};
channel.onchange = brightness.oninput = redraw;
onresize = fit;
canvas.onwheel = (event) => {
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), event.offsetX, event.offsetY);
};
canvas.ondblclick = (event) => zoomBy(2, event.offsetX, event.offsetY);
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  left += event.movementX;
  top_ += event.movementY;
  redraw();
};
