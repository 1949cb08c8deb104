// Connects the controls, pictures and tables. The controls hold the filter state.

const [searchInput, thresholdInput, thresholdSlider, colouringSelect] = [
  "search",
  "threshold",
  "threshold-slider",
  "colouring",
].map(getElement);
const viewport = new Viewport(requestRender);
const pictures = [...document.querySelectorAll("figure")].map(
  (figure, index) => new Picture(figure, data.pictures[index], viewport),
);
const tables = [...document.querySelectorAll(".table")].map(
  (section, index) => new DataTable(section, data.tables[index], chooseNode),
);
const tabs = [...document.querySelectorAll(".tab")];
let scene = null;
let renderRequest = 0;

function renderPictures() {
  cancelAnimationFrame(renderRequest);
  renderRequest = 0;
  for (const picture of pictures) picture.render();
}

function requestRender() {
  renderRequest ||= requestAnimationFrame(renderPictures);
}

function fitView() {
  const nodes = scene.layers.flatMap((layer) => [...layer.nodes, ...layer.backgroundNodes]);
  viewport.fitPoints(nodes.map((node) => scene.points[node]));
}

function applyColouring() {
  pictures.forEach((picture, index) =>
    picture.setScene(scene, scene.layers[index], colouringSelect.value),
  );
  requestRender();
}

/** Rebuild the scene. With `keepsView`, the view is refitted only if other nodes are now drawn. */
function applyFilters({ keepsView = false } = {}) {
  const listNodes = () =>
    scene.layers
      .flatMap((layer) => [...layer.nodes, ...layer.backgroundNodes])
      .sort()
      .join();
  const previous = scene && { points: scene.points, nodes: listNodes() };
  scene = buildScene(searchInput.value, Math.max(0, Number(thresholdInput.value)));
  thresholdSlider.value = scene.threshold;
  applyColouring();
  if (!keepsView || previous.points !== scene.points || previous.nodes !== listNodes()) fitView();
  renderPictures();
  for (const table of tables) table.setScene(scene);
}

function chooseNode(node) {
  searchInput.value = data.names[node];
  applyFilters();
}

/** A click on a node in a picture selects it, or deselects it if it is already selected. */
function toggleNode(node) {
  searchInput.value = node === scene.chosenNode ? "" : data.names[node];
  applyFilters({ keepsView: true });
}

function showTable(activeIndex) {
  tables.forEach(({ section }, index) => section.classList.toggle("active", index === activeIndex));
  tabs.forEach((tab, index) => (tab.ariaPressed = index === activeIndex));
}

function connectFilters() {
  const colouringNames = new Set(
    data.pictures.flatMap(({ colourings }) => Object.keys(colourings)),
  );
  for (const name of colouringNames) appendHtml(colouringSelect, "option", { textContent: name });
  thresholdSlider.max = Math.max(...pictures.map(({ maxStrength }) => maxStrength)).toFixed(
    WEIGHT_DIGITS,
  );
  searchInput.oninput = thresholdInput.oninput = () => applyFilters();
  colouringSelect.onchange = applyColouring;
  thresholdSlider.oninput = () => {
    thresholdInput.value = thresholdSlider.value;
    applyFilters();
  };
  getElement("reset").onclick = () => {
    searchInput.value = "";
    thresholdInput.value = 0;
    applyFilters();
  };
  getElement("filter").onsubmit = (event) => event.preventDefault();
  getElement("save-positions").onclick = () => savePositions(scene);
}

function connectPicture(picture) {
  const { figure, source } = picture;
  new GestureHandler(picture, { chooseNode: toggleNode, fitView, requestRender });
  new ResizeObserver(requestRender).observe(picture.svg);
  figure.querySelector(".save-svg").onclick = () =>
    downloadBlob(source.title, "svg", exportSvg(picture));
  figure.querySelector(".save-png").onclick = async () =>
    downloadBlob(source.title, "png", await exportPng(picture));
}

function connectTable(table, index) {
  const { section, source } = table;
  tabs[index].onclick = () => showTable(index);
  section.querySelector(".save-csv").onclick = () =>
    saveCsv(source.title, source.columns, table.rows);
  addEventListener("beforeprint", () => table.render(Infinity));
  addEventListener("afterprint", () => table.render());
}

connectFilters();
pictures.forEach(connectPicture);
tables.forEach(connectTable);
showTable(0);
applyFilters();
// After navigating back, a browser may restore the controls' values without an input event.
addEventListener("pageshow", () => {
  setTimeout(() => {
    const isStale =
      searchInput.value.trim() !== scene.query || Number(thresholdInput.value) !== scene.threshold;
    if (isStale) applyFilters();
  });
});
