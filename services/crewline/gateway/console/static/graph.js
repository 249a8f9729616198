// A graph that is wider than the screen opens at the step that needs attention.
for (const graph of document.querySelectorAll(".graph")) {
  const node = graph.querySelector(".failed, .paused, .running");
  if (!node) continue;
  const { left, width } = node.getBoundingClientRect();
  graph.scrollLeft = left - graph.getBoundingClientRect().left - (graph.clientWidth - width) / 2;
}
