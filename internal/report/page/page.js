"use strict";

// A saved figure takes only the light style, as it is meant for paper.
function save(svg, name) {
  const style = "<style>" + document.getElementById("figure-style").textContent + "</style>";
  const text = new XMLSerializer().serializeToString(svg).replace("<defs>", () => "<defs>" + style);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = name + ".svg";
  link.click();
}

for (const button of document.querySelectorAll("figure button")) {
  button.hidden = false;
  button.onclick = () => save(button.closest("figure").querySelector("svg"), button.dataset.name);
}

function unfold() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", unfold);
unfold();

// Paper cannot be unfolded. Only long lists stay as the reader left them.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")].filter((d) => d.querySelectorAll("tr").length < 130);
  for (const details of unfolded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of unfolded) details.open = false;
});
