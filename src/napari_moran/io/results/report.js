// Zooming into an overlay. The outlines are drawn anew at each zoom, so they stay thin.
const dialog = document.querySelector("dialog"), canvas = dialog.querySelector("canvas");
const outlined = dialog.querySelector("input"), pen = canvas.getContext("2d");
const figures = [...document.querySelectorAll("figure.image")];
let shown = null, asked = 0, zoom = 1, left = 0, top_ = 0, due = false;

async function decoded(source) {
  const picture = new Image();
  picture.src = source;
  await picture.decode();
  return picture;
}

// A pixel of `edges` says whether an outline runs along its left side (1), its top (2) or both.
async function traced({ edges, colour }) {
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
  return { path, colour };
}

async function show(index) {
  const own = asked = (index + figures.length) % figures.length, figure = figures[own];
  const stored = JSON.parse(figure.querySelector("script")?.textContent ?? "null");
  const picture = await decoded(
    stored ? `data:image/jpeg;base64,${stored.picture}` : figure.querySelector("img").src);
  const outlines = await Promise.all((stored?.outlines ?? []).map(traced));
  if (own !== asked) return;
  shown = { picture, outlines };
  const part = stored ? stored.part : "reduced; Review in the Batch dock shows every pixel";
  dialog.querySelector("b").textContent = figure.querySelector("b").textContent;
  dialog.querySelector("span").textContent = part;
  outlined.disabled = !stored;
  if (!dialog.open) dialog.showModal();
  fit();
}

function fit() {
  if (!dialog.open) return;
  const { clientWidth: width, clientHeight: height } = canvas, { picture } = shown;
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
  pen.drawImage(shown.picture, 0, 0);
  pen.lineWidth = Math.min(1.5 / zoom, 0.6);
  pen.lineCap = "square";
  for (const { path, colour } of outlined.checked ? shown.outlines : []) {
    pen.strokeStyle = colour;
    pen.stroke(path);
  }
  dialog.querySelector("output").textContent = `${zoom.toPrecision(2)}×`;
}

const actions = {
  "+": () => zoomBy(2), "-": () => zoomBy(0.5), "0": fit, Escape: () => dialog.close(),
  ArrowLeft: () => show(asked - 1), ArrowRight: () => show(asked + 1), o: () => outlined.click(),
};
figures.forEach((figure, index) => figure.querySelector("button").onclick = () => show(index));
dialog.querySelectorAll("button").forEach((button) => button.onclick = actions[button.value]);
dialog.onkeydown = (event) => { actions[event.key]?.(); };
outlined.onchange = redraw;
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
